import { recordEvent } from '../../activities/events/record-event.js';
import { readReport } from '../../client/report.js';
import { type Run, isAccepted, latestRun, latestRunThat } from '../../client/runs.js';
import type { Temporal } from '../../client/temporal.js';
import { fingerprint } from '../../core/api/fingerprint.js';
import { type Spec, specFingerprint } from '../../core/api/spec.js';
import { type Target, lockId } from '../../core/api/target.js';
import { optionsToRollOut, readWatched } from '../../core/api/watched.js';
import { pathOf } from '../../core/kinds/index.js';
import { conditionalPatch } from '../../core/kinds/object-edit.js';
import { hasObserved } from '../../core/kinds/revisions.js';
import type { DaemonSet, StatefulSet, Workload } from '../../core/kube/objects.js';
import { templateKey } from '../../core/kube/template.js';
import { handledOf, storedHold } from '../../core/stored/hold.js';
import { KEYS } from '../../core/stored/keys.js';
import { unless } from '../../kube/errors.js';
import { Loops, pause } from './loops.js';
import { type Starter, startLocked, temporalOf, triggerOf, untilClosed } from './starter.js';
import type { Workloads } from './workloads.js';

const POLL_MS = 250;
/** Before a run is tried again that failed for no fault of its template, as in an outage. */
const RETRY_MS = 60_000;

/** Starts a rollout whenever the template of a workload with `stayput.dev/rollout` changes. */
export function watchTemplates(starter: Starter & { workloads: Workloads }): { stop(): void } {
  const loops = new Loops(starter.log);
  const watchers = new Map<string, { basis: string; watcher: TemplateWatcher }>();
  starter.workloads.subscribe((target, workload) => {
    const id = lockId(starter.taskQueue, target);
    if (!workload) {
      watchers.delete(id);
      return loops.changed(id);
    }
    const known = watchers.get(id);
    const basis = basisOf(workload);
    if (known?.basis === basis) return;
    const watcher = known?.watcher ?? new TemplateWatcher(starter, target);
    watchers.set(id, { basis, watcher });
    loops.changed(id, (changed) => watcher.look(changed));
  });
  return { stop: () => loops.stop() };
}

/** A workload's status changes with every pod, and mostly calls for nothing. */
function basisOf(workload: Workload): string {
  const { annotations = {} } = workload.metadata;
  const marks = [annotations[KEYS.handled], KEYS.hold in annotations];
  return fingerprint([editionOf(workload), hasObserved(workload), marks]);
}

/** Changes whenever its owner changes the workload's spec or its options. */
function editionOf({ metadata }: Workload): string {
  return fingerprint([metadata.uid, metadata.generation, metadata.annotations?.[KEYS.watch]]);
}

/** It keeps nothing that matters: what was tried is in Temporal and on the workload. */
class TemplateWatcher {
  private readonly temporal: Temporal;
  private readonly id: string;
  private warned?: string;
  private superseded?: string;

  constructor(
    private readonly starter: Starter,
    private readonly target: Target,
  ) {
    this.temporal = temporalOf(starter);
    this.id = lockId(starter.taskQueue, target);
  }

  async look(changed: AbortSignal): Promise<boolean> {
    // In this order, the workload is never older than what the run has made of it.
    const latest = await latestRun(this.temporal, this.id);
    const workload = await this.starter.runtime.kube.find<Workload>(pathOf(this.target));
    const watched = workload && readWatched(workload);
    if (!workload || !watched || workload.metadata.deletionTimestamp) return false;
    if (!watched.options) return this.warn(workload, 'InvalidAnnotation', watched.problem ?? '');
    if (latest?.state === 'Running') return this.follow(latest, workload, changed);
    if (await this.forgetRejection(workload)) return true;
    if (!hasObserved(workload) || !isBehind(workload)) return false;

    const options = { ...watched.options };
    delete options.group;
    const spec = { ...options, target: this.target };
    const last = latest && (await this.lastRollout(workload));
    if (last?.state === 'Running') return true;
    if (last && (await this.brokeDown(last))) {
      await pause(Date.parse(last.closedAt ?? '') + RETRY_MS - Date.now(), changed);
      return changed.aborted || this.start(workload, spec, last);
    }
    if (!wasTried(workload, spec, last)) return this.start(workload, spec, last);
    const { phase, message = '' } = last?.memo.status ?? {};
    const refused = phase === 'Refused' && triggerOf(last) === editionOf(workload);
    return refused && this.warn(workload, 'RolloutRefused', message);
  }

  private async follow(run: Run, workload: Workload, changed: AbortSignal): Promise<boolean> {
    if (run.type === 'rollout' && isOvertaken(run, workload)) {
      // A run that is still being checked may yet pick up the new template.
      if (!isAccepted(run)) return pause(POLL_MS, changed).then(() => true);
      await this.supersede(run);
    }
    await untilClosed(this.temporal, run, changed);
    return true;
  }

  /** By run ID, so that a second worker cannot end the successor. */
  private async supersede({ id, runId }: Run): Promise<void> {
    if (this.superseded === runId) return;
    await this.temporal.call(({ workflow }) => workflow.getHandle(id, runId).signal('supersede'));
    this.superseded = runId;
    this.starter.log.info({ workflowId: id }, 'The template changed again: superseding');
  }

  /** A rejected template gets another chance once the workload has had a different one. */
  private async forgetRejection(workload: Workload): Promise<boolean> {
    const handled = handledOf(workload);
    if (!handled?.rejected || handled.template === templateKey(workload.spec.template))
      return false;
    const patch = conditionalPatch(workload, { annotations: { [KEYS.handled]: null } });
    await unless(
      [404, 409],
      this.starter.runtime.kube.patch(pathOf(this.target), patch, { as: 'json' }),
    );
    return true;
  }

  /** Its memo says Refused either way. Only its failure tells an outage from a refusal. */
  private async brokeDown(run: Run): Promise<boolean> {
    if (!triggerOf(run) || run.state !== 'Failed' || isAccepted(run)) return false;
    return (await readReport(this.temporal, run)).phase === 'Failed';
  }

  private async lastRollout({ metadata }: Workload): Promise<Run | undefined> {
    const run = await latestRunThat(this.temporal, this.id, (each) => each.type === 'rollout');
    const born = Date.parse(metadata.creationTimestamp);
    return run && Date.parse(run.closedAt ?? '') < born ? undefined : run;
  }

  private async start(workload: Workload, spec: Spec, last: Run | undefined): Promise<boolean> {
    // Another worker's run may have come and gone since this look began.
    if ((await this.lastRollout(workload))?.runId !== last?.runId) return true;
    const memo = {
      request: specFingerprint(spec),
      template: templateKey(workload.spec.template),
      reason: spec.reason,
      trigger: editionOf(workload),
    };
    const options = optionsToRollOut(spec, storedHold(workload), memo.template);
    const request = { ...options, target: this.target };
    if (await startLocked(this.temporal, 'rollout', request, memo)) {
      this.starter.log.info({ workflowId: this.id }, 'The template changed: rollout started');
    }
    this.warned = undefined;
    return true;
  }

  private async warn({ metadata }: Workload, reason: string, message: string): Promise<false> {
    if (this.warned === message) return false;
    const event = { reason, message, warning: true, key: `${metadata.uid} ${message}` };
    await unless([403, 404], recordEvent(this.starter.runtime, this.target, event));
    this.warned = message;
    this.starter.log.warn({ workflowId: this.id }, message);
    return false;
  }
}

function isOvertaken({ memo }: Run, workload: Workload): boolean {
  const template = templateKey(workload.spec.template);
  // The hold also follows the rollback of a rollout that someone started with a change.
  const hold = storedHold(workload);
  return hold ? hold.template !== template : memo.template !== template;
}

function isBehind(workload: Workload): boolean {
  if (handledOf(workload)?.rejected) return false;
  const daemons = (workload as DaemonSet).status;
  const set = (workload as StatefulSet).status;
  const pods = daemons?.currentNumberScheduled ?? set?.replicas ?? 0;
  const updated = daemons?.updatedNumberScheduled ?? set?.updatedReplicas ?? 0;
  return updated < pods || storedHold(workload) !== undefined;
}

function wasTried(workload: Workload, spec: Spec, last: Run | undefined): boolean {
  const template = templateKey(workload.spec.template);
  const hold = storedHold(workload);
  const handled = handledOf(workload)?.template === template;
  // Temporal forgets runs, so the workload's own marks count too.
  if (!last) return hold ? hold.template === template : handled;
  if (triggerOf(last) === editionOf(workload)) return true;
  if (last.memo.template !== template) return false;
  const sameOptions = !triggerOf(last) || last.memo.request === specFingerprint(spec);
  return sameOptions && (last.state === 'Terminated' || (handled && !hold));
}
