import { type Target, nameOf } from '../../core/api/target.js';
import { hasOrphans } from '../../core/guard/orphans.js';
import { installationOf, isInForce } from '../../core/guard/role.js';
import { adapterFor, pathOf } from '../../core/kinds/index.js';
import type { KubeObject } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { deleteGuardObjects } from '../../kube/guard.js';
import { unmarkMembers } from '../../kube/members.js';
import { deleteRolloutObject } from '../../kube/rollout-object.js';
import type { ClusterContext } from '../context.js';
import type { RequeueAfter } from '../work-queue.js';
import type { Caches } from './caches.js';
import type { Settings } from './settings.js';

const LOOK_FOR_PODS_MS = 600_000;

/**
 * Kubernetes deletes a guard and a Rollout object with their workload, unless that was deleted with
 * `--cascade=orphan`. This removes them then.
 */
export class Orphans {
  private readonly dueAt = new Map<string, number>();

  constructor(
    private readonly context: ClusterContext,
    private readonly settings: Settings,
    private readonly caches: Caches,
  ) {}

  forget(target: Target): void {
    this.dueAt.delete(nameOf(target));
  }

  async reconcile(target: Target): Promise<RequeueAfter> {
    const { kube, policy } = this.context.runtime;
    const isOwn = (each: KubeObject): boolean => installationOf(each) === policy.guardName;
    const { role, binding, members = {}, object } = this.caches.ownedBy(target);
    const guard = [role, binding].filter((each) => each !== undefined);
    const hasGuard = this.settings.startsRuns && guard.length > 0 && guard.every(isOwn);
    const hasObject = object !== undefined && isOwn(object);
    const marking = Object.values(members).filter((each) => each !== undefined);
    const isMarked = this.settings.startsRuns && marking.length > 0 && marking.every(isOwn);
    if (!hasGuard && !hasObject && !isMarked) return void this.forget(target);

    const dueAt = this.dueAt.get(nameOf(target)) ?? Date.now() + this.settings.orphanAfterMs;
    this.dueAt.set(nameOf(target), dueAt);
    if (dueAt > Date.now()) return dueAt - Date.now();
    if (await kube.find(pathOf(target))) return void this.forget(target);
    if (hasObject) await deleteRolloutObject(kube, object);
    if (isMarked) await unmarkMembers(kube, target, members);
    if (!hasGuard) return undefined;
    // The guard stays for as long as the pods do, so that a new workload of the name is born guarded.
    if (isInForce(role) && (await this.hasPodsLeft(target))) {
      this.context.log.info({ target }, 'The workload is gone, and its guard stays with its pods');
      this.dueAt.set(nameOf(target), Date.now() + LOOK_FOR_PODS_MS);
      return LOOK_FOR_PODS_MS;
    }
    await deleteGuardObjects(kube, target, { role, binding });
    return undefined;
  }

  private async hasPodsLeft(target: Target): Promise<boolean> {
    const { podOwner, revisionResource } = adapterFor(target.kind);
    const at = path(podOwner ? revisionResource : 'pods', target.namespace);
    return hasOrphans(target, await this.context.runtime.kube.listShared<KubeObject>(at));
  }
}
