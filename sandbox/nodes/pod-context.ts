import { setTimeout as sleep } from 'node:timers/promises';
import type { Pod } from '../../core/objects/objects.js';
import type { Faults, Stage } from './faults.js';
import type { PodEvent } from './journal.js';
import type { Knobs } from './knobs.js';
import type { ProgramHost } from './programs/host.js';

/** What a pod's runtime, containers and image puller need from it. */
export interface PodContext {
  /** The newest version, which the sync in progress may not have. */
  readonly pod: Pod;
  readonly knobs: Knobs;
  readonly faults: Faults;
  readonly programs: ProgramHost;
  record(happening: PodEvent): void;
  requestSync(): void;
  onProbeChange(): void;
}

export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  signal.throwIfAborted();
  if (ms > 0) await sleep(ms, null, { signal });
}

/** Waits while a hold covers this stage of this image. */
export async function waitAtHolds(
  context: PodContext,
  stage: Stage,
  image: string,
  signal: AbortSignal,
): Promise<void> {
  const { name } = context.pod.metadata;
  if (!context.faults.isHeld(stage, image, name)) return;
  context.record({ type: 'held', stage, image });
  await context.faults.waitAt(stage, image, name, signal);
}

export function ignoreAbort(error: unknown): void {
  if ((error as Error).name !== 'AbortError') throw error;
}
