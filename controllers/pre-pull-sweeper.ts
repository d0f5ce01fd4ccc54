import type { Logger } from 'pino';
import { sweepPrePulls } from '../activities/pre-pull/clean-up.js';
import type { Runtime } from '../activities/runtime.js';

const SWEEP_EVERY_MS = 600_000;

/** Removes the pre-pull pods of workflows that were terminated while no worker was alive. */
export function sweepPrePullPods({ runtime, log }: { runtime: Runtime; log: Logger }): {
  stop(): void;
} {
  const sweep = (): void =>
    void sweepPrePulls(runtime).catch((error: Error) =>
      log.warn(`Cannot remove leftover pre-pull pods: ${error.message}`),
    );
  const timer = setInterval(sweep, SWEEP_EVERY_MS);
  sweep();
  return { stop: () => clearInterval(timer) };
}
