/** The encoding of the placeholder for a payload on which the worker's codec threw. */
export const CODEC_FAILED = 'stayput/codec-failed';

/** Stands in for a payload that cannot be decoded, where throwing would fail every workflow task. */
export const UNREADABLE = { unreadablePayload: true };

export function isUnreadable(value: unknown): boolean {
  return (value as Partial<typeof UNREADABLE> | null | undefined)?.unreadablePayload === true;
}

/** In a payload's metadata: no client reads it, so the worker may compress it. */
export const INTERNAL = 'stayput-internal';

/** In the metadata of a query's answer: a `LastTask`, as JSON. */
export const LAST_TASK = 'stayput-last-task';

/** Where the history ended, and what the workflow's clock showed, when it last ran on new events. */
export interface LastTask {
  runId: string;
  eventId: number;
  time: number;
}

export const QUERY_AHEAD = 'The query came ahead of a workflow task. Ask again.';
