import { activityInfo } from '@temporalio/activity';
import { Refusal } from '../../core/api/refusal.js';
import type { Pod } from '../../core/objects/objects.js';
import { hasReadyCondition, statusOf } from '../../core/objects/pod.js';
import { mustBeDeleted } from '../../core/planner/budget.js';
import type { PodWrite } from '../../core/planner/decision.js';
import { leavingConditions, returningConditions } from '../../core/planner/drain.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import type { PlannerInput } from '../../core/planner/planner-input.js';
import {
  carriedRecord,
  refreshRecord,
  settledRecord,
  updatePatch,
} from '../../core/planner/pod-patch.js';
import type { FailureReason } from '../../core/reasons/failure.js';
import type { WaitReason } from '../../core/reasons/wait.js';
import { recordOf, withRecord } from '../../core/stored/pod-record.js';
import { type Method, disrupts } from '../../core/update/method.js';
import type { Kube } from '../../kube/client.js';
import { hasCode, isRejection } from '../../kube/errors.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import {
  closeGate,
  deletePod,
  evictPod,
  newFencingToken,
  openGate,
  patchPod,
  resizePod,
} from '../../kube/pod-writes.js';
import { pinBeforeEviction } from '../pins/rollout.js';
import { webhookAnswers } from '../installed.js';
import type { Runtime } from '../runtime.js';
import { dropClaims } from '../volumes/claims.js';
import { findQuotaShortfall } from './quota.js';
import { Reservations } from './reservations.js';
import { retirePods } from './retire.js';

export interface BatchOutcome {
  written: PodWrite[];
  /** Why a write was turned down for now. */
  deferred?: WaitReason;
  failed?: FailureReason;
}

/** Makes one batch of writes, and returns once the watches show them. */
export async function applyBatch(
  runtime: Runtime,
  informer: WorkloadInformer,
  plan: PlannerOutput,
  planned: PodWrite[],
): Promise<BatchOutcome> {
  const { kube } = runtime;
  const { input } = plan;
  let writes = planned;
  const pods = (wanted: (write: PodWrite) => boolean): Pod[] =>
    writes.filter(wanted).map(({ pod }) => pod);
  const outcome: Omit<BatchOutcome, 'written'> = {};

  const evictions = writes.filter(({ verb, pod }) => verb === 'evict' && hasReadyCondition(pod));
  const outdated = evictions.flatMap((write) => write.outdated ?? []);
  const shortfall = await findQuotaShortfall(kube, input, outdated);
  if (shortfall) {
    // A quota's count lags behind deletions, so this is a wait and not yet a failure.
    outcome.deferred = { kind: 'quota', shortfall };
    writes = writes.filter((write) => !evictions.includes(write));
  }
  const needsWebhook = input.needsWebhookToRecreate && writes.some(({ verb }) => verb === 'evict');
  if (needsWebhook && !(await webhookAnswers(kube, input.desired.target, input.cluster))) {
    outcome.deferred = { kind: 'webhook' };
    writes = writes.filter(({ verb }) => verb !== 'evict');
  }

  const toEvict = pods(({ verb }) => verb === 'evict');
  const refusal = await pinBeforeEviction(kube, plan, toEvict);
  if (refusal) {
    outcome.failed = { kind: 'refused', message: refusal };
    writes = writes.filter(({ verb }) => verb !== 'evict');
  }

  const reservations = new Reservations(kube, [...input.budgets]);
  const isDeletion = ({ verb, pod }: PodWrite): boolean =>
    verb === 'evict' && mustBeDeleted(input, pod);
  await reservations.release(pods((write) => endsReservation(write) && !isDeletion(write)));
  await reservations.renew(pods(renewsReservation));
  const needingReservation = pods(
    (write) => (takesDown(write) || isDeletion(write)) && !write.outdated?.alreadyDown,
  );
  const granted = new Set(await reservations.take(needingReservation));
  writes = writes.filter(({ pod }) => !needingReservation.includes(pod) || granted.has(pod));

  const toRetire = pods(({ verb }) => verb === 'retire');
  const written = new Set(await retirePods(kube, informer, input, toRetire));
  const attempt = async (write: PodWrite): Promise<void> => {
    const { pod } = write;
    try {
      const budgets = takesDown(write) ? reservations.namesFor(pod) : [];
      if (await writeOne(kube, input, write, budgets)) written.add(pod);
      const isEvicted = write.verb === 'evict' && written.has(pod);
      await informer.pods.expect(() => {
        const now = informer.pods.items.get(pod.metadata.uid);
        // An eviction adds a condition to the pod first, and deletes it in a second write.
        if (isEvicted) return !now || now.metadata.deletionTimestamp !== undefined;
        // The pod has changed, by this write or by the one that it conflicted with.
        return now !== pod;
      });
    } catch (error) {
      Object.assign(outcome, outcomeOfError(write, error));
    }
  };
  const direct = writes.filter(({ verb }) => verb !== 'retire' && verb !== 'renew');
  const results = await Promise.allSettled(direct.map(attempt));
  for (const result of results) if (result.status === 'rejected') throw result.reason;

  const unused = [...granted].filter((pod) => !written.has(pod) && !recordOf(pod)?.budgets);
  await reservations.release(unused);
  await informer.budgets.catchUp(reservations.version);
  const made = writes.filter(({ pod }) => written.has(pod));
  for (const write of made) recordMetrics(runtime, informer, write);
  return { ...outcome, written: made };
}

/**
 * An eviction makes its own entry in the PodDisruptionBudget, and would be refused because of ours.
 */
function endsReservation({ verb, pod }: PodWrite): boolean {
  return verb === 'evict' || (verb === 'settle' && Boolean(recordOf(pod)?.budgets));
}

function renewsReservation(write: PodWrite): boolean {
  return write.verb === 'renew' || (takesDown(write) && Boolean(write.outdated?.alreadyDown));
}

/** Whether this write takes a pod that says Ready out of service, other than by eviction. */
function takesDown({ verb, pod, outdated }: PodWrite): boolean {
  if (!outdated || !hasReadyCondition(pod) || verb === 'evict' || verb === 'refresh') return false;
  const { method } = outdated;
  if (verb === 'resize') return method.kind === 'InPlace' && method.resizeRestarts.length > 0;
  return disrupts(method);
}

/** Throws the error again if Temporal should retry the activity. */
function outcomeOfError(
  { verb, slot: { name: pod } }: PodWrite,
  error: unknown,
): Partial<BatchOutcome> {
  if (hasCode(error, 429)) {
    return { deferred: { kind: 'evictionRefused', pod, message: error.message } };
  }
  if (error instanceof Refusal) return { failed: { kind: 'refused', message: error.message } };
  // For a pod under two PodDisruptionBudgets the API server answers 500, with no reason but its text.
  const underTwoBudgets = verb === 'evict' && /more than one/.test(String(error));
  if (!isRejection(error) && !underTwoBudgets) throw error;
  return { failed: { kind: 'podWriteRejected', verb, pod, message: (error as Error).message } };
}

/** The result is truthy if the write was made. */
async function writeOne(
  kube: Kube,
  input: PlannerInput,
  { verb, pod, outdated }: PodWrite,
  budgets: string[],
): Promise<unknown> {
  const method = outdated?.method as Method;
  switch (verb) {
    case 'patch':
      return patchPod(kube, pod, updatePatch(input, pod, method, budgets));
    case 'resize':
      return method.kind === 'InPlace' && resizePod(kube, input, pod, method, budgets);
    case 'evict':
      if (!(await dropClaims(kube, input.desired, pod))) return false;
      return mustBeDeleted(input, pod) ? deletePod(kube, pod) : evictPod(kube, pod);
    case 'refresh':
      return patchPod(kube, pod, {
        metadata: { annotations: withRecord(refreshRecord(input, pod)) },
      });
    case 'closeGate': {
      const workflowId = activityInfo().workflowExecution?.workflowId ?? '';
      const record = withRecord(carriedRecord(input, pod, budgets));
      return closeGate(kube, pod, workflowId, leavingConditions(input, pod, method), record);
    }
    case 'openGate':
      return openGate(kube, pod, returningConditions(input, pod));
    case 'settle':
      return patchPod(kube, pod, {
        metadata: { annotations: withRecord(settledRecord(input, pod)) },
      });
    default:
      return patchPod(kube, pod, { metadata: { annotations: newFencingToken() } });
  }
}

function recordMetrics(
  { meters }: Runtime,
  { target }: WorkloadInformer,
  { verb, outdated, pod }: PodWrite,
): void {
  if (outdated?.method.kind === 'InPlace' && (verb === 'patch' || verb === 'resize')) {
    const { restarts, resizeRestarts } = outdated.method;
    for (const name of verb === 'patch' ? restarts : resizeRestarts) {
      const status = statusOf(pod, name);
      if (status?.containerID) meters.plannedRestart(pod, name, status.restartCount + 1);
    }
  }
  if (!outdated || (verb !== 'patch' && verb !== 'evict' && verb !== 'retire')) return;
  // The patch that follows a resize may have nothing left to change.
  const followsResize = verb === 'patch' && recordOf(pod)?.resize;
  meters.updated(target, followsResize ? 'InPlace' : outdated.method.kind);
  if (outdated.fallback) meters.fellBack(target);
}
