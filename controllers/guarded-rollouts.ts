import { type Run, isAccepted, latestRun } from '../client/runs.js';
import type { Temporal } from '../client/temporal.js';
import { fingerprint } from '../core/api/fingerprint.js';
import { optionsToRollOut, readManaged, withoutWaits } from '../core/api/managed.js';
import { type Options, specFingerprint } from '../core/api/spec.js';
import { type Target, lockId } from '../core/api/target.js';
import { isSettled, stopsController } from '../core/guard/next-step.js';
import { ownGuardOf } from '../core/guard/role.js';
import { repairOf } from '../core/hold/repair.js';
import { guardAdapterFor } from '../core/holders/index.js';
import { fieldsOf } from '../core/kinds/index.js';
import { templateKey } from '../core/objects/template.js';
import {
  type Hold,
  holdTextOf,
  isInherited,
  readHold,
  rejectsTemplate,
  storedHold,
} from '../core/stored/hold.js';
import { KEYS } from '../core/stored/keys.js';
import { readOwned } from '../kube/guard.js';
import type { GuardAdmission } from './guard-admission.js';
import type { GuardWatches } from './guard-watches.js';
import { findLostRun, pauseAfter } from './lost-runs.js';
import { hasNewerTemplate, specVersionOf } from './on-delete-rollouts.js';
import { reconcileWorkloads, sleepUnlessAborted } from './reconcile-loops.js';
import { type Attempt, delayBeforeStart } from './start-delay.js';
import {
  type ControllerContext,
  lastRollout,
  startUnlessRunning,
  supersede,
  temporalOf,
  triggerOf,
  untilClosed,
} from './start-workflow.js';
import { Warnings } from './warnings.js';
import type { Summary, WorkloadWatches } from './workloads.js';

type Context = ControllerContext & {
  workloads: WorkloadWatches;
  guards: GuardWatches;
  admission: GuardAdmission;
};

const POLL_MS = 500;
const LOOK_AGAIN_MS = 60_000;
const RESTARTED = 'Temporal has lost a run: rollout started again';

/** Starts a rollout whenever the template of a guarded workload changes. */
export function rollOutGuarded(context: Context): { stop(): void } {
  const fingerprintOf = (target: Target, workload: Summary | undefined): string | undefined => {
    const guard = workload && ownGuardOf(workload, context.runtime.policy.guardName);
    if (!guard) return undefined;
    // A run would fight the controller, or go on without the steps of a policy.
    if (!stopsController(target.kind, context.admission.now)) return undefined;
    if (context.guards.policyProblemOf(workload)) return undefined;
    const { resourceVersion } = guard.metadata;
    return fingerprint([
      specVersionOf(workload),
      resourceVersion,
      mayBeBehind(target, workload),
      isSettled(target.kind, workload),
      workload.status?.observedGeneration,
      context.workloads
        .revisionsOf(target)
        ?.map(({ metadata }) => `${metadata.uid} ${metadata.generation}`)
        .sort(),
    ]);
  };
  return reconcileWorkloads(
    context,
    fingerprintOf,
    (target) => new GuardedRollouts(context, target),
  );
}

/** False only if its status and its guard show that there is nothing to roll out. */
function mayBeBehind({ kind }: Target, workload: Summary): boolean {
  const { statusHidesOldPods = false } = guardAdapterFor(kind);
  return statusHidesOldPods || holdTextOf(workload) !== undefined || !isSettled(kind, workload);
}

/** Starts one workload's rollouts. What has been tried is in Temporal and on the guard's Role. */
class GuardedRollouts {
  private readonly temporal: Temporal;
  private readonly id: string;
  private readonly warnings: Warnings;
  private isFollowing = false;
  /** A run after which the workload has had another template, so that it counts as tried no more. */
  private outdatedRunId?: string;
  private attempts = { subject: '', count: 0 };

  constructor(
    private readonly context: Context,
    private readonly target: Target,
  ) {
    this.temporal = temporalOf(context);
    this.id = lockId(context.taskQueue, target);
    this.warnings = new Warnings(context, target);
  }

  async reconcile(changed: AbortSignal): Promise<boolean> {
    const { target } = this;
    const { kube } = this.context.runtime;
    const summary = this.context.workloads.get(target);
    if (!summary) return false;
    const { problem } = readManaged(summary) ?? {};
    if (problem) await this.warnings.warn(summary, 'InvalidAnnotation', problem);
    if (!mayBeBehind(target, summary) && !this.isFollowing) return false;

    // The run is read first, so that the workload shows everything that this run has written.
    const latest = await latestRun(this.temporal, this.id);
    const workload = await this.context.workloads.read(target);
    this.isFollowing = latest?.state === 'Running';
    if (!workload || !workload.guard || workload.metadata.deletionTimestamp) return false;
    const managed = readManaged(workload);
    if (latest?.state === 'Running') return this.follow(latest, workload, changed);
    if (managed?.holder !== 'guard' || !managed.options) return false;

    const { value: hold, damage } = readHold(workload);
    if (damage) {
      const message = `The annotation ${KEYS.hold} of its guard's Role is damaged (${damage}). Remove it with stayput release.`;
      return this.warnings.warn(workload, 'RolloutRefused', message);
    }
    const template = templateKey(workload.spec.template);
    const options = optionsToRollOut(managed.options, hold, template);
    if (hold?.template === template && rejectsTemplate(hold)) {
      return this.contain(workload, withoutWaits(options), hold, latest, changed);
    }
    const last = latest && (await lastRollout(this.temporal, this.id, workload));
    if (last?.state === 'Running') return true;
    if (last && last.memo.template !== template) this.outdatedRunId = last.runId;
    if (fieldsOf(workload).paused) return false;
    if (!hold) {
      const adapter = guardAdapterFor(target.kind);
      const cluster = await readOwned(kube, target, workload);
      // What healing puts right is no reason for a rollout, and it wakes this loop when it is done.
      if (!adapter.isBehind(cluster) || adapter.nextHealing?.(cluster)) return false;
    }

    const attempt: Attempt = {
      template,
      request: specFingerprint({
        ...optionsToRollOut(managed.options, undefined, template),
        target,
      }),
      trigger: specVersionOf(workload),
    };
    const lost = latest ? undefined : await findLostRun(this.context.runtime, target, workload);
    if (lost) return this.start(options, attempt, latest, RESTARTED, pauseAfter(lost));
    const isOutdated = last !== undefined && last.runId === this.outdatedRunId;
    const tries = this.triesOf(`${attempt.template} ${attempt.request}`);
    const isRestored = !last && hold !== undefined && isInherited(hold, workload);
    const delay = isOutdated || isRestored ? 0 : delayBeforeStart(attempt, hold, last, tries);
    if (last && delay !== 0 && last.memo.status?.phase === 'Refused') {
      await this.warnings.warn(workload, 'RolloutRefused', last.memo.status.message);
    }
    if (delay === undefined) return false;
    const dueIn = delay > 0 ? Date.parse(last?.closedAt ?? '') + delay - Date.now() : 0;
    if (dueIn > 0) return sleepUnlessAborted(dueIn, changed).then(() => true);
    return this.start(options, attempt, latest, 'The template changed: rollout started');
  }

  /** A command writes its template before its hold, so its run is superseded only once it stalls. */
  private async follow(run: Run, workload: Summary, changed: AbortSignal): Promise<boolean> {
    const hasBegun = triggerOf(run) !== undefined || storedHold(workload) !== undefined;
    const isOutdated = run.type === 'rollout' && hasBegun && hasNewerTemplate(run, workload);
    const mayBeEnded = triggerOf(run) ? isAccepted(run) : run.memo.status?.phase === 'Stalled';
    if (isOutdated && !mayBeEnded) return sleepUnlessAborted(POLL_MS, changed).then(() => true);
    if (isOutdated && this.outdatedRunId !== run.runId) {
      await supersede(this.temporal, run);
      this.outdatedRunId = run.runId;
      this.context.log.info({ workflowId: this.id }, 'The template changed again: superseding');
    }
    await untilClosed(this.temporal, run, changed);
    return true;
  }

  /** Watches the pods for as long as the workload has a template that was rolled back. */
  private contain(
    workload: Summary,
    options: Options,
    hold: Hold,
    latest: Run | undefined,
    changed: AbortSignal,
  ): Promise<boolean> {
    const { target } = this;
    const versions = {
      workload: workload.metadata.resourceVersion,
      guard: workload.guard?.metadata.resourceVersion,
    };
    return this.context.runtime.informers.use(target, async (informer) => {
      await informer.catchUp(versions);
      while (!changed.aborted) {
        const cluster = informer.live ? informer.cluster() : undefined;
        const next = informer.changed(LOOK_AGAIN_MS, changed);
        const isSame =
          cluster &&
          storedHold(cluster)?.rollout === hold.rollout &&
          templateKey(cluster.workload.spec.template) === hold.template;
        const repair =
          isSame && repairOf(cluster, { target, options, rollout: hold.rollout }, hold);
        if (repair && repair.refusal) {
          await this.warnings.warn(
            workload,
            'RolledBackTemplateRuns',
            `${repair.cause}: ${repair.refusal}`,
          );
        } else if (repair) {
          const trigger = fingerprint(repair.subject);
          const tries = this.triesOf(trigger);
          // A run that ended without doing it, as when someone terminated it, is not repeated at once.
          const wait =
            triggerOf(latest) === trigger ? Math.min(1000 * 2 ** tries, LOOK_AGAIN_MS * 60) : 0;
          const dueIn = Date.parse(latest?.closedAt ?? '') + wait - Date.now();
          if (wait > 0 && dueIn > 0) return sleepUnlessAborted(dueIn, changed).then(() => true);
          const attempt = { template: hold.template, trigger, repair: repair.cause };
          return this.start(options, attempt, latest, `${repair.cause}: repair started`);
        }
        await next;
      }
      return true;
    });
  }

  private triesOf(subject: string): number {
    if (this.attempts.subject !== subject) this.attempts = { subject, count: 0 };
    return this.attempts.count;
  }

  private async start(
    options: Options,
    attempt: Attempt & { repair?: string },
    latest: Run | undefined,
    message: string,
    pausedBecause?: string,
  ): Promise<boolean> {
    // Another worker may have started and finished a run since this reconcile began.
    if ((await latestRun(this.temporal, this.id))?.runId !== latest?.runId) return true;
    const memo = { ...attempt, reason: options.reason, heldBy: 'guard' };
    const request = { ...options, target: this.target };
    if (await startUnlessRunning(this.temporal, 'rollout', request, memo, pausedBecause)) {
      this.context.log.info({ workflowId: this.id }, message);
    }
    this.attempts.count++;
    this.isFollowing = true;
    return true;
  }
}
