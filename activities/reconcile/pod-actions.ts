import { ApplicationFailure, cancellationSignal } from '@temporalio/activity';
import { hasGate, hasReadyCondition, isDraining } from '../../core/objects/pod.js';
import type { PodWrite } from '../../core/planner/decision.js';
import { failedDecision, upNextResultOf } from '../../core/planner/result.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import {
  NOT_DONE,
  type PodAction,
  type ReconcileResult,
  type Waiting,
} from '../../core/progress/reconcile-result.js';
import type { StatusDigest } from '../../core/progress/status-delta.js';
import { describeFailure } from '../../core/reasons/failure.js';
import { describeWait } from '../../core/reasons/wait.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import type { Runtime } from '../runtime.js';
import type { BatchOutcome } from './batch.js';
import { livePlan } from './current-plan.js';
import { PodWriter } from './pod-writer.js';
import { report } from './report.js';

const COOLDOWN_MS = 2000;
const GATE_SHOWS_WITHIN_MS = 100;

/**
 * Makes those of the writes that the planner still asks for on fresh data. Running it again, or
 * late, is therefore harmless. With `waiting`, it was scheduled ahead, and first waits for room.
 */
export function applyPodActions(
  runtime: Runtime,
  given: DesiredState,
  actions: PodAction[],
  known: StatusDigest,
  waiting?: Waiting,
): Promise<ReconcileResult> {
  return runtime.informers.use(given.target, async (informer) => {
    await informer.catchUp(given.versions);
    const desired = { ...given };
    const writer = new PodWriter(runtime, informer, desired, actions);
    await (waiting ? writer.writeWhenDue(waiting) : writer.writeNow());
    const { outcome } = writer;
    const { written, deferred, failed } = outcome;
    await untilGatesShow(informer, written);
    const cooldown = deferred
      ? { why: describeWait(deferred), until: Date.now() + COOLDOWN_MS }
      : desired.cooldown;
    const blockedSince = written.length > 0 ? undefined : desired.blockedSince;
    const after = { ...desired, cooldown, blockedSince };
    const plan = await livePlan(informer, after);
    const result = await report(runtime, informer, after, known, plan);
    const updated = written.filter(({ outdated }) => outdated).map(({ pod }) => pod.metadata.uid);
    const planned = { ...result, cooldown, next: failed ? failedDecision(failed) : result.next };
    if (updated.length > 0) {
      return { ...planned, updated, upNext: plan && !failed ? upNextResultOf(plan) : undefined };
    }
    if (!actions.some(({ method }) => method)) return planned;
    throw notDone(outcome, planned);
  });
}

/** A kubelet that follows a gate at once then costs no activity that only waits for it. */
async function untilGatesShow(informer: WorkloadInformer, writes: PodWrite[]): Promise<void> {
  const last = new Map(writes.map(({ pod, verb }) => [pod.metadata.uid, verb]));
  const shows = ([uid, verb]: [string, PodWrite['verb']]): boolean => {
    const pod = informer.pods.items.get(uid);
    if (!pod || !hasGate(pod.spec) || (verb !== 'closeGate' && verb !== 'openGate')) return true;
    return hasReadyCondition(pod) !== isDraining(pod);
  };
  await informer.until(() => [...last].every(shows), GATE_SHOWS_WITHIN_MS);
}

/** The activity fails, so that a completed one in the history always means that a pod was written. */
function notDone(outcome: BatchOutcome, result: ReconcileResult): ApplicationFailure {
  return ApplicationFailure.create({
    message: `Not done: ${whyNotDone(outcome, result)}`,
    type: NOT_DONE,
    nonRetryable: true,
    category: 'BENIGN',
    details: [result],
  });
}

function whyNotDone({ failed, deferred }: BatchOutcome, { next }: ReconcileResult): string {
  if (failed) return describeFailure(failed);
  if (deferred) return `it must wait for ${describeWait(deferred)}`;
  if (cancellationSignal().aborted) return 'it was called off, as by a signal';
  if (next.kind === 'wait') return `it must wait for ${next.why}`;
  return next.kind === 'failed' ? next.why : 'the pods changed meanwhile, so it decides again';
}
