import { readReport } from '../client/report.js';
import { type Run, isAccepted, latestRun } from '../client/runs.js';
import type { Temporal } from '../client/temporal.js';
import { fingerprint } from '../core/api/fingerprint.js';
import { optionsToRollOut, policiesSelecting, readManaged } from '../core/api/managed.js';
import { type Spec, specFingerprint } from '../core/api/spec.js';
import { type Kind, type Target, lockId } from '../core/api/target.js';
import { adapterFor, pathOf } from '../core/kinds/index.js';
import { conditionalPatch } from '../core/kinds/object-edit.js';
import { hasObserved } from '../core/kinds/revisions.js';
import { templateKey } from '../core/objects/template.js';
import { handledOf, storedHold } from '../core/stored/hold.js';
import { KEYS } from '../core/stored/keys.js';
import { unless } from '../kube/errors.js';
import { findLostRun, pauseAfter } from './lost-runs.js';
import { reconcileWorkloads, sleepUnlessAborted } from './reconcile-loops.js';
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

const POLL_MS = 250;
/** The delay before retrying a run that failed because of an outage, not of its template. */
const RETRY_MS = 60_000;

type Context = ControllerContext & { workloads: WorkloadWatches };

/** Starts a rollout whenever the template of a managed workload with OnDelete changes. */
export function watchTemplates(context: Context): { stop(): void } {
  return reconcileWorkloads(
    context,
    relevantFingerprint,
    (target) => new TemplateWatcher(context, target),
  );
}

function relevantFingerprint(_target: Target, workload: Summary | undefined): string | undefined {
  if (!workload || readManaged(workload)?.holder !== 'OnDelete') return undefined;
  const { annotations = {} } = workload.metadata;
  const progress = [annotations[KEYS.handled], KEYS.hold in annotations, !workload.guard];
  return fingerprint([specVersionOf(workload), hasObserved(workload), progress]);
}

/** Changes whenever its owner changes the workload's spec or its options. */
export function specVersionOf(workload: Summary): string {
  const { uid, generation, annotations } = workload.metadata;
  const policies = policiesSelecting(workload, workload.policies ?? []);
  const versions = policies.map(({ metadata }) => `${metadata.uid} ${metadata.generation}`).sort();
  return fingerprint([uid, generation, annotations?.[KEYS.watch], ...versions]);
}

/**
 * Starts one workload's rollouts. It survives a restart of the worker, because what has been tried
 * is recorded in Temporal and on the workload.
 */
class TemplateWatcher {
  private readonly temporal: Temporal;
  private readonly id: string;
  private readonly warnings: Warnings;
  private supersededRunId?: string;

  constructor(
    private readonly context: Context,
    private readonly target: Target,
  ) {
    this.temporal = temporalOf(context);
    this.id = lockId(context.taskQueue, target);
    this.warnings = new Warnings(context, target);
  }

  async reconcile(changed: AbortSignal): Promise<boolean> {
    // The run is read first, so that the workload shows everything that this run has written.
    const latest = await latestRun(this.temporal, this.id);
    const workload = await this.context.workloads.read(this.target);
    const managed = workload && readManaged(workload);
    if (
      !workload ||
      managed?.holder !== 'OnDelete' ||
      workload.guard ||
      workload.metadata.deletionTimestamp
    ) {
      return false;
    }
    if (!managed.options) {
      return this.warnings.warn(workload, 'InvalidAnnotation', managed.problem ?? '');
    }
    if (latest?.state === 'Running') return this.follow(latest, workload, changed);
    if (await this.clearRejection(workload)) return true;
    if (!hasObserved(workload) || !needsRollout(this.target.kind, workload)) return false;

    const options = { ...managed.options };
    delete options.group;
    const spec = { ...options, target: this.target };
    const last = latest && (await lastRollout(this.temporal, this.id, workload));
    if (last?.state === 'Running') return true;
    if (last && (await this.failedInOutage(last))) {
      await sleepUnlessAborted(Date.parse(last.closedAt ?? '') + RETRY_MS - Date.now(), changed);
      return changed.aborted || this.start(workload, spec, last);
    }
    const lost = latest
      ? undefined
      : await findLostRun(this.context.runtime, this.target, workload);
    if (lost || !wasTried(workload, spec, last)) {
      return this.start(workload, spec, last, pauseAfter(lost));
    }
    const { phase, message = '' } = last?.memo.status ?? {};
    const refused = phase === 'Refused' && triggerOf(last) === specVersionOf(workload);
    return refused && this.warnings.warn(workload, 'RolloutRefused', message);
  }

  private async follow(run: Run, workload: Summary, changed: AbortSignal): Promise<boolean> {
    if (run.type === 'rollout' && hasNewerTemplate(run, workload)) {
      // A run that has not been accepted yet may still read the new template.
      if (!isAccepted(run)) return sleepUnlessAborted(POLL_MS, changed).then(() => true);
      await this.supersede(run);
    }
    await untilClosed(this.temporal, run, changed);
    return true;
  }

  private async supersede({ id, runId }: Run): Promise<void> {
    if (this.supersededRunId === runId) return;
    await supersede(this.temporal, { id, runId });
    this.supersededRunId = runId;
    this.context.log.info({ workflowId: id }, 'The template changed again: superseding');
  }

  /** A rejected template gets another chance once the workload has had a different one. */
  private async clearRejection(workload: Summary): Promise<boolean> {
    const handled = handledOf(workload);
    if (!handled?.rejected || handled.template === templateKey(workload.spec.template)) {
      return false;
    }
    const patch = conditionalPatch(workload, { annotations: { [KEYS.handled]: null } });
    await unless(
      [404, 409],
      this.context.runtime.kube.patch(pathOf(this.target), patch, { as: 'json' }),
    );
    return true;
  }

  /** The memo says Refused after an outage too. Only the run's failure tells the two apart. */
  private async failedInOutage(run: Run): Promise<boolean> {
    if (!triggerOf(run) || run.state !== 'Failed' || isAccepted(run)) return false;
    return (await readReport(this.temporal, run)).phase === 'Failed';
  }

  private async start(
    workload: Summary,
    spec: Spec,
    last: Run | undefined,
    pausedBecause?: string,
  ): Promise<boolean> {
    // Another worker may have started and finished a run since this reconcile began.
    if ((await lastRollout(this.temporal, this.id, workload))?.runId !== last?.runId) return true;
    const memo = {
      request: specFingerprint(spec),
      template: templateKey(workload.spec.template),
      reason: spec.reason,
      trigger: specVersionOf(workload),
    };
    const options = optionsToRollOut(spec, storedHold(workload), memo.template);
    const request = { ...options, target: this.target };
    if (await startUnlessRunning(this.temporal, 'rollout', request, memo, pausedBecause)) {
      this.context.log.info({ workflowId: this.id }, 'The template changed: rollout started');
    }
    this.warnings.clear();
    return true;
  }
}

/** Whether the workload's template has changed since the run began. */
export function hasNewerTemplate(run: Run, workload: Summary): boolean {
  const template = templateKey(workload.spec.template);
  // A command's rollback changes the template, and only its hold tells. A worker's run changes
  // none, and while it pulls images the hold is still an earlier run's.
  const hold = triggerOf(run) ? undefined : storedHold(workload);
  return (hold ?? run.memo).template !== template;
}

function needsRollout(kind: Kind, workload: Summary): boolean {
  if (handledOf(workload)?.rejected) return false;
  return adapterFor(kind).hasOutdatedPods(workload) || storedHold(workload) !== undefined;
}

/** Whether a run has already tried this template with these options. */
function wasTried(workload: Summary, spec: Spec, last: Run | undefined): boolean {
  const template = templateKey(workload.spec.template);
  const hold = storedHold(workload);
  const handled = handledOf(workload)?.template === template;
  // Temporal deletes runs after its retention period, so the workload's annotations count too.
  if (!last) return hold ? hold.template === template : handled;
  if (triggerOf(last) === specVersionOf(workload)) return true;
  if (last.memo.template !== template) return false;
  const sameOptions = !triggerOf(last) || last.memo.request === specFingerprint(spec);
  return sameOptions && (last.state === 'Terminated' || (handled && !hold));
}
