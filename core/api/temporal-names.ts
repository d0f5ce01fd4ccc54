import { fingerprint } from './fingerprint.js';
import { bytesOf, plainText } from './text.js';

/** What Temporal can store of an ID, a name or a keyword on MySQL or PostgreSQL. */
export const LONGEST_NAME_BYTES = 255;
/** Temporal counts attempts in 32 bits, and the first attempt is not a retry. */
export const MOST_RETRIES = 2 ** 31 - 2;

const RESERVED_QUEUES = ['/_sys/', 'temporal-sys-'];

/**
 * The name if it fits, and else its beginning, `~` and a hash of the whole. A workload's lock is made
 * with this, so the result must never change.
 */
export function fitted(name: string, bytes: number = LONGEST_NAME_BYTES): string {
  if (bytesOf(name) <= bytes) return name;
  const ending = `~${fingerprint(name)}`;
  const beginning = [...name].slice(0, bytes - ending.length);
  while (bytesOf(beginning.join('')) > bytes - ending.length) beginning.pop();
  return beginning.join('') + ending;
}

/** Whether `fitted` has cut the name. No name in Kubernetes has a `~`. */
export function wasCut(name: string): boolean {
  return /~[0-9a-z]{14}$/.test(name);
}

/** The ID of a workflow that belongs to another. It always ends in `/` and the suffix. */
export function idUnder(id: string, suffix: string): string {
  return `${fitted(id, LONGEST_NAME_BYTES - bytesOf(`/${suffix}`))}/${suffix}`;
}

/** Why Temporal would not take this as an activity type. */
export function nameProblem(name: string): string | undefined {
  if (name === '' || bytesOf(name) > LONGEST_NAME_BYTES) {
    return `must have 1 to ${LONGEST_NAME_BYTES} bytes`;
  }
  if (name !== plainText(name).trim()) {
    return 'must have no control characters, and no space at either end';
  }
  return name.startsWith('__temporal_') ? 'must not start with __temporal_' : undefined;
}

export function taskQueueProblem(name: string): string | undefined {
  const reserved = RESERVED_QUEUES.find((prefix) => name.startsWith(prefix));
  return reserved ? `must not start with ${reserved}, which Temporal reserves` : nameProblem(name);
}

/**
 * Search attributes of type Keyword. A workflow sets only those that the namespace has registered,
 * since Temporal fails a workflow task that sets any other.
 */
export const SEARCH_ATTRIBUTES = [
  'StayputPhase',
  'StayputNamespace',
  'StayputWorkload',
  'StayputNeeds',
] as const;
export type SearchAttribute = (typeof SEARCH_ATTRIBUTES)[number];

export interface Keyword {
  key: { name: string; type: 'KEYWORD' };
  value: string;
}

export function keyword(name: string, value: string): Keyword {
  return { key: { name, type: 'KEYWORD' }, value };
}

const INVALID_ARGUMENT = 3;
const PERMISSION_DENIED = 7;

/**
 * Starts a workflow that Temporal's lists leave out, as they do those behind its own schedules. If
 * the server does not allow that, the workflow is started in the ordinary way.
 */
export function startUnlisted<T>(start: (searchAttributes: Keyword[]) => Promise<T>): Promise<T> {
  return start([keyword('TemporalNamespaceDivision', 'Stayput')]).catch((error: Error) => {
    const { code } = (error.cause ?? error) as { code?: number };
    if (code === INVALID_ARGUMENT || code === PERMISSION_DENIED) return start([]);
    throw error;
  });
}

/** From a worker to a managed workload's rollout, whose options or update strategy have changed. */
export const RECONFIGURE_SIGNAL = 'reconfigure';

/** Workers start it for a drain or a scale-in of a StatefulSet with members. */
export const DISRUPTION_WORKFLOW = 'disruption';
/** From a worker to that workflow: something has happened that it has to look at. */
export const LOOK_SIGNAL = 'look';
