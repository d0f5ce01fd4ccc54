import { currentRun } from '../reconcile/current-plan.js';
import { workerSettings } from '../reporting/worker-settings.js';
import type { Runtime } from '../runtime.js';
import type { Prepared } from './prepared.js';
import type { Caller } from './request-context.js';

type Prepare<Result> = (runtime: Runtime, input: unknown, caller: Caller) => Promise<Result>;

/**
 * A run's first activity checks its request. It also brings the worker's settings, and it returns
 * nothing to a run that was reset, which must first learn how far it had come.
 */
export function asFirstCall(prepare: Prepare<Prepared>): Prepare<Prepared | undefined> {
  return async (runtime, input, caller) => {
    if (caller.originalRun === undefined) return prepare(runtime, input, caller);
    if (caller.originalRun !== currentRun()) return undefined;
    const [prepared, settings] = await Promise.all([
      prepare(runtime, input, caller),
      workerSettings(runtime),
    ]);
    return { ...prepared, settings };
  };
}
