import { setTimeout as sleep } from 'node:timers/promises';
import type { Pod } from '../../core/kube/objects.js';
import type { Faults, Stage } from './faults.js';
import type { Happening } from './journal.js';
import type { Knobs } from './knobs.js';

/** A simulated pod, as its parts see it. */
export interface Subject {
  /** The newest version, which the sync in progress may not have. */
  readonly pod: Pod;
  readonly knobs: Knobs;
  readonly faults: Faults;
  record(happening: Happening): void;
  /** Asks for a sync. */
  wake(): void;
  /** A probe's result has changed. */
  probed(): void;
}

export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  if (ms > 0) await sleep(ms, null, { signal });
}

/** Waits while a hold covers this stage of this image. */
export async function passHolds(
  subject: Subject,
  stage: Stage,
  image: string,
  signal: AbortSignal,
): Promise<void> {
  const { name } = subject.pod.metadata;
  if (!subject.faults.isHeld(stage, image, name)) return;
  subject.record({ type: 'held', stage, image });
  await subject.faults.pass(stage, image, name, signal);
}

export function ignoreAbort(error: unknown): void {
  if ((error as Error).name !== 'AbortError') throw error;
}
