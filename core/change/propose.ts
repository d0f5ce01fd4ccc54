import { same } from '../api/fingerprint.js';
import type { Spec } from '../api/spec.js';
import { chooseHolder } from '../hold/choose-holder.js';
import { type Draft, draft, editOf } from '../hold/draft.js';
import { holdFor } from '../hold/next-hold.js';
import { whyTooLarge } from '../hold/size.js';
import { guardAdapterFor } from '../holders/index.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import { strategyOf } from '../kinds/index.js';
import type { RunPins } from '../nodes/pins.js';
import { templateKey } from '../objects/template.js';
import { mayRemovePods, readManaged } from '../options/managed.js';
import { initialDesiredState } from '../planner/initial-state.js';
import { planPods } from '../planner/plan-pods.js';
import { PlannerInput } from '../planner/planner-input.js';
import { SETTLING_MS } from '../planner/predecessors.js';
import { droppedFieldWarnings } from '../preview/dropped-fields.js';
import { guardWarnings, managedWarnings } from '../preview/managed-warnings.js';
import { outdatedOf } from '../preview/planned-steps.js';
import { warningsOf } from '../preview/warnings.js';
import {
  type Hold,
  type HoldStart,
  type Installed,
  isLastingGuard,
  strategyToHandBack,
} from '../stored/hold.js';
import { storedHold } from '../stored/read-hold.js';
import { disrupts } from '../update/method.js';
import type { Admission, Webhooks } from './admission.js';
import { certainFailure } from './certain-failures.js';
import type { ObjectReplacement, Proposal } from './proposal.js';
import type { ResolvedChange } from './request.js';

/** A request for a rollout, with what has been read from the cluster for it. */
export interface RolloutRequest {
  cluster: ClusterState;
  spec: Spec;
  /** As a worker would roll it out, once the change has been applied. */
  byWorker: boolean;
  /** The IDs of the workflow's first run, and of the run that asks. */
  rollout: string;
  run: string;
  startedAt: string;
  installation: string;
  /** The guard works for this worker, which may create this workload's Role. */
  mayMakeGuard: boolean;
  /** The hold that this rollout continues. */
  earlier?: Hold;
  /** The workflow's copy of its own hold, when it holds the workload again. */
  lastHold?: Hold;
  start: HoldStart;
  resolved: ResolvedChange;
  installed: Installed;
  admission: Admission;
  webhooks: Webhooks;
  pins: RunPins;
  replacement?: ObjectReplacement;
  /** Why the annotation `stayput.dev/wanted` cannot be followed. That holds no pod's update up. */
  notApplied?: string;
}

export interface RolloutDraft extends Draft {
  /** The request changes the workload. */
  changes: boolean;
}

/** What is read from the cluster only if the draft shows that it matters. */
export interface Obstacles {
  /** Which nodes lose their pod as soon as the template is written. */
  removal?: string;
  quotaShortfall?: string;
}

export function draftRollout(request: RolloutRequest): RolloutDraft {
  const { cluster, rollout, run, start, resolved } = request;
  const { target, change, ...options } = request.spec;
  const { workload: live } = cluster;
  const managed = readManaged(cluster);
  const group = options.ignoreWorkloadOptions ? undefined : managed?.options?.group;
  const purpose = { kind: 'rollout', group } as const;
  const changed = {
    ...initialDesiredState(cluster, { target, purpose, options, rollout, start }),
    template: templateKey(resolved.workload.spec.template),
    holder: chooseHolder({
      ...request,
      kind: target.kind,
      changed: resolved.workload,
      hasChange: change !== undefined,
    }),
    pin: request.pins.policy,
    settledAt: options.after?.length ? Date.parse(request.startedAt) + SETTLING_MS : undefined,
  };
  const edit = editOf(changed, live, resolved.workload);
  const hold = holdFor(changed, cluster, resolved, request, run, {
    ...request.installed,
    admitted: request.admission.admitted,
    drift: request.admission.drift,
    injectorLabels: request.webhooks.injectorLabels,
    installation: request.installation,
  });
  const strategies = [hold.strategy, strategyToHandBack(hold)];
  const desired = { ...changed, request: { template: changed.template, strategies } };
  const changes = Object.values(edit).some((part) => Object.keys(part).length > 0);
  return { ...draft(cluster, desired, edit, hold), changes };
}

export function proposalOf(
  request: RolloutRequest,
  drafted: RolloutDraft,
  { removal, quotaShortfall }: Obstacles,
): Proposal {
  const { cluster, spec, byWorker, resolved, admission, replacement } = request;
  const { write, plan } = drafted;
  const done = isUpToDate(request, drafted);
  const mayRemove =
    spec.allowRemoval ??
    (plan.input.onlyMovesPods && isLastingGuard(write.hold.holder) && mayRemovePods(spec));
  const refusal =
    removal && !mayRemove && (!byWorker || write.hold.holder.kind === 'guard')
      ? `${removal} If that is what you want, set allowRemoval (--allow-removal).`
      : (certainFailure(plan, admission.newPodRejection) ??
        quotaShortfall ??
        (done ? request.notApplied : whyTooLarge(cluster, write.edit, write.hold)));
  const warnings = [...(removal ? [removal] : []), ...warningsFor(request, drafted)];
  const { record } = request.pins;
  const recreates = outdatedOf(plan.slotStates).some(({ method }) => method.kind === 'Recreate');
  const recordsPins = record === 'always' || (record === 'ifRecreating' && recreates);
  return { write, plan, resolved, warnings, refusal, done, replacement, recordsPins };
}

function isUpToDate({ cluster, spec, earlier }: RolloutRequest, drafted: RolloutDraft): boolean {
  const { workload } = cluster;
  const { write, plan, changes } = drafted;
  if (changes || earlier || storedHold(cluster)) return false;
  if (cluster.guard && guardAdapterFor(spec.target.kind).isBehind(cluster)) return false;
  if (!same(strategyToHandBack(write.hold), strategyOf(spec.target.kind, workload))) return false;
  // The group is left out, since a workload that is up to date need not wait for its turn.
  const desired = { ...plan.input.desired, purpose: { kind: 'rollout' } } as const;
  return planPods(new PlannerInput(cluster, desired, undefined)).decision.kind === 'reached';
}

function warningsFor(request: RolloutRequest, { write, plan, changes }: RolloutDraft): string[] {
  const { cluster, spec, byWorker, resolved, admission, webhooks, replacement } = request;
  const disrupting = outdatedOf(plan.slotStates).some(({ method }) => disrupts(method));
  return [
    ...warningsOf(plan.input, plan.slotStates, webhooks.deletionWatchers),
    ...((disrupting && plan.input.holder.warnings?.(write.hold)) || []),
    ...(admission.warning ? [admission.warning] : []),
    ...droppedFieldWarnings(spec.change, resolved.workload.spec.template),
    ...(resolved.warnings ?? []),
    ...(replacement?.warnings ?? []),
    ...(request.notApplied ? [request.notApplied] : []),
    ...(byWorker ? [] : managedWarnings(cluster, spec, changes)),
    ...guardWarnings(plan),
  ];
}
