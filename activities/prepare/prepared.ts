import type { Progress } from '../../core/api/progress.js';
import type { Memo, MethodKind, OptionSources } from '../../core/api/status.js';
import type { ObjectReplacement } from '../../core/change/proposal.js';
import type { HoldWrite } from '../../core/hold/draft.js';
import { adapterFor } from '../../core/kinds/index.js';
import type { Pod, Template } from '../../core/objects/objects.js';
import { hasGate } from '../../core/objects/pod.js';
import { templateKey } from '../../core/objects/template.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import { slotStatusOf } from '../../core/planner/pod-status.js';
import { configNotRolledBack } from '../../core/preview/config-rollback.js';
import { describeChange } from '../../core/preview/planned-steps.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { allHooksOf } from '../../core/progress/hook-calls.js';
import type { StatusDelta } from '../../core/progress/status-delta.js';
import { type Hold, type HoldStart, wasCreatedDuring } from '../../core/stored/hold.js';
import { recordOf } from '../../core/stored/pod-record.js';
import type { FeaturesUsed } from '../../kube/rights.js';
import type { WorkerSettings } from '../reporting/worker-settings.js';

/** A request that has been checked against the cluster. Nothing has been written for it yet. */
export interface Prepared {
  /** The desired state that the workflow starts from. */
  desired: DesiredState;
  /** Absent if the run keeps the options that it had. */
  optionsFrom?: OptionSources;
  memo: Memo;
  /** Every pod's first status. */
  report: StatusDelta;
  total: number;
  notes: string[];
  /** Only in the answer to a run's first activity. */
  settings?: WorkerSettings;
  /** How far an earlier run of the same rollout had come. */
  progress?: Progress;
  /** The rollout has begun, so there is no change to write. */
  resumes?: boolean;
  /** With `resumes`: its latest hold, and whether the workload still has that. */
  lastHold?: Hold;
  held?: boolean;
  /** Why there is nothing to do, if so. */
  done?: string;
  /** To be done first, after which the request is prepared again. */
  replacement?: ObjectReplacement;
  prePull?: { template: Template; images: string[] };
  write?: HoldWrite;
  recordsPins?: boolean;
  previousRevision?: number;
  /** What a rollback would have to say of ConfigMaps and Secrets. */
  configNote?: string;
}

/** A run that `resumes` does not remember how the pods before it were updated, and is told. */
export function initialStatusOf(
  { input, slotStates }: PlannerOutput,
  resumes = false,
): Pick<Prepared, 'desired' | 'report' | 'total'> {
  const statuses = slotStates.map((slotState) => {
    const status = slotStatusOf(input, slotState);
    const { pod } = slotState.slot;
    const isUnderWay = slotState.state !== 'outdated' && slotState.state !== 'skipped';
    if (!resumes || !pod || !isUnderWay) return status;
    const method = earlierMethodOf(input.desired.start, pod);
    return method ? { ...status, method, why: 'an earlier run updated it' } : status;
  });
  return {
    desired: input.desired,
    report: { whole: true, rows: statuses },
    total: input.layout.size,
  };
}

function earlierMethodOf(start: HoldStart, pod: Pod): MethodKind | undefined {
  const record = recordOf(pod);
  const wasPatched = record?.by === start.id;
  if (wasCreatedDuring(start, pod)) return wasPatched && record.disrupted ? 'InPlace' : 'Recreate';
  return wasPatched ? 'InPlace' : undefined;
}

/** What the memo says of a rollout from one template to another. */
export function memoOf(
  { input }: PlannerOutput,
  { good, holder }: Hold,
  from: Template,
  to: Template,
): Pick<Prepared, 'memo' | 'previousRevision' | 'configNote'> {
  const { target } = input.desired;
  const [template, fallback] = [templateKey(to), templateKey(good)];
  const heldBy = holder.kind === 'guard' && !holder.temporary ? 'guard' : undefined;
  const previous = adapterFor(target.kind)
    .revisions(input.cluster)
    .find(({ key }) => key === fallback && key !== template);
  const memo = { target, template, fallback, change: describeChange(from, to), heldBy };
  return { memo, previousRevision: previous?.number, configNote: configNotRolledBack(to, good) };
}

export function usesOf({
  input: { desired, policy, cluster, target, layout },
  slotStates,
}: PlannerOutput): FeaturesUsed {
  const { prePull } = desired.options;
  const methods = slotStates.flatMap((each) => (each.state === 'outdated' ? [each.method] : []));
  return {
    budgets: cluster.budgets.length > 0,
    gates: hasGate(target.template.spec) || layout.slots.some(({ pod }) => hasGate(pod?.spec)),
    resizes: methods.some(
      (method) => method.kind === 'InPlace' && Object.keys(method.edit.resources).length > 0,
    ),
    exec: allHooksOf(desired.options).some(({ hook }) => hook.exec),
    prePull,
    claims: Object.keys(policy.claimsToDelete).length > 0,
    group: policy.group !== undefined,
    guard: desired.holder.kind === 'guard',
  };
}
