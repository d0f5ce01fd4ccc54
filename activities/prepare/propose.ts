/* Works out all that a rollout would do, and writes nothing. */
import { KEYS } from '../../core/api/keys.js';
import { Refusal } from '../../core/api/refusal.js';
import type { Spec, SpecRequest } from '../../core/api/spec.js';
import { type Target, commandLineName } from '../../core/api/target.js';
import type { Proposal } from '../../core/change/proposal.js';
import { type RolloutRequest, draftRollout, proposalOf } from '../../core/change/propose.js';
import type { ResolvedChange } from '../../core/change/request.js';
import { previousRevision } from '../../core/change/template.js';
import { earlierHold } from '../../core/hold/next-hold.js';
import type { ClusterState } from '../../core/kinds/cluster-state.js';
import { adapterFor } from '../../core/kinds/index.js';
import type { StatefulSet } from '../../core/objects/objects.js';
import { templateKey } from '../../core/objects/template.js';
import { readManaged } from '../../core/options/managed.js';
import type { PolicyReading } from '../../core/options/policy-reading.js';
import { goesBack } from '../../core/options/resolve-options.js';
import type { Hold } from '../../core/stored/hold.js';
import { isPreviousTemplate } from '../../core/stored/previous.js';
import { immutableChangesOf } from '../../core/volumes/immutable-fields.js';
import { describeWanted, wantedOf, withLater } from '../../core/volumes/wanted.js';
import { type RunOptions, optionsOfRun } from '../run-options.js';
import { admissionOf, readWebhooks } from './admission.js';
import { whyQuotaIsTooSmall } from './certain-failures.js';
import { resolveChange } from './change.js';
import { refuseCycleOf } from './predecessors.js';
import { type Caller, newStart, refuseOwned } from './request-context.js';
import type { Viewpoint } from './viewpoint.js';

/** A request with its options, and with what its change makes of the workload. */
export interface ResolvedRequest extends Omit<RunOptions, 'options'> {
  spec: Spec;
  resolved: ResolvedChange;
  /** The hold that the rollout continues. */
  earlier?: Hold;
}

/** The options are those of the workload after the change, since a manifest may bring new ones. */
export async function resolveRequest(
  viewpoint: Viewpoint,
  cluster: ClusterState,
  policies: PolicyReading,
  request: SpecRequest,
  caller: Caller,
  isApplied = false,
): Promise<ResolvedRequest> {
  const { target, change, takeOver, ignoreWorkloadOptions, ...written } = request;
  const earlier = earlierHold(target, cluster, caller.lastHold);
  const resolved = await resolveChange(viewpoint.kube, {
    target,
    change: change ?? {},
    cluster,
    hold: earlier,
    startedAt: caller.startedAt,
    isApplied,
  });
  const changed = { ...cluster, workload: resolved.workload };
  const previous = previousRevision(target.kind, cluster)?.key;
  const { options, ...rest } = optionsOfRun(viewpoint, changed, policies, {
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

/** `byWorker`: as a worker would roll it out, once the change has been applied. */
export async function propose(
  viewpoint: Viewpoint,
  cluster: ClusterState,
  { spec, resolved, earlier }: ResolvedRequest,
  caller: Caller,
  byWorker = false,
): Promise<Proposal & { request: RolloutRequest }> {
  const { kube } = viewpoint;
  const { target } = spec;
  const { workload: live } = cluster;
  refuseOwned(cluster, target, spec.allowOwned);
  const { template } = resolved.workload.spec;
  const [facts, admission, webhooks, start, immutable] = await Promise.all([
    viewpoint.workerFacts(spec, cluster, template),
    admissionOf(kube, target, cluster, template, earlier?.good ?? live.spec.template),
    readWebhooks(kube, live.spec.template, template),
    earlier?.start ?? newStart(viewpoint, cluster, caller.rollout),
    planImmutableFields(viewpoint, target, cluster, resolved),
    refuseCycleOf(kube, target, spec.after, cluster.policies),
  ]);
  const request: RolloutRequest = {
    ...facts,
    ...immutable,
    cluster,
    spec,
    byWorker,
    rollout: caller.rollout,
    startedAt: caller.startedAt,
    installation: viewpoint.policy.guardName,
    earlier,
    lastHold: caller.lastHold,
    start,
    resolved,
    admission,
    webhooks,
  };
  const drafted = draftRollout(request);
  const { hold } = drafted.write;
  const [removal, quotaShortfall] = await Promise.all([
    viewpoint.nodesThatLosePods(
      kube,
      drafted.plan,
      hold.holder.kind === 'guard' ? hold.good : live.spec.template,
    ),
    whyQuotaIsTooSmall(kube, drafted.plan),
  ]);
  return { ...proposalOf(request, drafted, { removal, quotaShortfall }), request };
}

/** What the request asks of immutable fields, and what a managed workload's owner has asked. */
async function planImmutableFields(
  viewpoint: Viewpoint,
  target: Target,
  cluster: ClusterState,
  { workload, immutableFields }: ResolvedChange,
): Promise<Pick<RolloutRequest, 'replacement' | 'notApplied'>> {
  if (!adapterFor(target.kind).replaceableFields) return {};
  const live = cluster.workload as StatefulSet;
  const requested = immutableChangesOf(live, immutableFields);
  const wanted = readManaged(cluster) && wantedOf(workload);
  if (!requested && !wanted) return {};
  try {
    const changes = withLater(wanted, requested);
    return { replacement: await viewpoint.replacement(target, live, changes, !!wanted) };
  } catch (error) {
    if (requested || !(error instanceof Refusal)) throw error;
    const withdraw = `kubectl annotate ${commandLineName(target)} ${KEYS.wanted}-`;
    return {
      notApplied: `It does not get ${describeWanted(workload)}. ${error.message} To withdraw that: ${withdraw}`,
    };
  }
}
