import { setTimeout as sleep } from 'node:timers/promises';
import { latestRun } from '../client/runs.js';
import { readManaged } from '../core/api/managed.js';
import { conditionOf } from '../core/api/rollout-object.js';
import { type Target, lockId } from '../core/api/target.js';
import { listOf } from '../core/api/text.js';
import { guardedCondition } from '../core/guard/condition.js';
import { lateGuardNotes } from '../core/guard/late-guard.js';
import {
  type GuardState,
  type GuardStep,
  type Unguarded,
  isNewlyCreated,
  isSettled,
  nextGuardStep,
} from '../core/guard/next-step.js';
import { guardRules, ownedBy, rulesPatch } from '../core/guard/objects.js';
import { hasOrphans } from '../core/guard/orphans.js';
import { guardOf, guardPath, hasHold, installationOf, isInForce } from '../core/guard/role.js';
import { adapterFor, pathOf } from '../core/kinds/index.js';
import type {
  KubeObject,
  Role,
  RoleBinding,
  RolloutPolicy,
  Workload,
} from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { KEYS } from '../core/stored/keys.js';
import { unless } from '../kube/errors.js';
import {
  createGuardObject,
  deleteGuardObjects,
  readOwned,
  tidyAfterGuard,
  wakeController,
} from '../kube/guard.js';
import type { GuardAdmission } from './guard-admission.js';
import type { GuardWatches } from './guard-watches.js';
import { ORPHAN_AFTER_MS, sleepUnlessAborted } from './reconcile-loops.js';
import { RolloutObjectWriter } from './rollout-object.js';
import type { RolloutWatches } from './rollout-watches.js';
import {
  type ControllerContext,
  startUnlessRunning,
  supersede,
  temporalOf,
  triggerOf,
} from './start-workflow.js';
import { Warnings } from './warnings.js';
import { type Summary, type WorkloadWatches, summarise } from './workloads.js';

export type GuardContext = ControllerContext & {
  workloads: WorkloadWatches;
  guards: GuardWatches;
  admission: GuardAdmission;
  rollouts: RolloutWatches;
};

/** A policy that is being renamed, or an object that is being replaced, is missing for a moment. */
const LEAVE_AFTER_MS = 2000;
/** For a step that has not taken effect yet, as while a run is ending. */
const REPEAT_AFTER_MS = 500;
const LOOK_FOR_ORPHANS_MS = 600_000;
/** Reasons that stay until someone acts, and so get an Event. */
const LASTING: (Unguarded | undefined)[] = [
  'NotInstalled',
  'Ineffective',
  'NameTaken',
  'UnknownStrategy',
];

export function cachedState(context: GuardContext, target: Target, workload: Summary): GuardState {
  const { role, binding } = context.guards.objectsOf(target);
  const installation = context.runtime.policy.guardName;
  const admission = context.admission.now;
  const policyProblem = context.guards.policyProblemOf(workload);
  return { ...workload, kind: target.kind, role, binding, installation, admission, policyProblem };
}

/** One workload's Role, RoleBinding and `Guarded` condition. At rest it makes no request. */
export class GuardReconciler {
  private readonly warnings: Warnings;
  private readonly rolloutObject: RolloutObjectWriter;
  /** Since when it has been gone, or not managed. */
  private leavingSince?: number;
  /** The version of the Role with no rules after which the workload was last tidied. */
  private tidied?: string;

  constructor(
    private readonly context: GuardContext,
    private readonly target: Target,
  ) {
    const { kube, policy } = context.runtime;
    this.warnings = new Warnings(context, target);
    this.rolloutObject = new RolloutObjectWriter(kube, target, policy.guardName);
  }

  async reconcile(changed: AbortSignal): Promise<boolean> {
    const { context, target } = this;
    const { guards } = context;
    const summary = context.workloads.get(target);
    if (!guards.isLive) return false;
    if (guards.forbidden.length > 0) return this.warnOfRights(summary);
    if (summary?.metadata.deletionTimestamp) return false;
    if (summary && readManaged(summary)) this.leavingSince = undefined;
    else {
      this.leavingSince ??= Date.now();
      const left = this.leavingSince + (summary ? LEAVE_AFTER_MS : ORPHAN_AFTER_MS) - Date.now();
      if (left > 0) return sleepUnlessAborted(left, changed).then(() => true);
    }
    if (!summary) return this.removeOrphans(changed);

    // The watches only tell whether to look. Every write is decided on what has just been read.
    let state: GuardState | undefined = cachedState(context, target, summary);
    let step = nextGuardStep(state);
    for (let last; step.kind !== 'none' || this.needsTidying(state); last = step.kind) {
      state = await this.read();
      if (!state) return false;
      step = nextGuardStep(state);
      if (this.needsTidying(state)) await this.tidy(state, step);
      if (step.kind === 'none') break;
      await this.apply(state, step);
      if (step.kind === last) await sleep(REPEAT_AFTER_MS);
      if (changed.aborted) return true;
    }
    await this.report(state, step.reason);
    return false;
  }

  private async read(): Promise<GuardState | undefined> {
    const { target, context } = this;
    const { kube, policy } = context.runtime;
    const [workload, role, binding, policies] = await Promise.all([
      kube.find<Workload>(pathOf(target)),
      kube.find<Role>(guardPath(target)),
      kube.find<RoleBinding>(guardPath(target, 'rolebindings')),
      context.guards.policiesCount
        ? unless([404], kube.list<RolloutPolicy>(path('rolloutpolicies', target.namespace)))
        : [],
    ]);
    if (!workload || workload.metadata.deletionTimestamp) return undefined;
    const attached = summarise({
      workload,
      guard: guardOf(workload, role),
      policies,
      policyQueues: policy.policyQueues,
    });
    return { ...cachedState(context, target, attached), role, binding };
  }

  private async apply(state: GuardState, step: GuardStep): Promise<void> {
    const { target } = this;
    const { kube } = this.context.runtime;
    const { workload, role, binding, installation } = state;
    const labels = { [KEYS.guard]: installation };
    switch (step.kind) {
      case 'none':
        return;
      case 'createRole':
        return createGuardObject(kube, 'roles', target, workload, { labels });
      case 'createRoleInForce': {
        const rules = guardRules(target, installation);
        return createGuardObject(kube, 'roles', target, workload, { labels, rules });
      }
      case 'createBinding':
        return createGuardObject(kube, 'rolebindings', target, workload, { labels });
      case 'enforce':
        await this.setRules(role, guardRules(target, installation), 'The guard is in force');
        return isNewlyCreated(state) ? this.warnOfSkippedSteps() : undefined;
      case 'lift':
        return this.setRules(role, [], `The guard is lifted (${step.reason})`);
      case 'release':
        return this.release(role);
      case 'remove':
        return deleteGuardObjects(kube, target, { role, binding });
      case 'adopt':
        for (const resource of ['roles', 'rolebindings'] as const) {
          const metadata = { ownerReferences: ownedBy(target, workload) };
          await unless([404], kube.patch(guardPath(target, resource), { metadata }));
        }
    }
  }

  private async warnOfSkippedSteps(): Promise<void> {
    const { target } = this;
    const state = await this.read();
    if (!state || !readManaged(state)?.options?.steps.length) return;
    const { workload } = state;
    const cluster = await readOwned(this.context.runtime.kube, target, state);
    const [note] = lateGuardNotes(target.kind, cluster);
    if (note) await this.warnings.warn(workload, 'NotGuarded', note);
  }

  private async setRules(
    role: Role | undefined,
    rules: Role['rules'],
    message: string,
  ): Promise<void> {
    const { runtime, log } = this.context;
    const writing =
      role && runtime.kube.patch(guardPath(this.target), rulesPatch(role, rules), { as: 'json' });
    if (writing && (await unless([404, 409], writing))) log.info({ target: this.target }, message);
  }

  /** One step: ends the run that holds it, starts `release`, or lifts the guard if that has failed. */
  private async release(role: Role | undefined): Promise<void> {
    const { target, context } = this;
    const temporal = temporalOf(context);
    const latest = await latestRun(temporal, lockId(context.taskQueue, target));
    const trigger = role?.metadata.uid;
    if (latest?.state === 'Running') {
      if (latest.type === 'rollout') await supersede(temporal, latest);
    } else if (latest?.type === 'release' && triggerOf(latest) === trigger) {
      await this.setRules(role, [], 'The guard is lifted');
    } else {
      const request = { target, force: true };
      await startUnlessRunning(temporal, 'release', request, { trigger });
    }
  }

  private needsTidying({ role, installation }: GuardState): boolean {
    if (!role || installationOf(role) !== installation) return false;
    return role.metadata.resourceVersion !== this.tidied && !isInForce(role);
  }

  /** Lets the controller go on from where a run stopped, and ends the run that lost its guard. */
  private async tidy(state: GuardState, step: GuardStep): Promise<void> {
    const { workload, role } = state;
    const { target, context } = this;
    const { kube } = context.runtime;
    const isAboutToBeGuarded = isNewlyCreated(state) && step.kind !== 'remove';
    // A hold in its own annotation belongs to a run that marks ReplicaSets for itself.
    if (!hasHold(workload) && !isAboutToBeGuarded) {
      await tidyAfterGuard(kube, target, workload, {
        removeMarks: step.kind === 'remove' && !readManaged(state),
      });
      if (!isSettled(target.kind, workload)) {
        await wakeController(kube, target, await readOwned(kube, target, state));
      }
    }
    // This comes last, so that the controller does not wait for a Temporal that is down.
    const temporal = temporalOf(context);
    const latest = await latestRun(temporal, lockId(context.taskQueue, target));
    // Another worker may have put the guard back, and then that run is a new one.
    if (isInForce(await kube.find<Role>(guardPath(target)))) return;
    if (latest?.state === 'Running' && latest.memo.heldBy === 'guard') {
      await supersede(temporal, latest);
    }
    this.tidied = role?.metadata.resourceVersion;
  }

  private async report(state: GuardState, reason: Unguarded | undefined): Promise<void> {
    const { rollouts } = this.context;
    const rollout = rollouts.get(this.target);
    const condition = guardedCondition(this.target, state, reason);
    const cannotTest = state.admission.kind === 'unproven' && state.admission.why !== undefined;
    const skipsSteps =
      reason === 'RollingUpdate' && adapterFor(state.kind).hasOutdatedPods(state.workload);
    if (LASTING.includes(reason) || skipsSteps || (reason === 'Unproven' && cannotTest)) {
      await this.warnings.warn(state.workload, 'NotGuarded', condition.message);
    }
    // An object without the condition shows only a command's run, and stays.
    const isOwn =
      rollout && conditionOf(rollout, 'Guarded') && installationOf(rollout) === state.installation;
    if (reason === 'NotManaged' && isOwn) await this.removeMarksOfOnDelete();
    if (reason === 'NotManaged' || (reason === 'NotInstalled' && !isInForce(state.role))) {
      if (isOwn) await this.rolloutObject.delete(rollout);
    } else if (rollouts.isUsable) {
      await this.rolloutObject.writeGuarded(rollout, state.workload, condition);
    }
  }

  /** Such a workload has no Role. A run that is under way goes on, and needs its marks. */
  private async removeMarksOfOnDelete(): Promise<void> {
    const { target, context } = this;
    const { kube } = context.runtime;
    const latest = await latestRun(temporalOf(context), lockId(context.taskQueue, target));
    const workload = await kube.find<Workload>(pathOf(target));
    const { annotations = {} } = workload?.metadata ?? {};
    if (!workload || !annotations[KEYS.handled] || annotations[KEYS.hold]) return;
    if (latest?.state === 'Running') return;
    await tidyAfterGuard(kube, target, workload, { removeMarks: true });
    await kube.patch(pathOf(target), { metadata: { annotations: { [KEYS.handled]: null } } });
  }

  /**
   * Kubernetes deletes them with their workload, unless that was deleted with `--cascade=orphan`.
   * They then stay for as long as its pods do, so that a new workload of the name is born guarded.
   */
  private async removeOrphans(changed: AbortSignal): Promise<boolean> {
    const { target } = this;
    const { kube, policy } = this.context.runtime;
    const { role, binding } = this.context.guards.objectsOf(target);
    const objects = [role, binding].filter((each) => each !== undefined);
    const isOwn = objects.every((each) => installationOf(each) === policy.guardName);
    if (objects.length === 0 || !isOwn || (await kube.find(pathOf(target)))) return false;
    const { podOwner, revisionResource } = adapterFor(target.kind);
    const owned = path(podOwner ? revisionResource : 'pods', target.namespace);
    if (isInForce(role) && hasOrphans(target, await kube.list<KubeObject>(owned))) {
      this.context.log.info({ target }, 'The workload is gone, and its guard stays with its pods');
      return sleepUnlessAborted(LOOK_FOR_ORPHANS_MS, changed).then(() => true);
    }
    await deleteGuardObjects(kube, target, { role, binding });
    return false;
  }

  private async warnOfRights(workload: Summary | undefined): Promise<false> {
    if (!workload || readManaged(workload)?.holder !== 'guard') return false;
    const resources = listOf(this.context.guards.forbidden, 6);
    return this.warnings.warn(
      workload,
      'NotGuarded',
      `The worker cannot guard it, because it may not watch ${resources}.`,
    );
  }
}
