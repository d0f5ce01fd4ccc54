import type { Target } from '../../core/api/target.js';
import { pathOf } from '../../core/kinds/index.js';
import type { Workload } from '../../core/objects/objects.js';
import { FIELD_MANAGER } from '../../core/ownership/field-managers.js';
import { fieldPath, latestWriteOf, ownsWithin } from '../../core/ownership/managed-fields.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import { failedDecision, resultOf, resultWithoutCluster } from '../../core/planner/result.js';
import { tamperedField } from '../../core/planner/tampering.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import type { ReconcileResult } from '../../core/progress/reconcile-result.js';
import type { StatusDigest } from '../../core/progress/status-delta.js';
import { recordOf } from '../../core/stored/pod-record.js';
import type { Kube } from '../../kube/client.js';
import { disown } from '../../kube/field-ownership.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import type { Runtime } from '../runtime.js';

/** Turns a plan into the activity's result. With no plan, the workload has been deleted. */
export async function report(
  runtime: Runtime,
  informer: WorkloadInformer,
  desired: DesiredState,
  known: StatusDigest,
  plan: PlannerOutput | undefined,
): Promise<ReconcileResult> {
  const result = plan ? resultOf(plan, known) : resultWithoutCluster(desired, Date.now());
  let { next } = result;
  if (plan?.next.kind === 'failed' && plan.next.reason.kind === 'tampering') {
    const { reason, external } = plan.next;
    const field = tamperedField(reason.tampering, plan.input.adapter);
    const manager = await latestManagerOf(runtime.kube, desired.target, field);
    next = failedDecision({ ...reason, manager }, external);
  }
  // A worker may have died between a write to the workload and giving up its fields.
  if (next.kind === 'reached' && desired.mode !== 'move') {
    await disown(runtime.kube, desired.target);
  }
  if (plan) measureDowntime(runtime, informer, plan);
  if (plan) notePlannedRestarts(runtime, plan);
  return { ...result, next, versions: { ...desired.versions, ...informer.versions } };
}

/** Undefined for a field that was removed, since Kubernetes keeps no record of who did that. */
async function latestManagerOf(
  kube: Kube,
  target: Target,
  field: string[],
): Promise<string | undefined> {
  const workload = await kube.find<Workload>(pathOf(target));
  const writers = (workload?.metadata.managedFields ?? [])
    .filter((entry) => entry.manager !== FIELD_MANAGER && !entry.subresource)
    .filter((entry) => ownsWithin(entry, fieldPath(...field)));
  return latestWriteOf(writers).manager;
}

function measureDowntime(
  { meters }: Runtime,
  { downSince, target }: WorkloadInformer,
  { slotStates, input }: PlannerOutput,
): void {
  for (const { state, slot, down } of slotStates) {
    const since = downSince.get(slot.id);
    if (state === 'updating' && down && since === undefined) downSince.set(slot.id, input.now);
    if (state !== 'updated' || since === undefined) continue;
    meters.wasDown(target, (input.now - since) / 1000);
    downSince.delete(slot.id);
  }
}

/** The worker that patched a pod may have died before Prometheus scraped it. */
function notePlannedRestarts({ meters }: Runtime, { slotStates, input }: PlannerOutput): void {
  for (const { pod } of slotStates.map(({ slot }) => slot)) {
    const record = pod && recordOf(pod);
    if (!pod || record?.by !== input.desired.start.id) continue;
    for (const [name, { id, restarts }] of Object.entries(record.containers ?? {})) {
      if (id) meters.plannedRestart(pod, name, restarts + 1);
    }
  }
}
