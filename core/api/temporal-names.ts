import { bytesOf, plainText } from './text.js';

/** The default of Temporal's `limit.maxIDLength`. */
const LONGEST_NAME_BYTES = 1000;
/** Attempts, of which there is one more than retries, are counted in 32 bits. */
export const MOST_RETRIES = 2 ** 31 - 2;

const RESERVED_QUEUES = ['/_sys/', 'temporal-sys-'];

/** Why Temporal would not take this as an activity type or a workflow ID. */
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
