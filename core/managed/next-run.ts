/* Which run a worker starts for a workload that has none open. */
import { fingerprint } from '../api/fingerprint.js';
import { KEYS } from '../api/keys.js';
import type { Run } from '../api/run.js';
import { type Options, specFingerprint } from '../api/spec.js';
import type { Origin } from '../api/status.js';
import { nameOf } from '../api/target.js';
import { ownPods } from '../guard/marks.js';
import { repairOf } from '../hold/repair.js';
import { fieldsOf } from '../kinds/index.js';
import { hasObserved } from '../kinds/revisions.js';
import type { Pod } from '../objects/objects.js';
import { lostRunOf } from '../objects/rollout-object.js';
import { templateKey } from '../objects/template.js';
import { optionsToRollOut, readManaged, withoutWaits } from '../options/managed.js';
import { handledOf } from '../stored/handled.js';
import { type Hold, NO_WRITER, isInherited, rejectsTemplate } from '../stored/hold.js';
import { readHold } from '../stored/read-hold.js';
import { describeWanted } from '../volumes/wanted.js';
import type { NewRun } from './actions.js';
import { LEAVING } from './keep-guard.js';
import { type Attempt, delayBeforeStart, grown } from './next-attempt.js';
import { type Observed, type Runs, isKeptBy, specVersionOf } from './observed.js';
import type { ActiveHolder, RolloutState } from './states.js';

const AFTER_FAILED_REPAIR_MS = 1000;
const BY_GUARD = { heldBy: 'guard' };
const BY_LABEL = `the label ${KEYS.replace}`;

/** For a managed workload that is behind its template, or held. */
export function nextRollout(observed: Observed, runs: Runs, holder: ActiveHolder): RolloutState {
  const { target, workload } = observed;
  const managed = readManaged(observed)?.options;
  if (!managed) return { name: 'Idle' };
  const { value: hold, damage } = readHold(observed);
  if (damage) return damagedHold(holder, damage);
  const template = templateKey(workload.spec.template);
  const options = optionsToRollOut(managed, hold, template);
  const handled = holder === 'OnDelete' ? handledOf(workload) : undefined;
  if (holder === 'guard' && hold?.template === template && rejectsTemplate(hold)) {
    return nextRepair(observed, runs, withoutWaits(options), hold);
  }
  if (fieldsOf(workload).paused || handled?.rejected) return { name: 'Idle' };
  if (holder === 'OnDelete' && !hasObserved(workload)) return { name: 'Idle' };

  const request = specFingerprint({ ...optionsToRollOut(managed, undefined, template), target });
  const trigger = specVersionOf(observed);
  const isRecorded = (hold ?? handled)?.template === template;
  const wanted = describeWanted(workload);
  const attempt: Attempt = { holder, template, request, trigger, wanted, isRecorded };
  const last = runs.lastRollout;
  const isLost = !runs.latest && isRecorded && wasLost(observed, hold);
  const isRestored = !last && hold !== undefined && isInherited(hold, workload);
  const isNewChange = last !== undefined && last.runId === observed.outdatedRunId;
  const delay = isLost || isRestored || isNewChange ? 0 : delayBeforeStart(attempt, last);
  const waiting = delay !== 0 && waitAfter(last, delay, observed.now);
  if (waiting) return waiting;

  const isRepeat = last?.memo.template === template && last.memo.request === request;
  const origin = originSince(last, template, observed.origin);
  const memo = { template, request, trigger, wanted, reason: options.reason, origin };
  const run: NewRun = {
    type: 'rollout',
    request: options,
    byWorker: { holder },
    memo: { ...memo, attempt: countOf(isRepeat, last), ...(holder === 'guard' && BY_GUARD) },
    why: isLost
      ? 'Temporal has lost a run: rollout started again'
      : `${wanted ? 'An immutable field' : 'The template'} changed: rollout started`,
  };
  // An informer that lags would show the state from before the last run, or from the middle of it.
  const confirm = hold !== undefined || last?.memo.template === template;
  return { name: 'Due', run, timing: { confirm } };
}

/** Kubernetes records no manager for a write that only removes fields, so an earlier write shows. */
function originSince(last: Run | undefined, template: string, origin?: Origin): Origin | undefined {
  if (!origin?.time || !last || last.memo.template === template) return origin;
  const isEarlier = Date.parse(origin.time) <= Date.parse(last.startedAt);
  return isEarlier ? { changeCause: origin.changeCause } : origin;
}

function damagedHold(holder: ActiveHolder, damage: string): RolloutState {
  const where = holder === 'guard' ? " of its guard's Role" : '';
  const message = `The annotation ${KEYS.hold}${where} is damaged (${damage}). Remove it with stayput release.`;
  return { name: 'Blocked', reason: 'RolloutRefused', message };
}

/**
 * Whether Temporal has lost the run that holds the workload. Only the Rollout object tells that from
 * a run that someone terminated, and that has since outlived Temporal's retention.
 */
function wasLost({ object, worker }: Observed, hold: Hold | undefined): boolean {
  if (!hold || hold.writer === NO_WRITER || !isKeptBy(object, worker)) return false;
  // A new run goes on rolling back only if the hold says why.
  if (hold.rollingBack && !hold.progress?.abort) return false;
  const lost = lostRunOf(object);
  // A command's options were in Temporal alone, so only that command can go on.
  return lost?.run === hold.rollout && lost.byWorker === true;
}

/** Undefined once the delay after that run has passed. */
function waitAfter(
  last: Run | undefined,
  delay: number | undefined,
  now: number,
): RolloutState | undefined {
  const { phase, message } = last?.memo.status ?? {};
  const refusal = phase === 'Refused' ? message : undefined;
  if (delay === undefined) return { name: 'Tried', refusal };
  const retryAt = Date.parse(last?.closedAt ?? '') + delay;
  return retryAt > now ? { name: 'Tried', refusal, retryAt } : undefined;
}

function countOf(isRepeat: boolean, last: Run | undefined): number {
  return isRepeat ? (last?.memo.attempt ?? 1) + 1 : 1;
}

/** While the workload has a template that was rolled back, new pods are made from that template. */
function nextRepair(observed: Observed, runs: Runs, options: Options, hold: Hold): RolloutState {
  const { target, cluster, now } = observed;
  if (!cluster) return { name: 'NeedsPods' };
  const repair = repairOf(cluster, { target, options, rollout: hold.rollout }, hold);
  if (!repair) return { name: 'Idle' };
  const { cause, refusal, subject } = repair;
  if (refusal) {
    return { name: 'Blocked', reason: 'RolledBackTemplateRuns', message: `${cause}: ${refusal}` };
  }
  const { latest } = runs;
  const trigger = fingerprint(subject);
  const isRepeat = latest?.memo.trigger === trigger;
  const waiting = isRepeat && waitAfter(latest, grown(AFTER_FAILED_REPAIR_MS, latest), now);
  if (waiting) return waiting;
  const memo = { template: hold.template, trigger, repair: cause, reason: options.reason };
  const run: NewRun = {
    type: 'rollout',
    request: options,
    byWorker: { holder: 'guard', repairs: true },
    memo: { ...memo, attempt: countOf(isRepeat, latest), ...BY_GUARD },
    why: `${cause}: repair started`,
  };
  return { name: 'Due', run, timing: { confirm: true } };
}

/** A `release` lets restarts that are under way finish before the guard is lifted. */
export function nextRelease({ role }: Observed, { latest }: Runs): RolloutState {
  const trigger = role?.metadata.uid ?? '';
  if (latest?.type === 'release' && latest.memo.trigger === trigger) {
    return { name: 'ReleaseFailed' };
  }
  const run: NewRun = {
    type: 'release',
    request: { force: true },
    byWorker: {},
    memo: { trigger },
    why: 'The workload is leaving its guard: release started',
  };
  return { name: 'Due', run, timing: LEAVING };
}

/** Replaces one pod that is labelled `stayput.dev/replace=true`, keeping its claims. */
export function nextReplace(observed: Observed, { latest }: Runs): RolloutState | undefined {
  const { target, worker, cluster, labelledSince } = observed;
  if (!worker.startsRuns || labelledSince.size === 0) return undefined;
  if (!cluster) return { name: 'NeedsPods' };
  // Whoever may edit a pod may write its ownerReferences, so the selector and the UID must match too.
  const pods = ownPods(cluster).filter(isLabelled);
  const failed = pods.find(({ metadata: { uid } }) => hasFailed(latest, uid, labelledSince));
  if (failed && latest) return { name: 'NotReplaced', pod: failed, why: failureOf(latest) };
  const [pod] = pods;
  if (!pod) return undefined;
  if (cluster.workload.spec.template.metadata?.labels?.[KEYS.replace] === 'true') {
    const why = `the template of ${nameOf(target)} has ${BY_LABEL}, so every new pod would have it too`;
    return { name: 'NotReplaced', pod, why };
  }
  const { name, uid } = pod.metadata;
  const run: NewRun = {
    type: 'replace',
    request: { pods: [name], podUids: { [name]: uid }, volumes: 'keep', reason: BY_LABEL },
    byWorker: {},
    memo: { trigger: uid, reason: BY_LABEL },
    why: `${name} has ${BY_LABEL}: replace started`,
  };
  return { name: 'Due', run, timing: { confirm: true } };
}

function isLabelled({ metadata }: Pod): boolean {
  return metadata.labels?.[KEYS.replace] === 'true' && !metadata.deletionTimestamp;
}

/** A pod that was labelled again after its run, or whose run was superseded, gets another. */
function hasFailed(run: Run | undefined, uid: string, labelledSince: Map<string, number>): boolean {
  if (run?.memo.trigger !== uid || run.memo.status?.phase === 'Superseded') return false;
  return Date.parse(run.closedAt ?? '') > (labelledSince.get(uid) ?? Infinity);
}

function failureOf({ state, memo }: Run): string {
  return state === 'Terminated' || !memo.status
    ? `the workflow ended as ${state}`
    : memo.status.message.replace(/\.$/, '');
}
