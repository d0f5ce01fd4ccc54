import type { Plan } from '../../core/api/contract.js';
import { pickKeys } from '../../core/api/option-keys.js';
import { Refusal } from '../../core/api/refusal.js';
import { type SpecRequest, parseRequest } from '../../core/api/spec.js';
import { helmReleaseOf } from '../../core/change/applied-manifest.js';
import { planOf } from '../../core/change/plan-of-proposal.js';
import type { Proposal } from '../../core/change/proposal.js';
import { optionsToStayInPlace } from '../../core/change/stay-in-place.js';
import { rolloutName } from '../../core/guard/objects.js';
import { whyAnothersToDrive } from '../../core/hold/installation.js';
import type { ClusterState } from '../../core/kinds/cluster-state.js';
import { readManaged } from '../../core/options/managed.js';
import type { PolicyReading } from '../../core/options/policy-reading.js';
import { nativePlanOf, rejectedPlanOf, scalingWarnings } from '../../core/preview/native-plan.js';
import { lackOf, unionOf } from '../../core/preview/stay-options.js';
import { suggestionFor } from '../../core/preview/suggestion.js';
import type { Runtime } from '../runtime.js';
import { Rejection } from './change.js';
import { type ResolvedRequest, propose, resolveRequest } from './propose.js';
import { type Caller, withFreshState } from './request-context.js';
import { type Viewpoint, viewpointOf } from './viewpoint.js';

/** All that a plan is made from, apart from its request. */
export interface PlanContext {
  viewpoint: Viewpoint;
  cluster: ClusterState;
  policies: PolicyReading;
  caller: Caller;
}

interface Planned {
  plan: Plan;
  proposal: Proposal;
}

export async function makePlan(runtime: Runtime, input: unknown, caller: Caller): Promise<Plan> {
  const request = parseRequest(input);
  const { target, takeOver } = request;
  return withFreshState(runtime, target, async (cluster, policies) => {
    const plan = await planRequest(
      { viewpoint: viewpointOf(runtime), cluster, policies, caller },
      request,
    );
    const refused = whyAnothersToDrive(target, cluster, runtime.policy.guardName, takeOver);
    return refused ? { ...plan, refused } : plan;
  });
}

/**
 * A manifest is planned twice: as `stayput rollout` would write it, and as Helm or kubectl would.
 * `refused` is always about the first, since a fleet and --supersede rely on it.
 */
export async function planRequest(context: PlanContext, request: SpecRequest): Promise<Plan> {
  const { change, ignoreWorkloadOptions } = request;
  const mayBeApplied =
    (!change || change.manifest || context.viewpoint.onlyApplies) && !ignoreWorkloadOptions;
  const [byCommand, applied] = await Promise.all([
    planAsCommand(context, request).catch(asRefusal),
    mayBeApplied && change ? planAsApplied(context, request).catch(asRefusal) : undefined,
  ]);
  const refused = byCommand instanceof Refusal ? byCommand.message : byCommand.refused;
  if (applied && !(applied instanceof Refusal) && applied.watched) return { ...applied, refused };
  if (byCommand instanceof Refusal) {
    // The API server's own words on a manifest say more than that a command could not write it.
    throw applied instanceof Rejection && readManaged(context.cluster) ? applied : byCommand;
  }
  if (!mayBeApplied) return byCommand;
  if (applied && !(applied instanceof Refusal)) {
    return { ...byCommand, native: applied.native, suggestion: applied.suggestion };
  }
  const managed = readManaged(context.cluster);
  const release = helmReleaseOf(context.cluster.workload);
  const isRejected = applied instanceof Rejection;
  return {
    ...byCommand,
    warnings: [...(managed ? guardWarnings(context.cluster, request) : []), ...byCommand.warnings],
    watched: managed && { refused: applied?.message ?? refused, source: managed.source },
    native: isRejected
      ? { ...rejectedPlanOf(byCommand, applied.message, !!managed), release }
      : undefined,
  };
}

/** If the workload's options cannot be used, the plan says so and shows the change without them. */
async function planAsCommand(context: PlanContext, request: SpecRequest): Promise<Plan> {
  const { viewpoint, cluster, policies, caller } = context;
  const asked = await resolveRequest(viewpoint, cluster, policies, request, caller).catch(
    asRefusal,
  );
  if (!(asked instanceof Refusal)) return (await planResolved(context, asked, false)).plan;
  if (request.ignoreWorkloadOptions) throw asked;
  const preview = await planAsCommand(context, { ...request, ignoreWorkloadOptions: true });
  return { ...preview, refused: asked.message };
}

async function planAsApplied(context: PlanContext, request: SpecRequest): Promise<Plan> {
  const { viewpoint, cluster, policies, caller } = context;
  const asked = await resolveRequest(viewpoint, cluster, policies, request, caller, true);
  const { workload } = asked.resolved;
  const changed = { ...cluster, workload };
  const managed = readManaged(changed);
  const byWorker = managed?.holder === 'OnDelete' || (!!managed && !!cluster.guard);
  const { plan, proposal } = await planResolved(context, asked, byWorker);
  const watched = managed && { refused: plan.refused, source: managed.source };
  const own = [
    ...guardWarnings(changed, request),
    ...scalingWarnings(request.target, cluster.workload, workload),
  ];
  const warnings = [...own, ...plan.warnings];
  if (byWorker) return { ...plan, warnings, watched };
  const because = managed ? 'it is not guarded yet' : 'it is not managed';
  const native = nativePlanOf(plan, proposal.plan, workload, because);
  const release = helmReleaseOf(cluster.workload);
  return { ...plan, warnings, watched, native: { ...native, warnings: own, release } };
}

async function planResolved(
  context: PlanContext,
  asked: ResolvedRequest,
  byWorker: boolean,
): Promise<Planned> {
  const { viewpoint, cluster, caller } = context;
  const { spec, resolved, optionsFrom, notes } = asked;
  const { target } = spec;
  const first = await propose(viewpoint, cluster, asked, caller, byWorker);
  // The pods are asked only now that the request's hooks have been found acceptable.
  const answers = spec.leader && (await viewpoint.askRoles(spec, cluster));
  const proposal = answers
    ? await propose(viewpoint, { ...cluster, answers }, asked, caller, byWorker)
    : first;
  const plan = planOf(target, cluster, proposal);

  const changed = { ...cluster, workload: resolved.workload };
  const lacking = optionsToStayInPlace(proposal.request, proposal.plan);
  // Options that were only typed, to try them out, have to get into the policy too.
  const typed = pickKeys(spec, (key) => optionsFrom?.[key] === 'request');
  const needed = lacking && lackOf(unionOf([typed, lacking]), readManaged(changed)?.options);
  const suggestion =
    needed && !(proposal.done && !proposal.replacement)
      ? suggestionFor(target, changed, needed)
      : undefined;
  return {
    plan: { ...plan, optionsFrom, suggestion, warnings: [...notes, ...plan.warnings] },
    proposal,
  };
}

function guardWarnings(cluster: ClusterState, { target }: SpecRequest): string[] {
  if (readManaged(cluster)?.holder !== 'guard' || cluster.guard) return [];
  return [
    `It is not guarded yet, so if this is applied now, its own controller replaces the pods. First make it managed with no other change, and run: kubectl wait stay/${rolloutName(target)} -n ${target.namespace} --for=condition=Guarded`,
  ];
}

function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  throw error;
}
