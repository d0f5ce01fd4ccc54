import { activityInfo } from '@temporalio/activity';
import pLimit from 'p-limit';
import { Refusal } from '../../core/api/refusal.js';
import type { Pod } from '../../core/kube/objects.js';
import { hasReadyCondition } from '../../core/kube/pod.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import type { OutdatedSlot } from '../../core/planner/slot-state.js';
import type { PodAction } from '../../core/progress/reconcile-result.js';
import { recordOf } from '../../core/stored/pod-record.js';
import { type Method, disrupts } from '../../core/update/method.js';
import {
  carriedRecord,
  settledRecord,
  updatePatch,
  withRecord,
} from '../../core/update/pod-patch.js';
import { hasCode, isRejection } from '../../kube/errors.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import {
  closeGate,
  evictPod,
  newFencingToken,
  openGate,
  patchPod,
  resizePod,
} from '../../kube/pod-writes.js';
import { pinBeforeEviction } from '../pins/rollout.js';
import type { Runtime } from '../runtime.js';
import { dropClaims } from '../volumes/claims.js';
import { whyOverQuota } from './quota.js';
import { Reservations } from './reservations.js';
import { retirePods } from './retire.js';

export interface Outcome {
  wrote?: boolean;
  /** What turned a write down for now. */
  deferred?: string;
  failed?: string;
}

interface Write extends PodAction {
  object: Pod;
  outdated?: OutdatedSlot;
}

const CONCURRENT_WRITES = 25;

/** Makes one wave's writes, and returns once the watches show them. */
export async function applyBatch(
  runtime: Runtime,
  informer: WorkloadInformer,
  plan: PlannerOutput,
  actions: PodAction[],
): Promise<Outcome> {
  const { kube } = runtime;
  const selected = new Map(
    plan.batch.selected.map(({ outdated, pod }) => [pod.metadata.uid, outdated]),
  );
  let writes = actions.map((action): Write => ({
    ...action,
    object: informer.pods.items.get(action.uid) as Pod,
    outdated: selected.get(action.uid),
  }));
  const pods = (wanted: (write: Write) => boolean): Pod[] =>
    writes.filter(wanted).map(({ object }) => object);
  const outcome: Outcome = {};

  const evictions = writes.filter(
    ({ verb, object }) => verb === 'evict' && hasReadyCondition(object),
  );
  const outdated = evictions.flatMap((write) => write.outdated ?? []);
  const shortfall = await whyOverQuota(kube, plan.input, outdated);
  if (shortfall) {
    // A quota's count lags behind deletions, so this is a wait and not yet a failure.
    outcome.deferred = `room for a new pod (${shortfall})`;
    writes = writes.filter((write) => !evictions.includes(write));
  }
  outcome.failed = await pinBeforeEviction(
    kube,
    plan,
    pods(({ verb }) => verb === 'evict'),
  );
  if (outcome.failed) writes = writes.filter(({ verb }) => verb !== 'evict');
  const reservations = new Reservations(kube, [...plan.input.cluster.budgets]);
  // An eviction makes its own entry, and would be turned down for ours.
  await reservations.release(
    pods(
      ({ verb, object }) =>
        verb === 'evict' || (verb === 'settle' && Boolean(recordOf(object)?.budgets)),
    ),
  );
  await reservations.renew(
    pods((write) => write.verb === 'renew' || (takesDown(write) && Boolean(write.outdated?.free))),
  );
  const wanting = pods((write) => takesDown(write) && !write.outdated?.free);
  const granted = new Set(await reservations.take(wanting));
  writes = writes.filter(({ object }) => !wanting.includes(object) || granted.has(object));

  const landed = new Set(
    await retirePods(
      kube,
      informer,
      plan.input,
      pods(({ verb }) => verb === 'retire'),
    ),
  );
  const limit = pLimit(CONCURRENT_WRITES);
  const attempt = async (write: Write): Promise<void> => {
    try {
      const budgets = takesDown(write) ? reservations.namesFor(write.object) : [];
      if (await limit(writeOne, runtime, plan, write, budgets)) landed.add(write.object);
      // Landed or overtaken, the pod has changed.
      await informer.expect(
        informer.pods,
        () => informer.pods.items.get(write.uid) !== write.object,
      );
    } catch (error) {
      if (hasCode(error, 429)) outcome.deferred = `leave to evict ${write.pod} (${error.message})`;
      else if (error instanceof Refusal) outcome.failed = error.message;
      else if (
        isRejection(error) ||
        (write.verb === 'evict' && /more than one/.test(String(error)))
      ) {
        outcome.failed = `the API server refused to ${write.verb} ${write.pod}: ${(error as Error).message}`;
      } else throw error;
    }
  };
  const direct = writes.filter(({ verb }) => verb !== 'retire' && verb !== 'renew');
  const results = await Promise.allSettled(direct.map(attempt));
  for (const result of results) if (result.status === 'rejected') throw result.reason;

  await reservations.release(
    [...granted].filter((pod) => !landed.has(pod) && !recordOf(pod)?.budgets),
  );
  await informer.catchUp({ budgets: reservations.version });
  for (const write of writes) if (landed.has(write.object)) meter(runtime, informer, write);
  return { ...outcome, wrote: landed.size > 0 };
}

/** Whether this very write takes a pod that says Ready out of service, other than by eviction. */
function takesDown({ verb, object, outdated }: Write): boolean {
  if (!outdated || !hasReadyCondition(object) || verb === 'evict') return false;
  if (verb === 'resize')
    return outdated.method.kind === 'InPlace' && outdated.method.resizeRestarts.length > 0;
  return disrupts(outdated.method);
}

async function writeOne(
  { kube }: Runtime,
  { input }: PlannerOutput,
  write: Write,
  budgets: string[],
): Promise<unknown> {
  const { object: pod, verb } = write;
  const method = write.outdated?.method as Method;
  switch (verb) {
    case 'patch':
      return patchPod(kube, pod, updatePatch(input, pod, method, budgets));
    case 'resize':
      return method.kind === 'InPlace' && resizePod(kube, input, pod, method, budgets);
    case 'evict':
      return (await dropClaims(kube, input.desired, pod)) && evictPod(kube, pod);
    case 'closeGate':
      return closeGate(
        kube,
        pod,
        activityInfo().workflowExecution?.workflowId ?? '',
        withRecord(carriedRecord(input, pod, budgets)),
      );
    case 'openGate':
      return openGate(kube, pod);
    case 'settle':
      return patchPod(kube, pod, {
        metadata: { annotations: withRecord(settledRecord(input, pod)) },
      });
    default:
      return patchPod(kube, pod, { metadata: { annotations: newFencingToken() } });
  }
}

function meter(
  { meters }: Runtime,
  { target }: WorkloadInformer,
  { verb, outdated, object }: Write,
): void {
  if (!outdated || (verb !== 'patch' && verb !== 'evict' && verb !== 'retire')) return;
  meters.updated(
    target,
    recordOf(object)?.resize && verb === 'patch' ? 'InPlace' : outdated.method.kind,
  );
  if (outdated.fallback) meters.fellBack(target);
}
