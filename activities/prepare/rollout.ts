import type { Progress } from '../../core/api/progress.js';
import { Refusal } from '../../core/api/refusal.js';
import {
  type Spec,
  type SpecRequest,
  parseRequest,
  requestFingerprint,
} from '../../core/api/spec.js';
import { type Target, nameOf } from '../../core/api/target.js';
import type { Proposal } from '../../core/change/proposal.js';
import { type RolloutRequest, draftRollout, proposalOf } from '../../core/change/propose.js';
import type { ResolvedChange } from '../../core/change/request.js';
import { previousRevision } from '../../core/change/template.js';
import { earlierHold } from '../../core/hold/next-hold.js';
import type { ClusterState } from '../../core/kinds/cluster-state.js';
import { holdAnnotation, patchOf } from '../../core/kinds/object-edit.js';
import type { Template } from '../../core/objects/objects.js';
import { imagesOf, templateKey } from '../../core/objects/template.js';
import type { PolicyReading } from '../../core/options/policy-reading.js';
import { goesBack } from '../../core/options/resolve-options.js';
import { settingsOf } from '../../core/options/settings.js';
import type { PlannerOutput } from '../../core/planner/plan-pods.js';
import { configNotRolledBack } from '../../core/preview/config-rollback.js';
import { lateGuardNotes } from '../../core/preview/late-guard.js';
import { outdatedOf } from '../../core/preview/planned-steps.js';
import { inheritedProgress } from '../../core/progress/resume.js';
import { type Hold, NO_WRITER } from '../../core/stored/hold.js';
import { isPreviousTemplate } from '../../core/stored/previous.js';
import { disown } from '../../kube/field-ownership.js';
import { requireRights, writeRights } from '../../kube/rights.js';
import { mayMakeGuard } from '../../kube/temporary-guard.js';
import { pinPolicyFor } from '../pins/rollout.js';
import { clearPrePull } from '../pre-pull/clean-up.js';
import { currentRun } from '../reconcile/current-plan.js';
import { type RunOptions, optionsOfRun } from '../run-options.js';
import type { Runtime } from '../runtime.js';
import { planObjectReplacement } from '../volumes/plan-replacement.js';
import { restoreSnapshot } from '../volumes/replace-statefulset.js';
import { admissionOf, readWebhooks } from './admission.js';
import { nodesThatLosePods, whyQuotaIsTooSmall } from './certain-failures.js';
import { dryRun, resolveChange } from './change.js';
import { whatIsInstalled } from '../installed.js';
import { refuseCycleOf, requireSightOfNeighbours } from './predecessors.js';
import { type Prepared, initialStatusOf, memoOf, usesOf } from './prepared.js';
import { prepareRepair } from './repair.js';
import {
  type Caller,
  newStart,
  refuseAnothers,
  refuseBadHooksAndChecks,
  refuseLiftedGuard,
  refuseOwned,
  withFreshState,
} from './request-context.js';
import { ownProgress, resumeRollout } from './resume.js';
import { moveAnothersHoldToSpec } from './take-over.js';

/** A request with its options, and with what its change makes of the workload. */
export interface ResolvedRequest extends Omit<RunOptions, 'options'> {
  spec: Spec;
  resolved: ResolvedChange;
  /** The hold that the rollout continues. */
  earlier?: Hold;
}

/** The options are those of the workload after the change, since a manifest may bring new ones. */
export async function resolveRequest(
  runtime: Runtime,
  cluster: ClusterState,
  policies: PolicyReading,
  request: SpecRequest,
  caller: Caller,
): Promise<ResolvedRequest> {
  const { target, change, takeOver, ignoreWorkloadOptions, ...written } = request;
  const earlier = earlierHold(target, cluster, caller.lastHold);
  const resolved = await resolveChange(runtime.kube, {
    target,
    change: change ?? {},
    cluster,
    hold: earlier,
    startedAt: caller.startedAt,
  });
  const changed = { ...cluster, workload: resolved.workload };
  const previous = previousRevision(target.kind, cluster)?.key;
  const { options, ...rest } = optionsOfRun(runtime, changed, policies, {
    run:
      caller.byWorker?.repairs ||
      isPreviousTemplate(cluster, templateKey(resolved.workload.spec.template)) ||
      goesBack(change, resolved.workload, previous, earlier)
        ? 'revert'
        : 'rollout',
    written,
    ignoreWorkloadOptions,
    byWorker: caller.byWorker !== undefined,
    kept: caller.options,
  });
  const spec = { ...options, target, change, takeOver, ignoreWorkloadOptions };
  return { ...rest, spec, resolved, earlier };
}

/** Writes nothing. `byWorker`: as a worker would roll it out, once the change has been applied. */
export async function propose(
  runtime: Runtime,
  cluster: ClusterState,
  { spec, resolved, earlier }: ResolvedRequest,
  caller: Caller,
  byWorker = false,
): Promise<Proposal> {
  const { kube } = runtime;
  const { target } = spec;
  const { workload: live } = cluster;
  refuseOwned(cluster, target, spec.allowOwned);
  const { template } = resolved.workload.spec;
  const [installed, admission, webhooks, start, pins, replacement] = await Promise.all([
    whatIsInstalled(kube, target, cluster),
    admissionOf(kube, target, cluster, template, earlier?.good ?? live.spec.template),
    readWebhooks(kube, live.spec.template, template),
    earlier?.start ?? newStart(runtime, cluster, caller.rollout),
    pinPolicyFor(kube, target, spec.pin),
    Object.keys(resolved.immutableFields).length > 0
      ? planObjectReplacement(kube, target, live, resolved.immutableFields)
      : undefined,
    refuseBadHooksAndChecks(runtime, spec, target, template),
    refuseCycleOf(kube, target, spec.after, cluster.policies),
  ]);
  const request: RolloutRequest = {
    cluster,
    spec,
    byWorker,
    rollout: caller.rollout,
    run: currentRun(),
    startedAt: caller.startedAt,
    installation: runtime.policy.guardName,
    mayMakeGuard: await guardIsOpenTo(runtime, target, cluster),
    earlier,
    lastHold: caller.lastHold,
    start,
    resolved,
    installed,
    admission,
    webhooks,
    pins,
    replacement,
  };
  const drafted = draftRollout(request);
  const { hold } = drafted.write;
  const [removal, quotaShortfall] = await Promise.all([
    nodesThatLosePods(
      kube,
      drafted.plan,
      hold.holder.kind === 'guard' ? hold.good : live.spec.template,
    ),
    whyQuotaIsTooSmall(kube, drafted.plan),
  ]);
  return proposalOf(request, drafted, { removal, quotaShortfall });
}

export async function prepareRollout(
  runtime: Runtime,
  input: unknown,
  caller: Caller,
): Promise<Prepared> {
  const request = parseRequest(input);
  const { target } = request;
  await restoreSnapshot(runtime, target);
  return withFreshState(runtime, target, async (cluster, policies) => {
    const resume = (progress: Progress): Promise<Prepared> =>
      resumeRollout(runtime, cluster, policies, request, caller, progress);
    const own = ownProgress(cluster, caller);
    if (own) return resume(own);
    refuseLiftedGuard(cluster, caller);
    // A run takes over once. After that, whoever takes over from it prevails.
    refuseAnothers(runtime, cluster, target, request.takeOver && !caller.holdsAgain);
    const asked = await resolveRequest(runtime, cluster, policies, request, caller);
    const { spec, optionsFrom } = asked;
    if (caller.byWorker?.repairs) {
      return { ...(await prepareRepair(runtime, cluster, spec, caller)), optionsFrom };
    }
    const inherited = caller.holdsAgain ? undefined : progressLeftFor(runtime, asked);
    if (inherited?.abort !== undefined) return resume(inherited);
    const prepared = await prepareChange(runtime, cluster, asked, caller, inherited);
    // This is a write, so it comes only once the request is known to be acceptable.
    if (await moveAnothersHoldToSpec(runtime, target, cluster)) {
      return prepareRollout(runtime, input, caller);
    }
    return { ...prepared, memo: { ...prepared.memo, request: requestFingerprint(request) } };
  });
}

/** How far another workflow had come with this same rollout when it was terminated or lost. */
function progressLeftFor(
  { policy }: Runtime,
  { earlier, resolved, spec }: ResolvedRequest,
): Progress | undefined {
  if (earlier?.writer === NO_WRITER || earlier?.installation !== policy.guardName) return undefined;
  const template = templateKey(resolved.workload.spec.template);
  return inheritedProgress(earlier.progress, { template, steps: spec.steps });
}

async function prepareChange(
  runtime: Runtime,
  cluster: ClusterState,
  asked: ResolvedRequest,
  caller: Caller,
  inherited: Progress | undefined,
): Promise<Prepared> {
  const { kube } = runtime;
  const { spec, optionsFrom } = asked;
  const { target } = spec;
  const proposal = await propose(runtime, cluster, asked, caller);
  const { plan, write, replacement, recordsPins } = proposal;
  if (proposal.refusal) throw new Refusal(proposal.refusal);
  const { template } = plan.input.target;
  const from = plan.input.onlyMovesPods
    ? templateLeft(plan, write.hold)
    : cluster.workload.spec.template;
  const { memo, previousRevision, configNote } = memoOf(plan, write.hold, from, template);
  const undoNote = spec.change?.revision !== undefined && configNotRolledBack(from, template);
  const prepared = {
    ...initialStatusOf(plan, inherited !== undefined),
    memo: {
      ...memo,
      reason: spec.reason,
      settings: settingsOf(target.kind, { ...cluster, workload: asked.resolved.workload }),
    },
    optionsFrom,
    notes: [
      ...asked.notes,
      ...lateGuardNotes(target.kind, cluster),
      ...proposal.warnings,
      ...(undoNote ? [undoNote] : []),
    ],
    replacement,
  };
  await clearPrePull(runtime, target);
  if (proposal.done && !replacement) {
    await disown(kube, target);
    return { ...prepared, notes: [], done: `${nameOf(target)} is up to date` };
  }

  await requireRights(kube, writeRights(target, usesOf(plan)));
  await requireSightOfNeighbours(runtime, plan.input.desired);
  const images = newImages(write.hold, imagesOf(template));
  const prePull =
    spec.prePull && images.length > 0 && !inherited ? { template, images } : undefined;
  // Otherwise the write itself comes next, and the API server's answer to it is the refusal.
  const waitsBeforeWrite = prePull ?? replacement ?? write.first;
  if (waitsBeforeWrite && write.hold.holder.kind !== 'guard') {
    const annotations = { ...write.edit.annotations, ...holdAnnotation(write.hold) };
    await dryRun(kube, target, patchOf(cluster.workload, { ...write.edit, annotations }));
  }
  // The new workflow has not held the workload yet, so its progress names no template.
  const progress = inherited && { ...inherited, template: undefined };
  return { ...prepared, write, progress, prePull, recordsPins, previousRevision, configNote };
}

async function guardIsOpenTo(
  { kube, policy, guardWorks }: Runtime,
  target: Target,
  { guard }: ClusterState,
): Promise<boolean> {
  if (guard || !(await guardWorks?.(target.namespace))) return false;
  return mayMakeGuard(kube, target, policy.guardName);
}

/** The last good template or, if that is where the pods are going, the one that they leave. */
function templateLeft({ input, slotStates }: PlannerOutput, { good }: Hold): Template {
  if (templateKey(good) !== input.target.key) return good;
  return input.templates.get(outdatedOf(slotStates)[0]?.slot.runs ?? '') ?? good;
}

function newImages({ good }: Hold, images: Record<string, string>): string[] {
  const old = Object.values(imagesOf(good));
  return [...new Set(Object.values(images))].filter((image) => !old.includes(image));
}
