import { ApplicationFailure } from '@temporalio/activity';
import type { Answers } from '../../core/kinds/cluster-state.js';
import type { Pod } from '../../core/objects/objects.js';
import { fencingTokenOf, hasGate, hasReadyCondition, isDraining } from '../../core/objects/pod.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import { failedDecision } from '../../core/planner/result.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import {
  NOT_DONE,
  type PodAction,
  type ReconcileResult,
} from '../../core/progress/reconcile-result.js';
import type { StatusDigest } from '../../core/progress/status-delta.js';
import { describeFailure } from '../../core/reasons/failure.js';
import { describeWait } from '../../core/reasons/wait.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { newFencingToken, patchPod } from '../../kube/pod-writes.js';
import type { Runtime } from '../runtime.js';
import { withAnswers, withRoleUnchanged } from './ask-members.js';
import { type BatchOutcome, applyBatch } from './batch.js';
import { currentPlan, livePlan } from './current-plan.js';
import { report } from './report.js';
import { storeMovedSlots } from './store-progress.js';

const COOLDOWN_MS = 2000;
const GATE_SHOWS_WITHIN_MS = 100;

/**
 * Makes those of the writes that the planner still asks for on fresh data. Running it again, or
 * late, is therefore harmless.
 */
export function applyPodActions(
  runtime: Runtime,
  desired: DesiredState,
  actions: PodAction[],
  known: StatusDigest,
): Promise<ReconcileResult> {
  return runtime.informers.use(desired.target, async (informer) => {
    await informer.catchUp(desired.versions);
    if (!informer.live) await livePlan(informer, desired);
    const outcome = await applyIfStillDue(runtime, informer, desired, actions);
    if (outcome.wrote) await untilGatesShow(informer, actions);
    const cooldown = outcome.deferred
      ? { why: describeWait(outcome.deferred), until: Date.now() + COOLDOWN_MS }
      : desired.cooldown;
    const after = {
      ...desired,
      cooldown,
      blockedSince: outcome.wrote ? undefined : desired.blockedSince,
    };
    const result = await report(runtime, informer, after, known, await livePlan(informer, after));
    const next = outcome.failed ? failedDecision(outcome.failed) : result.next;
    const planned = { ...result, cooldown, next };
    if (outcome.wrote || !actions.some(({ method }) => method)) return planned;
    throw notDone(outcome, planned);
  });
}

/** A kubelet that follows a gate at once then costs no activity that only waits for it. */
async function untilGatesShow(informer: WorkloadInformer, actions: PodAction[]): Promise<void> {
  const shows = ({ verb, uid }: PodAction): boolean => {
    const pod = informer.pods.items.get(uid);
    if (!pod || !hasGate(pod.spec) || (verb !== 'closeGate' && verb !== 'openGate')) return true;
    return hasReadyCondition(pod) !== isDraining(pod);
  };
  await informer.until(() => actions.every(shows), GATE_SHOWS_WITHIN_MS);
}

/** The activity fails, so that a completed one in the history always means that a pod was written. */
function notDone({ failed, deferred }: BatchOutcome, result: ReconcileResult): ApplicationFailure {
  const why = failed
    ? describeFailure(failed)
    : deferred
      ? `it must wait for ${describeWait(deferred)}`
      : 'the pods changed meanwhile, so it decides again';
  return ApplicationFailure.create({
    message: `Not done: ${why}`,
    type: NOT_DONE,
    nonRetryable: true,
    category: 'BENIGN',
    details: [result],
  });
}

async function applyIfStillDue(
  runtime: Runtime,
  informer: WorkloadInformer,
  desired: DesiredState,
  actions: PodAction[],
): Promise<BatchOutcome> {
  const asked = new Map(actions.map((action) => [action.uid, action]));
  const first = actions.find(({ method }) => method);
  if (first && onlyRestartsDrained(informer, desired, actions)) {
    await informer.refreshWorkload();
  } else if (first) {
    const token = await confirmFresh(runtime, informer, first);
    if (!token) return {};
    asked.set(first.uid, { ...first, stamp: token });
  }
  const planWith = (answers?: Answers): PlannerOutput | undefined =>
    currentPlan(informer, desired, answers);
  const plan = first ? await withAnswers(runtime, planWith(), planWith) : planWith();
  if (!plan || !informer.live) return {};
  if (plan.next.kind !== 'writePods' && plan.next.kind !== 'hooks') return {};
  const due = plan.podWrites.filter(({ verb, pod }) => {
    const action = asked.get(pod.metadata.uid);
    return action?.verb === verb && action.stamp === fencingTokenOf(pod);
  });
  if (due.length > 0 && !(await storeMovedSlots(runtime.kube, informer, plan))) return {};
  return applyBatch(runtime, informer, plan, await withRoleUnchanged(runtime, plan, due));
}

/**
 * Such pods are down already, so neither other pods nor a disruption budget decide about them, and
 * each write is conditional on its own pod. A quorum is another matter, since they still vote.
 */
function onlyRestartsDrained(
  informer: WorkloadInformer,
  { options }: DesiredState,
  actions: PodAction[],
): boolean {
  const isDrained = (pod?: Pod): boolean => !!pod && isDraining(pod) && !hasReadyCondition(pod);
  return (
    !options.leader &&
    actions.every(
      ({ method, verb, uid }) =>
        !method || (verb === 'patch' && isDrained(informer.pods.items.get(uid))),
    )
  );
}

/**
 * A watch delivers in order, so once it has delivered a write made now, it has missed nothing.
 * That costs one request per batch, where a list would read every pod. Returns the token that it
 * wrote, or undefined if the pod has changed since the action was planned.
 */
async function confirmFresh(
  runtime: Runtime,
  informer: WorkloadInformer,
  action: PodAction,
): Promise<string | undefined> {
  const { kube } = runtime;
  // No token can be written on a budget that the watch has yet to deliver, so they are listed.
  await informer.budgets.refresh();
  const pod = informer.pods.items.get(action.uid);
  if (!pod || fencingTokenOf(pod) !== action.stamp) return undefined;
  const [touched] = await Promise.all([
    patchPod(kube, pod, { metadata: { annotations: newFencingToken() } }),
    informer.refreshWorkload(),
  ]);
  if (!touched) {
    // The watch is behind. Deciding again before it has caught up would only fail again.
    await informer.pods.expect(() => informer.pods.items.get(action.uid) !== pod);
    return undefined;
  }
  await informer.catchUp({ pods: touched.metadata.resourceVersion });
  return fencingTokenOf(touched);
}
