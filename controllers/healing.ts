import { setTimeout as sleep } from 'node:timers/promises';
import { fingerprint } from '../core/api/fingerprint.js';
import type { Target } from '../core/api/target.js';
import { stopsController } from '../core/guard/next-step.js';
import { guardOf, guardPath, ownGuardOf } from '../core/guard/role.js';
import { guardAdapterFor } from '../core/holders/index.js';
import { fieldsOf, pathOf } from '../core/kinds/index.js';
import type { Role, Workload } from '../core/objects/objects.js';
import type { ClusterState } from '../core/planner/cluster-state.js';
import { describeWorkloadWrite } from '../core/reasons/workload-write.js';
import { readOwned } from '../kube/guard.js';
import { sendRequest } from '../kube/send-request.js';
import type { GuardAdmission } from './guard-admission.js';
import { reconcileWorkloads, sleepUnlessAborted } from './reconcile-loops.js';
import type { ClusterContext } from './start-workflow.js';
import type { Summary, WorkloadWatches } from './workloads.js';

type Context = ClusterContext & { workloads: WorkloadWatches; admission: GuardAdmission };

/** The controller, or an open run, mostly makes the write itself within this time. */
const HEAD_START_MS = 1000;
/** No watch tells that a pod has gone, which the strategy Recreate waits for. */
const SLOWEST_POLL_MS = 15_000;

/** Keeps each guarded Deployment at its replicas. It never calls Temporal. */
export function healGuarded(context: Context): { stop(): void } {
  const fingerprintOf = (target: Target, workload: Summary | undefined): string | undefined => {
    const guard = workload && ownGuardOf(workload, context.runtime.policy.guardName);
    const revisions = context.workloads.revisionsOf(target);
    if (!guard || !revisions || !stopsController(target.kind, context.admission.now)) {
      return undefined;
    }
    return fingerprint([
      [fieldsOf(workload).replicas, guard.metadata.resourceVersion],
      revisions.map(({ metadata }) => `${metadata.uid} ${metadata.generation}`).sort(),
      guardAdapterFor(target.kind).mayNeedHealing?.({ ...workload, revisions }),
    ]);
  };
  return reconcileWorkloads(context, fingerprintOf, (target) => new Healer(context, target));
}

class Healer {
  private polls = 0;
  private revisionUids: string[] = [];
  /** A deleted ReplicaSet may have left its pods behind, which the sizes of the others do not show. */
  private hasLostRevision = false;

  constructor(
    private readonly context: Context,
    private readonly target: Target,
  ) {}

  async reconcile(changed: AbortSignal): Promise<boolean> {
    if (!this.hasToLook()) return false;
    await sleep(HEAD_START_MS);
    if (!this.hasToLook()) return false;
    this.hasLostRevision = false;
    const { target, context } = this;
    for (;;) {
      const cluster = await this.read();
      const request = cluster && guardAdapterFor(target.kind).nextHealing?.(cluster);
      if (!request || !(await sendRequest(context.runtime.kube, request))) break;
      context.log.info({ target }, describeWorkloadWrite(request.write));
    }
    await sleepUnlessAborted(Math.min(100 * 2 ** this.polls++, SLOWEST_POLL_MS), changed);
    return true;
  }

  private hasToLook(): boolean {
    const { target } = this;
    const { workloads } = this.context;
    const workload = workloads.get(target);
    const revisions = workloads.revisionsOf(target);
    if (!workload || !revisions) return false;
    const uids = revisions.map(({ metadata }) => metadata.uid);
    this.hasLostRevision ||= this.revisionUids.some((uid) => !uids.includes(uid));
    this.revisionUids = revisions.flatMap(({ metadata, spec }) =>
      spec.replicas ? [metadata.uid] : [],
    );
    const isOff = guardAdapterFor(target.kind).mayNeedHealing?.({ ...workload, revisions });
    if (!isOff) this.polls = 0;
    return isOff === true || this.hasLostRevision;
  }

  /** The Role is read last, so that its step is never older than the ReplicaSets' sizes. */
  private async read(): Promise<ClusterState | undefined> {
    const { target } = this;
    const { kube } = this.context.runtime;
    const found = await kube.find<Workload>(pathOf(target));
    if (!found) return undefined;
    const cluster = await readOwned(kube, target, { workload: found });
    const [latest, guard] = await Promise.all([
      kube.find<Workload>(pathOf(target)),
      kube.find<Role>(guardPath(target)),
    ]);
    // A Deployment that is being deleted loses its ReplicaSets first, and must not get them back.
    if (latest?.metadata.uid !== found.metadata.uid || latest.metadata.deletionTimestamp) {
      return undefined;
    }
    return guardOf(latest, guard) && { ...cluster, workload: latest, guard };
  }
}
