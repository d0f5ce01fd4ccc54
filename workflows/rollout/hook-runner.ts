import { CancellationScope, condition } from '@temporalio/workflow';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { type HookCall, type HookState, hookKey } from '../../core/progress/hook-calls.js';
import type { EventQueue } from './event-queue.js';
import { runHooks } from './hooks.js';
import type { WorkloadState } from './workload-state.js';

/** Temporal fails the workflow task that would leave more than 2,000 activities pending. */
const HOOKS_AT_ONCE = 1000;

/** Runs hooks beside the main loop, so that a slow hook delays only its own pod. */
export class HookRunner {
  private scope?: CancellationScope;
  private running = 0;

  constructor(
    private readonly workload: WorkloadState,
    private readonly events: EventQueue,
  ) {}

  start(calls: HookCall[]): void {
    const desired = this.workload.desired();
    const scope = (this.scope ??= new CancellationScope());
    for (const call of calls) {
      const key = hookKey(call.stage, call.uid);
      this.workload.setHook(key, 'running');
      const ended = (outcome: HookState): void => {
        if (scope === this.scope) this.events.post({ kind: 'hookEnded', key, outcome });
      };
      // `runHooks` rejects only when it is cancelled.
      scope.run(() => this.runWithinLimit(desired, call)).then(ended, () => undefined);
    }
  }

  /** Hooks run at least once: the planner asks again for any that is cancelled and still needed. */
  stop(): void {
    this.scope?.cancel();
    this.scope = undefined;
    this.workload.forgetHooks((state) => state === 'running');
  }

  private async runWithinLimit(desired: DesiredState, call: HookCall): Promise<HookState> {
    while (this.running >= HOOKS_AT_ONCE) await condition(() => this.running < HOOKS_AT_ONCE);
    this.running++;
    try {
      return await runHooks(desired, call);
    } finally {
      this.running--;
    }
  }
}
