import { same } from '../api/fingerprint.js';
import type { ApiRequest } from '../holders/api-request.js';
import { holderAdapterFor } from '../holders/index.js';
import { preconditionOf } from '../holders/precondition.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import { OPERATOR_FIELDS, adapterFor, fieldsOf } from '../kinds/index.js';
import type { ObjectEdit } from '../kinds/object-edit.js';
import type { Workload } from '../objects/objects.js';
import { type PlannerOutput, methodsOf, planPods } from '../planner/plan-pods.js';
import { PlannerInput } from '../planner/planner-input.js';
import type { DesiredState } from '../progress/desired-state.js';
import { fitHold } from '../stored/hold-annotation.js';
import type { Hold } from '../stored/hold.js';
import type { Method } from '../update/method.js';
import { roomForHold } from './size.js';

/** The one write that sets the template, holds the controller and stores the hold. */
export interface HoldWrite {
  /**
   * The write's precondition: it must be prepared again once `preconditionOf(workload)` differs.
   */
  basis: string;
  edit: ObjectEdit;
  hold: Hold;
  /** A write that must succeed before this one. */
  first?: ApiRequest;
  /** The workload has no guard yet, and gets one for this hold. */
  makesGuard?: boolean;
}

export interface Draft {
  write: HoldWrite;
  /** What the planner would answer just after the write. */
  plan: PlannerOutput;
}

/** The entries that differ, with null for one that is removed. */
function changedEntries<T>(
  from: Record<string, T> = {},
  to: Record<string, T> = {},
): Record<string, T | null> {
  const keys = [...new Set([...Object.keys(from), ...Object.keys(to)])];
  return Object.fromEntries(
    keys.filter((key) => !same(from[key], to[key])).map((key) => [key, to[key] ?? null]),
  );
}

/**
 * What the change writes. The strategy is left to the hold, and the operator's fields stay as they
 * are.
 */
export function editOf(
  desired: DesiredState,
  live: Workload,
  changed: Workload,
): Required<ObjectEdit> {
  const spec = changedEntries(fieldsOf(live), fieldsOf(changed));
  for (const field of [adapterFor(desired.target.kind).strategyField, ...OPERATOR_FIELDS]) {
    delete spec[field];
  }
  return {
    spec,
    labels: changedEntries(live.metadata.labels, changed.metadata.labels),
    annotations: changedEntries(live.metadata.annotations, changed.metadata.annotations),
  };
}

/** Has the adapter complete the hold, and plans the pods as if the hold had been written. */
export function draft(
  cluster: ClusterState,
  desired: DesiredState,
  edit: ObjectEdit,
  incomplete: Hold,
): Draft {
  const { workload } = cluster;
  const planWith = (hold: Hold, fields: object): PlannerOutput => {
    // The new generation tells adapters that the workload's status is about the old template.
    const metadata = { ...workload.metadata, generation: (workload.metadata.generation ?? 0) + 1 };
    const after = {
      ...workload,
      metadata,
      spec: { ...workload.spec, ...edit.spec, ...fields },
    } as Workload;
    return planPods(new PlannerInput({ ...cluster, workload: after }, desired, hold));
  };
  const methodsUnder = (hold: Hold): Method[] => methodsOf(planWith(hold, {}));
  const holder = holderAdapterFor(desired.target.kind, incomplete.holder);
  const { options } = desired;
  const {
    hold: completed,
    fields,
    first,
  } = holder.hold(cluster, { hold: incomplete, options, methodsUnder });
  const hold = fitHold(completed, roomForHold(cluster, edit));
  const write = {
    basis: preconditionOf(cluster),
    edit: { ...edit, spec: { ...edit.spec, ...fields } },
    hold,
    first,
    makesGuard: (hold.holder.kind === 'guard' && !cluster.guard) || undefined,
  };
  return { write, plan: planWith(hold, fields) };
}
