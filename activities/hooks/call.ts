import { ApplicationFailure, activityInfo } from '@temporalio/activity';
import type { Hook } from '../../core/api/spec.js';
import type { Target } from '../../core/api/target.js';
import { DISRUPTION_WORKFLOW } from '../../core/api/temporal-names.js';
import { oneLine } from '../../core/api/text.js';
import { retryDelay, templatesOf } from '../../core/hooks/hooks.js';
import type { Pod } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { hasReadyCondition, isLeaving } from '../../core/objects/pod.js';
import type { HookCall } from '../../core/progress/hook-calls.js';
import type { Runtime } from '../runtime.js';
import type { HookResult } from './http.js';
import { type MemberOptions, askRole, askRoles, leaderAmong } from './members.js';
import { type Occasion, runHook } from './run.js';
import { withTurn } from './turn.js';

/** An attempt gets this long even at the hook's deadline, which may pass while no worker runs. */
const LEAST_ATTEMPT_MS = 10_000;

/**
 * One attempt at an `http` or `exec` hook. Resolves with the pod's answer. This function decides
 * when the retries end. If Temporal counted them, a lost worker or API server could fail the hook.
 */
export async function callHook(
  runtime: Runtime,
  target: Target,
  call: HookCall,
  hook: Hook,
  timeoutMs: number,
  options: MemberOptions = {},
): Promise<string> {
  const { attempt, scheduledTimestampMs, workflowType } = activityInfo();
  const left = (): number => scheduledTimestampMs + timeoutMs - Date.now();
  const attemptMs = (): number => Math.max(left(), Math.min(timeoutMs, LEAST_ATTEMPT_MS));
  let isPossible = false;
  const run = async (): Promise<HookResult> => {
    const occasion = await occasionOf(runtime, target, call, hook, options);
    if (!('on' in occasion)) return occasion;
    isPossible = true;
    return runHook(runtime, hook, occasion, attemptMs());
  };
  // The workflow `disruption` has taken the turn already.
  const needsTurn = call.stage === 'handOver' && workflowType !== DISRUPTION_WORKFLOW;
  const result = await (needsTurn ? withTurn(runtime, target, call.uid, attemptMs(), run) : run());
  const text = oneLine(result.text);
  if (result.passed) return text;
  // An attempt that found no pod to call does not use up `retries`. If the pod is gone for good,
  // the rollout cancels the hook.
  const delay = retryDelay(attempt, left(), isPossible ? hook.retries : undefined);
  throw ApplicationFailure.create({
    type: 'HookFailed',
    message: text,
    nonRetryable: delay === undefined,
    nextRetryDelay: delay,
  });
}

/** Where the hook is to run, or its result if it is not to run now. */
async function occasionOf(
  runtime: Runtime,
  target: Target,
  { stage, pod: name, uid, successor, leaving }: HookCall,
  { runOn }: Hook,
  options: MemberOptions,
): Promise<Occasion | HookResult> {
  const cannot = (text: string): HookResult => ({ passed: false, text });
  const find = async (wanted: { pod: string; uid: string }): Promise<Pod | undefined> => {
    const found = await runtime.kube.find<Pod>(path('pods', target.namespace, wanted.pod));
    // The IP of a pod that has ended may belong to another pod by now.
    return found?.metadata.uid === wanted.uid && !isLeaving(found) ? found : undefined;
  };
  const about = name ? await find({ pod: name, uid }) : undefined;
  if (name && !about) return cannot('the pod is gone');
  const cluster = await runtime.informers.use(target, async (informer) => informer.cluster());
  const templates = cluster ? templatesOf(target.kind, cluster) : [];
  const occasion = { about, successor, leaving, shell: options.shell, templates };
  if (about && stage === 'handOver') {
    // An earlier attempt may have handed over just before its worker died. Running the hook again
    // would cause a second election.
    const { role, why } = await askRole(runtime, options, about, templates);
    if (role === 'Follower') return { passed: true, text: 'it no longer leads' };
    if (role === 'Unknown') return cannot(`it does not tell its role (${why})`);
    const on = runOn === 'Successor' && successor ? await find(successor) : about;
    return on ? { ...occasion, on } : cannot('its successor is gone');
  }
  if (about && runOn !== 'Leader') return { ...occasion, on: about };
  const pods = cluster?.pods ?? [];
  const on =
    runOn === 'Leader'
      ? leaderAmong(pods, await askRoles(runtime, options, pods, templates), about)
      : pods.find((pod) => hasReadyCondition(pod) && !isLeaving(pod));
  return on
    ? { ...occasion, on }
    : cannot(`there is no ${runOn === 'Leader' ? 'single leader' : 'ready pod'}`);
}
