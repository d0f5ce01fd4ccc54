import type { Plan } from '../../core/api/contract.js';
import { Refusal } from '../../core/api/refusal.js';
import { type SpecRequest, parseRequest } from '../../core/api/spec.js';
import { planOf } from '../../core/change/plan-of-proposal.js';
import { rolloutName } from '../../core/guard/objects.js';
import { whyAnothersToDrive } from '../../core/hold/installation.js';
import { templatesOf } from '../../core/hooks/hooks.js';
import type { ClusterState } from '../../core/kinds/cluster-state.js';
import { readManaged } from '../../core/options/managed.js';
import type { PolicyReading } from '../../core/options/policy-reading.js';
import { askRoles } from '../hooks/members.js';
import type { Runtime } from '../runtime.js';
import { type Caller, withFreshState } from './request-context.js';
import { type ResolvedRequest, propose, resolveRequest } from './rollout.js';

export async function makePlan(runtime: Runtime, input: unknown, caller: Caller): Promise<Plan> {
  const request = parseRequest(input);
  const { target, takeOver } = request;
  return withFreshState(runtime, target, async (cluster, policies) => {
    const plan = await planRequest(runtime, cluster, policies, request, caller);
    const refused = whyAnothersToDrive(target, cluster, runtime.policy.guardName, takeOver);
    return refused ? { ...plan, refused } : plan;
  });
}

/** If the workload's options cannot be used, the plan says so and shows the change without them. */
async function planRequest(
  runtime: Runtime,
  cluster: ClusterState,
  policies: PolicyReading,
  request: SpecRequest,
  caller: Caller,
): Promise<Plan> {
  const asked = await resolveRequest(runtime, cluster, policies, request, caller).catch(asRefusal);
  if (asked instanceof Refusal) {
    if (request.ignoreWorkloadOptions) throw asked;
    const without = { ...request, ignoreWorkloadOptions: true };
    const preview = await planRequest(runtime, cluster, policies, without, caller);
    return { ...preview, refused: asked.message };
  }
  const plan = await planResolved(runtime, cluster, asked, caller);
  return { ...plan, optionsFrom: asked.optionsFrom, warnings: [...asked.notes, ...plan.warnings] };
}

async function planResolved(
  runtime: Runtime,
  cluster: ClusterState,
  asked: ResolvedRequest,
  caller: Caller,
): Promise<Plan> {
  const { spec, resolved } = asked;
  const { target, change } = spec;
  const planFor = async (byWorker: boolean): Promise<Plan> => {
    const proposal = await propose(runtime, cluster, asked, caller, byWorker);
    if (!spec.leader) return planOf(target, cluster, proposal);
    // The pods are asked only now that the request's hooks have been found acceptable.
    const answers = await askRoles(runtime, spec, cluster.pods, templatesOf(target.kind, cluster));
    const answered = { ...cluster, answers };
    return planOf(target, cluster, await propose(runtime, answered, asked, caller, byWorker));
  };
  // A manifest is what Helm or kubectl would apply, after which a worker starts the rollout.
  const mayBeWorkers = (!change || change.manifest) && !spec.ignoreWorkloadOptions;
  const managed = mayBeWorkers && readManaged({ ...cluster, workload: resolved.workload });
  if (!managed) return planFor(false);

  const isUnguarded = managed.holder === 'guard' && !cluster.guard;
  const planningByCommand = planFor(false).catch(asRefusal);
  // `refused` must describe the command's own rollout, since a fleet and --supersede rely on it.
  const [byWorker, byCommand] = await Promise.all([
    change && !isUnguarded ? planFor(true).catch(asRefusal) : planningByCommand,
    planningByCommand,
  ]);
  const preview = byWorker instanceof Refusal ? byCommand : byWorker;
  if (preview instanceof Refusal) throw preview;
  const notGuarded = `It is not guarded yet, so if this is applied now, its own controller replaces the pods. First make it managed with no other change, and run: kubectl wait stay/${rolloutName(target)} -n ${target.namespace} --for=condition=Guarded`;
  return {
    ...preview,
    warnings: [...(isUnguarded ? [notGuarded] : []), ...preview.warnings],
    refused: refusalIn(byCommand),
    watched: { refused: refusalIn(byWorker), source: managed.source },
  };
}

function asRefusal(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  throw error;
}

function refusalIn(outcome: Plan | Refusal): string | undefined {
  return outcome instanceof Refusal ? outcome.message : outcome.refused;
}
