import { LIMITS } from '../../core/api/limits.js';
import type { Progress } from '../../core/api/progress.js';
import { Refusal } from '../../core/api/refusal.js';
import type { Options } from '../../core/api/spec.js';
import { type Target, nameOf } from '../../core/api/target.js';
import { guardOf, isTemporary } from '../../core/guard/role.js';
import { whyAnothersToDrive } from '../../core/hold/installation.js';
import type { ClusterState } from '../../core/kinds/cluster-state.js';
import { fieldsOf } from '../../core/kinds/index.js';
import type { Template } from '../../core/objects/objects.js';
import { type PolicyReading, countedPolicies } from '../../core/options/policy-reading.js';
import { startAt } from '../../core/planner/initial-state.js';
import type { WorkerStart } from '../../core/progress/run-start.js';
import { type Hold, type HoldStart, isLastingGuard } from '../../core/stored/hold.js';
import { findGuardRole } from '../../kube/attachments.js';
import { hasCode } from '../../kube/errors.js';
import { readRights, requireRights } from '../../kube/rights.js';
import { NoSuchWorkload } from '../../kube/workloads.js';
import { refuseBadChecks } from '../checks/preflight.js';
import type { RequestOrigin } from '../consent.js';
import { refuseBadHooks } from '../hooks/preflight.js';
import { refuseStayputQueues } from '../hooks/task-queues.js';
import { policiesOf } from '../run-options.js';
import type { Runtime } from '../runtime.js';

/**
 * Runs `work` on the workload as it is now, not as a watch from an earlier activity last saw it.
 */
export async function withFreshState<T>(
  runtime: Runtime,
  target: Target,
  work: (cluster: ClusterState, policies: PolicyReading) => Promise<T>,
): Promise<T> {
  try {
    return await runtime.informers.use(target, async (informer) => {
      const [role, reading] = await Promise.all([
        findGuardRole(runtime.kube, target),
        policiesOf(runtime, target.namespace),
        informer.refresh(),
      ]);
      const watched = informer.cluster();
      if (!watched) throw new NoSuchWorkload(target);
      const { policyQueues } = runtime.policy;
      const policies = countedPolicies(reading);
      const guard = guardOf(watched.workload, role);
      const cluster = { ...watched, guard, policies, policyQueues };
      const replicas = Number(fieldsOf(cluster.workload).replicas ?? 0);
      if (Math.max(cluster.pods.length, replicas) > LIMITS.pods) {
        throw new Refusal(
          `${nameOf(target)} has more than ${LIMITS.pods} pods, the most that Stayput takes on.`,
        );
      }
      return work(cluster, reading);
    });
  } catch (error) {
    if (!hasCode(error, 403)) throw error;
    await requireRights(runtime.kube, readRights(target));
    throw new Refusal(error.message);
  }
}

export async function newStart(
  { kube }: Pick<Runtime, 'kube'>,
  { pods }: ClusterState,
  id: string,
): Promise<HoldStart> {
  return startAt(await kube.serverTime(), pods, id);
}

/** The workflow that prepares a request. It may prepare the same request more than once. */
export interface Caller extends RequestOrigin {
  /** The workflow's first run ID. */
  rollout: string;
  byWorker?: WorkerStart;
  /** Only in a run's first call: the ID that the run has, unless it was reset. */
  originalRun?: string;
  progress?: Progress;
  /** The run was reset after it had held the workload. */
  resumes?: boolean;
  /** The run applies its change again, since someone else has changed the workload. */
  holdsAgain?: boolean;
  /** The hold that this run wrote before, in case someone has removed or damaged its annotation. */
  lastHold?: Hold;
  /** The workload's options have changed, so the run does not keep its own. */
  rereadsOptions?: boolean;
  /** The options that this run has had so far. */
  options?: Options;
}

export function refuseLiftedGuard({ guard }: ClusterState, caller: Caller): void {
  const needsGuard = caller.byWorker?.holder === 'guard' || isLastingGuard(caller.lastHold?.holder);
  if (guard || !needsGuard) return;
  throw new Refusal('Its guard has been lifted, so its own controller updates it.');
}

export function refuseAnothers(
  { policy }: Runtime,
  cluster: ClusterState,
  target: Target,
  takeOver?: boolean,
): void {
  const why = whyAnothersToDrive(target, cluster, policy.guardName, takeOver);
  if (why) throw new Refusal(why);
}

export function refuseOwned(
  { workload, guard }: ClusterState,
  target: Target,
  allowOwned: boolean,
): void {
  const owner = workload.metadata.ownerReferences?.find(({ controller }) => controller);
  if (!owner || allowOwned || (guard && !isTemporary(guard))) return;
  throw new Refusal(
    `${nameOf(target)} is controlled by ${owner.kind} ${owner.name}, which may undo the change or rely on ` +
      'seeing its pods deleted. Change it there, or set allowOwned.',
  );
}

export async function refuseBadHooksAndChecks(
  runtime: Runtime,
  options: Options,
  target: Target,
  template: Template,
): Promise<void> {
  refuseBadHooks(runtime, options, target, template);
  await refuseStayputQueues(options);
  await refuseBadChecks(runtime, options.checks);
}
