import { type Target, nameOf } from '../../core/api/target.js';
import { pathOf } from '../../core/kinds/index.js';
import type { Workload } from '../../core/kube/objects.js';
import { FIELD_MANAGER } from '../../core/ownership/field-managers.js';
import { fieldPath, ownsWithin } from '../../core/ownership/managed-fields.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import { resultOf, resultWithoutCluster } from '../../core/planner/result.js';
import type { Tampering } from '../../core/planner/tampering.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import type { ReconcileResult } from '../../core/progress/reconcile-result.js';
import type { StatusDigest } from '../../core/progress/status-delta.js';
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
  const result = plan ? resultOf(plan, known) : workloadDeleted(desired);
  let { next } = result;
  if (plan?.tampering && next.kind === 'failed') {
    next = { ...next, why: await describeTampering(runtime.kube, desired.target, plan.tampering) };
  }
  // A worker may have died between a write to the workload and giving up its fields.
  if (next.kind === 'reached' && desired.mode !== 'move')
    await disown(runtime.kube, desired.target);
  if (plan) measureDowntime(runtime, informer, plan);
  return { ...result, next, versions: { ...desired.versions, ...informer.versions } };
}

export function workloadDeleted(desired: DesiredState): ReconcileResult {
  return { ...resultWithoutCluster(desired, Date.now()), held: false, blockedSince: undefined };
}

/** Names the field's latest manager. Kubernetes keeps no record of who removed a field. */
async function describeTampering(
  kube: Kube,
  target: Target,
  { what, field }: Tampering,
): Promise<string> {
  const workload = await kube.find<Workload>(pathOf(target));
  const writer = (workload?.metadata.managedFields ?? [])
    .filter((entry) => entry.manager !== FIELD_MANAGER && !entry.subresource)
    .filter((entry) => ownsWithin(entry, fieldPath(...field)))
    .sort((a, b) => (a.time ?? '').localeCompare(b.time ?? ''))
    .at(-1);
  return `${writer?.manager ?? 'Someone'} ${what} of ${nameOf(target)}, and Stayput does not fight over it`;
}

function measureDowntime(
  { meters }: Runtime,
  { downSince, target }: WorkloadInformer,
  { slotStates, input }: PlannerOutput,
): void {
  for (const { state, slot, down } of slotStates) {
    const since = downSince.get(slot.id);
    if (state === 'moving' && down && since === undefined) downSince.set(slot.id, input.now);
    if (state !== 'done' || since === undefined) continue;
    meters.wasDown(target, (input.now - since) / 1000);
    downSince.delete(slot.id);
  }
}
