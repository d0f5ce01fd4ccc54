import { withDeadline } from '../../core/decide.js';
import { fingerprint } from '../../core/fingerprint.js';
import type { Chore, Decision, Goal } from '../../core/goal.js';
import { type Hold, NO_WRITER } from '../../core/hold.js';
import { KEYS } from '../../core/keys.js';
import type { DisruptionBudget, Workload } from '../../core/objects.js';
import { nameOf } from '../../core/target.js';
import { keyOf } from '../../core/template.js';
import { some } from '../../core/words.js';
import type { Tracker } from '../cluster/tracker.js';
import type { Scene, Task } from '../kinds/adapter.js';
import { adapterFor, holdOn } from '../kinds/index.js';
import { creationFailureOf } from './creation-failures.js';
import { takeTurn } from './group.js';
import { handBack } from './hand-back.js';
import { type Tampering, tamperingOf } from './tampering.js';
import { sceneOf } from './world.js';

/** One look at the cluster, and what comes next. */
export interface View {
  next: Decision | Chore;
  scene?: Scene;
  hold?: Hold;
  task?: Task;
  tampering?: Tampering;
  /** The scene is not against the goal's template, so its pods' standing says nothing. */
  mute?: boolean;
}

/** Changes with anything that a write to the workload was decided on, but not with its status. */
export function basisOf({ metadata }: Workload): string {
  const { uid, generation, annotations = {} } = metadata;
  return fingerprint([uid, generation, annotations[KEYS.hold], annotations[KEYS.handled]]);
}

/** `run` is the Temporal run that asks: only one may write. */
export function viewOf(
  tracker: Tracker,
  goal: Goal,
  run: string,
  budgets?: DisruptionBudget[],
): View {
  const snapshot = tracker.snapshot();
  if (!snapshot)
    return {
      next: { kind: 'failed', why: `${nameOf(goal.target)} has been deleted`, foreign: true },
    };
  const { workload } = snapshot;
  const hold = holdOn(goal.target.kind, workload);
  const creationFailure = creationFailureOf(tracker);
  const scene = sceneOf(tracker, { ...snapshot, creationFailure }, goal, hold, budgets);
  const view = { scene, hold };
  const chore = (name: Chore['name'], summary: string): Chore => ({
    kind: 'chore',
    name,
    summary,
    basis: basisOf(workload),
  });
  const resolve = (step: Task | Decision): View =>
    'kind' in step
      ? { ...view, next: withDeadline(scene.context, step) }
      : { ...view, task: step, next: chore(step.name, step.summary) };

  if (goal.unconfirmed.length > 0) {
    return { ...view, next: chore('fence', `Void any late write to ${some(goal.unconfirmed)}`) };
  }
  if (goal.purpose.kind === 'replace') return resolve(scene.survey.decision);
  if (!hold && isFinished(scene)) {
    // With the hold goes what a rollback was judged against.
    const { decision } = scene.survey;
    const unready = !goal.rollingBack && (decision.kind === 'wait' || decision.kind === 'failed');
    const tidy = adapterFor(goal.target.kind).tidy?.(snapshot);
    const last = resolve(tidy ?? (unready ? decision : { kind: 'reached' }));
    return { ...last, mute: goal.rollingBack };
  }
  const tampering = tamperingOf(goal.target, workload, hold, goal.rollout);
  if (!hold || tampering) {
    const failed = { kind: 'failed', why: 'the hold is gone', foreign: true } as const;
    return { ...view, tampering, mute: true, next: gatesToOpen(scene) ?? failed };
  }
  // A workflow that was reset to before its abort has to turn around first.
  if (Boolean(hold.rollingBack) !== goal.rollingBack) {
    const why = 'the workflow was reset, and the hold now goes the other way';
    return { ...view, mute: true, next: { kind: 'failed', why, foreign: true } };
  }
  if (
    hold.writer === NO_WRITER &&
    goal.mode === 'end' &&
    scene.survey.decision.kind === 'reached'
  ) {
    return resolve(scene.survey.decision);
  }
  if (hold.writer !== run)
    return { ...view, next: chore('fence', 'Take over from the run before') };
  return resolve(nextStep(tracker, scene, hold));
}

/** A stall can last for days, and a healthy pod must not stay out of its Services for that long. */
function gatesToOpen({ context, survey }: Scene): Decision | undefined {
  const actions = survey.actions.filter(({ verb }) => verb === 'openGate');
  if (context.goal.mode !== 'stall' || actions.length === 0) return undefined;
  const summary = `${some(actions.map(({ pod }) => pod))}: join its Services`;
  return { kind: 'act', actions, summary };
}

/** With the hold's annotation gone: whether the workload was handed back, or someone removed it. */
function isFinished({ context, survey, snapshot: { workload } }: Scene): boolean {
  const { goal, skip } = context;
  if (goal.purpose.kind === 'release') return true;
  if (workload.metadata.annotations?.[KEYS.hold] !== undefined) return false;
  if (goal.template !== keyOf(workload.spec.template)) return false;
  const adapter = adapterFor(goal.target.kind);
  const { request } = goal;
  if (request?.strategies.every((own) => adapter.showsHold(workload, own))) return false;
  return !survey.standings.some(({ state, slot }) => {
    if (!slot.pod) return false;
    if (!goal.rollingBack) return state === 'stale';
    const isSkipped = skip.has(slot.name) || skip.has(slot.node ?? '');
    return slot.runs === request?.template && slot.runs !== goal.template && !isSkipped;
  });
}

function nextStep(tracker: Tracker, scene: Scene, hold: Hold): Task | Decision {
  const { goal } = scene.context;
  const { decision, wave } = scene.survey;
  const adapter = adapterFor(goal.target.kind);
  const cooling =
    goal.cooldown && scene.context.now < goal.cooldown.until ? goal.cooldown : undefined;
  let step: Task | Decision | undefined =
    adapter.upkeep?.(scene, hold) ?? takeTurn(tracker, goal, wave.obstacle);
  if (!step && decision.kind === 'reached') {
    if (goal.mode === 'end') step = handBack(scene, hold);
    else if (goal.mode !== 'move') step = adapter.park?.(scene, hold);
  }
  if (cooling && step && !('kind' in step))
    return { kind: 'wait', why: cooling.why, blocked: true };
  return step ?? decision;
}
