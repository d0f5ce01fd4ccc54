import {
  ActivityFailure,
  TimeoutFailure,
  isCancellation,
  proxyActivities,
  rootCause,
} from '@temporalio/workflow';
import { formatDuration, milliseconds } from '../../core/api/duration.js';
import type { Hook } from '../../core/api/spec.js';
import { MOST_RETRIES } from '../../core/api/temporal-names.js';
import { asSummary, plainText, shorten } from '../../core/api/text.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import {
  type HookCall,
  type HookInput,
  type HookState,
  LONGEST_DELAY_MS,
  hooksOf,
  labelOf,
} from '../../core/progress/hook-calls.js';
import { activity } from '../activities.js';

/** The activity keeps the hook's deadline. This only ends one that has hung. */
const SPARE_MS = 120_000;

type HookContext = Pick<DesiredState, 'target' | 'options' | 'rollingBack'>;
type UserActivities = Record<string, (input: HookInput) => Promise<unknown>>;

/** Runs one stage's hooks for one pod, in order. It throws only when it is cancelled. */
export async function runHooks(desired: HookContext, call: HookCall): Promise<HookState> {
  for (const hook of hooksOf(desired.options, call.stage)) {
    const timeoutMs = milliseconds(hook.timeout ?? desired.options.timeout);
    try {
      await runHook(desired, call, hook, timeoutMs);
    } catch (error) {
      if (isCancellation(error)) throw error;
      const why = shorten(plainText(whyOf(error, hook, timeoutMs)), 300);
      return { failed: `failed its ${call.stage} hook ${labelOf(hook)}: ${why}` };
    }
  }
  return 'passed';
}

async function runHook(
  desired: HookContext,
  call: HookCall,
  hook: Hook,
  timeoutMs: number,
): Promise<void> {
  const { target, rollingBack } = desired;
  const { leader, shell } = desired.options;
  const summary = `${call.pod && `${shorten(call.pod, 80)}: `}${call.stage} hook ${labelOf(hook)}`;
  if (!hook.activity) {
    const options = { startToCloseTimeout: timeoutMs + SPARE_MS };
    await activity(summary, options).callHook(target, call, hook, timeoutMs, { leader, shell });
    return;
  }
  const { name, taskQueue, input } = hook.activity;
  const maximumAttempts =
    hook.retries === undefined ? undefined : Math.min(hook.retries, MOST_RETRIES) + 1;
  const userActivities = proxyActivities<UserActivities>({
    summary: asSummary(summary),
    taskQueue,
    scheduleToCloseTimeout: timeoutMs,
    retry: { initialInterval: '1s', maximumInterval: LONGEST_DELAY_MS, maximumAttempts },
  });
  await userActivities[name]?.({ ...call, target, rollingBack, input });
}

function whyOf(error: unknown, hook: Hook, timeoutMs: number): string {
  const cause = error instanceof ActivityFailure ? error.cause : error;
  if (!(cause instanceof TimeoutFailure)) return cause instanceof Error ? cause.message : 'failed';
  const late = `no answer in ${formatDuration(timeoutMs)}`;
  if (cause.cause && !(cause.cause instanceof TimeoutFailure)) return rootCause(cause) ?? late;
  return hook.activity ? `${late} from a worker on task queue ${hook.activity.taskQueue}` : late;
}
