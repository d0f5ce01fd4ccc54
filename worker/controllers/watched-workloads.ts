import { recordEvent } from '../../activities/events/record-event.js';
import { readReport } from '../../client/report.js';
import { type Run, isAccepted, latestRun, latestRunMatching } from '../../client/runs.js';
import type { Temporal } from '../../client/temporal.js';
import { fingerprint } from '../../core/api/fingerprint.js';
import { type Spec, specFingerprint } from '../../core/api/spec.js';
import { type Kind, type Target, lockId } from '../../core/api/target.js';
import { optionsToRollOut, readWatched } from '../../core/api/watched.js';
import { adapterFor, pathOf } from '../../core/kinds/index.js';
import { conditionalPatch } from '../../core/kinds/object-edit.js';
import { hasObserved } from '../../core/kinds/revisions.js';
import type { Workload } from '../../core/kube/objects.js';
import { templateKey } from '../../core/kube/template.js';
import { handledOf, storedHold } from '../../core/stored/hold.js';
import { KEYS } from '../../core/stored/keys.js';
import { unless } from '../../kube/errors.js';
import { ReconcileLoops, sleepUnlessAborted } from './reconcile-loops.js';
import {
  type ControllerContext,
  startUnlessRunning,
  temporalOf,
  triggerOf,
  untilClosed,
} from './start-workflow.js';
import type { WorkloadWatches } from './workloads.js';

const POLL_MS = 250;
/** The delay before retrying a run that failed because of an outage, not of its template. */
const RETRY_MS = 60_000;

/** Starts a rollout whenever the template of a workload with `stayput.dev/rollout` changes. */
export function watchTemplates(context: ControllerContext & { workloads: WorkloadWatches }): {
  stop(): void;
} {
  const loops = new ReconcileLoops(context.log);
  const watchers = new Map<string, { relevant: string; watcher: TemplateWatcher }>();
  context.workloads.subscribe((target, workload) => {
    const id = lockId(context.taskQueue, target);
    if (!workload) {
      watchers.delete(id);
      return loops.changed(id);
    }
    const known = watchers.get(id);
    const relevant = relevantFingerprint(workload);
    if (known?.relevant === relevant) return;
    const watcher = known?.watcher ?? new TemplateWatcher(context, target);
    watchers.set(id, { relevant, watcher });
    loops.changed(id, (changed) => watcher.reconcile(changed));
  });
  return { stop: () => loops.stop() };
}

/** Covers only the changes that call for a reconcile. The status changes with every pod. */
function relevantFingerprint(workload: Workload): string {
  const { annotations = {} } = workload.metadata;
  const progress = [annotations[KEYS.handled], KEYS.hold in annotations];
  return fingerprint([specVersionOf(workload), hasObserved(workload), progress]);
}

/** Changes whenever its owner changes the workload's spec or its options. */
function specVersionOf({ metadata }: Workload): string {
  return fingerprint([metadata.uid, metadata.generation, metadata.annotations?.[KEYS.watch]]);
}

/**
 * Starts one workload's rollouts. It survives a restart of the worker, because what has been tried
 * is recorded in Temporal and on the workload.
 */
class TemplateWatcher {
  private readonly temporal: Temporal;
  private readonly id: string;
  private lastWarning?: string;
  private supersededRunId?: string;

  constructor(
    private readonly context: ControllerContext,
    private readonly target: Target,
  ) {
    this.temporal = temporalOf(context);
    this.id = lockId(context.taskQueue, target);
  }

  async reconcile(changed: AbortSignal): Promise<boolean> {
    // The run is read first, so that the workload shows everything that this run has written.
    const latest = await latestRun(this.temporal, this.id);
    const workload = await this.context.runtime.kube.find<Workload>(pathOf(this.target));
    const watched = workload && readWatched(workload);
    if (!workload || !watched || workload.metadata.deletionTimestamp) return false;
    if (!watched.options) return this.warn(workload, 'InvalidAnnotation', watched.problem ?? '');
    if (latest?.state === 'Running') return this.follow(latest, workload, changed);
    if (await this.clearRejection(workload)) return true;
    if (!hasObserved(workload) || !needsRollout(this.target.kind, workload)) return false;

    const options = { ...watched.options };
    delete options.group;
    const spec = { ...options, target: this.target };
    const last = latest && (await this.lastRollout(workload));
    if (last?.state === 'Running') return true;
    if (last && (await this.failedInOutage(last))) {
      await sleepUnlessAborted(Date.parse(last.closedAt ?? '') + RETRY_MS - Date.now(), changed);
      return changed.aborted || this.start(workload, spec, last);
    }
    if (!wasTried(workload, spec, last)) return this.start(workload, spec, last);
    const { phase, message = '' } = last?.memo.status ?? {};
    const refused = phase === 'Refused' && triggerOf(last) === specVersionOf(workload);
    return refused && this.warn(workload, 'RolloutRefused', message);
  }

  private async follow(run: Run, workload: Workload, changed: AbortSignal): Promise<boolean> {
    if (run.type === 'rollout' && hasNewerTemplate(run, workload)) {
      // A run that has not been accepted yet may still read the new template.
      if (!isAccepted(run)) return sleepUnlessAborted(POLL_MS, changed).then(() => true);
      await this.supersede(run);
    }
    await untilClosed(this.temporal, run, changed);
    return true;
  }

  /** Signals by run ID, so that a second worker cannot supersede the run that comes next. */
  private async supersede({ id, runId }: Run): Promise<void> {
    if (this.supersededRunId === runId) return;
    await this.temporal.call(({ workflow }) => workflow.getHandle(id, runId).signal('supersede'));
    this.supersededRunId = runId;
    this.context.log.info({ workflowId: id }, 'The template changed again: superseding');
  }

  /** A rejected template gets another chance once the workload has had a different one. */
  private async clearRejection(workload: Workload): Promise<boolean> {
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

  private async lastRollout({ metadata }: Workload): Promise<Run | undefined> {
    const run = await latestRunMatching(this.temporal, this.id, (each) => each.type === 'rollout');
    const createdAt = Date.parse(metadata.creationTimestamp);
    return run && Date.parse(run.closedAt ?? '') < createdAt ? undefined : run;
  }

  private async start(workload: Workload, spec: Spec, last: Run | undefined): Promise<boolean> {
    // Another worker may have started and finished a run since this reconcile began.
    if ((await this.lastRollout(workload))?.runId !== last?.runId) return true;
    const memo = {
      request: specFingerprint(spec),
      template: templateKey(workload.spec.template),
      reason: spec.reason,
      trigger: specVersionOf(workload),
    };
    const options = optionsToRollOut(spec, storedHold(workload), memo.template);
    const request = { ...options, target: this.target };
    if (await startUnlessRunning(this.temporal, 'rollout', request, memo)) {
      this.context.log.info({ workflowId: this.id }, 'The template changed: rollout started');
    }
    this.lastWarning = undefined;
    return true;
  }

  private async warn({ metadata }: Workload, reason: string, message: string): Promise<false> {
    if (this.lastWarning === message) return false;
    const event = { reason, message, warning: true, key: `${metadata.uid} ${message}` };
    await unless([403, 404], recordEvent(this.context.runtime, this.target, event));
    this.lastWarning = message;
    this.context.log.warn({ workflowId: this.id }, message);
    return false;
  }
}

/** Whether the workload's template has changed since the run began. */
function hasNewerTemplate({ memo }: Run, workload: Workload): boolean {
  const template = templateKey(workload.spec.template);
  // The hold is preferred to the memo, because its template also changes when a run rolls back.
  const hold = storedHold(workload);
  return hold ? hold.template !== template : memo.template !== template;
}

function needsRollout(kind: Kind, workload: Workload): boolean {
  if (handledOf(workload)?.rejected) return false;
  return adapterFor(kind).hasOutdatedPods(workload) || storedHold(workload) !== undefined;
}

/** Whether a run has already tried this template with these options. */
function wasTried(workload: Workload, spec: Spec, last: Run | undefined): boolean {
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
