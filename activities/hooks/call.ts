import { ApplicationFailure, activityInfo, cancellationSignal } from '@temporalio/activity';
import { Refusal } from '../../core/api/refusal.js';
import type { Hook } from '../../core/api/spec.js';
import type { Target } from '../../core/api/target.js';
import { oneLine } from '../../core/api/text.js';
import { retryDelay } from '../../core/hooks.js';
import type { Pod } from '../../core/kube/objects.js';
import { path } from '../../core/kube/paths.js';
import { isLeaving } from '../../core/kube/pod.js';
import type { HookCall } from '../../core/progress/hook-calls.js';
import { causeOf } from '../http/request.js';
import { withTimeout } from '../http/with-timeout.js';
import type { Runtime } from '../runtime.js';
import { execInPod } from './exec.js';
import { type HookResult, requestFromPod } from './http.js';

/**
 * The time for an attempt that starts near the deadline, or after it because no worker was running.
 */
const LEAST_ATTEMPT_MS = 10_000;

/**
 * One attempt at an `http` or `exec` hook, which resolves to the pod's answer. This function ends
 * the retries, not Temporal, so that a lost worker or API server cannot fail a hook.
 */
export async function callHook(
  runtime: Runtime,
  target: Target,
  call: HookCall,
  hook: Hook,
  timeoutMs: number,
): Promise<string> {
  if (hook.exec && !runtime.policy.allowExec) {
    throw new Refusal('this worker is not allowed to run it');
  }
  const { attempt, scheduledTimestampMs } = activityInfo();
  const left = (): number => scheduledTimestampMs + timeoutMs - Date.now();
  const found = await runtime.kube.find<Pod>(path('pods', target.namespace, call.pod));
  // The IP of a pod that has ended may belong to another pod by now.
  const pod = found?.metadata.uid === call.uid && !isLeaving(found) ? found : undefined;
  const result = pod
    ? await runHook(runtime, pod, hook, Math.max(left(), Math.min(timeoutMs, LEAST_ATTEMPT_MS)))
    : { passed: false, text: 'the pod is gone' };
  const text = oneLine(result.text);
  if (result.passed) return text;
  // `retries` does not apply to a pod that is gone: the rollout cancels its hooks when it notices.
  const delay = retryDelay(attempt, left(), pod && hook.retries);
  throw ApplicationFailure.create({
    type: 'HookFailed',
    message: text,
    nonRetryable: delay === undefined,
    nextRetryDelay: delay,
  });
}

async function runHook(
  { kube }: Runtime,
  pod: Pod,
  { http, exec }: Hook,
  ms: number,
): Promise<HookResult> {
  try {
    if (http) return await withTimeout(ms, (signal) => requestFromPod(pod, http, signal));
    if (exec) return await withTimeout(ms, (signal) => execInPod(kube, pod, exec, signal));
  } catch (error) {
    cancellationSignal().throwIfAborted();
    return { passed: false, text: causeOf(error) };
  }
  throw new Refusal('it is neither http nor exec');
}
