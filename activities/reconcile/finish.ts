import type { Target } from '../../core/api/target.js';
import { type WorkloadEvent, recordEvent } from '../events/record-event.js';
import { endPins } from '../pins/rollout.js';
import { clearPrePull } from '../pre-pull/clean-up.js';
import type { Runtime } from '../runtime.js';

export interface Cleanup {
  endsPins: boolean;
  clearsPrePull: boolean;
  event?: WorkloadEvent;
}

/** A run's last activity. */
export async function finishRun(runtime: Runtime, target: Target, cleanup: Cleanup): Promise<void> {
  const { endsPins, clearsPrePull, event } = cleanup;
  await Promise.all([
    endsPins && endPins(runtime, target),
    clearsPrePull && clearPrePull(runtime, target),
    event && recordEvent(runtime, target, event),
  ]);
}
