import { sceneOf } from '../../activities/reconcile/cluster-state.js';
import { creationFailureOf } from '../../activities/reconcile/creation-failures.js';
import { type Tampering, tamperingOf } from '../../activities/reconcile/tampering.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';
import { fingerprint } from '../api/fingerprint.js';
import { nameOf } from '../api/target.js';
import { listOf } from '../api/text.js';
import type { ApiRequest, Scene } from '../kinds/adapter.js';
import { activeHold, adapterFor } from '../kinds/index.js';
import type { DisruptionBudget, Workload } from '../kube/objects.js';
import { templateKey } from '../kube/template.js';
import type { Decision, DesiredState, WorkloadAction } from '../progress/desired-state.js';
import { type Hold, NO_WRITER } from '../stored/hold.js';
import { KEYS } from '../stored/keys.js';
import { takeTurn } from './group.js';
import { handBack } from './hand-back.js';
import { withDeadline } from './plan-pods.js';

/** One look at the cluster, and what comes next. */
export interface View {
  next: Decision | WorkloadAction;
  scene?: Scene;
  hold?: Hold;
  request?: ApiRequest;
  tampering?: Tampering;
  /** The scene is not against the goal's template, so its pods' standing says nothing. */
  mute?: boolean;
}

/** Changes with anything that a write to the workload was decided on, but not with its status. */
export function preconditionOf({ metadata }: Workload): string {
  const { uid, generation, annotations = {} } = metadata;
  return fingerprint([uid, generation, annotations[KEYS.hold], annotations[KEYS.handled]]);
}

/** `run` is the Temporal run that asks: only one may write. */
export function viewOf(
  informer: WorkloadInformer,
  desired: DesiredState,
  run: string,
  budgets?: DisruptionBudget[],
): View {
  const cluster = informer.cluster();
  if (!cluster)
    return {
      next: { kind: 'failed', why: `${nameOf(desired.target)} has been deleted`, foreign: true },
    };
  const { workload } = cluster;
  const hold = activeHold(desired.target.kind, workload);
  const creationFailure = creationFailureOf(informer);
  const scene = sceneOf(informer, { ...cluster, creationFailure }, desired, hold, budgets);
  const view = { scene, hold };
  const chore = (name: WorkloadAction['name'], summary: string): WorkloadAction => ({
    kind: 'chore',
    name,
    summary,
    basis: preconditionOf(workload),
  });
  const resolve = (step: ApiRequest | Decision): View =>
    'kind' in step
      ? { ...view, next: withDeadline(scene.context, step) }
      : { ...view, request: step, next: chore(step.name, step.summary) };

  if (desired.unconfirmed.length > 0) {
    return {
      ...view,
      next: chore('fence', `Void any late write to ${listOf(desired.unconfirmed)}`),
    };
  }
  if (desired.purpose.kind === 'replace') return resolve(scene.podPlan.decision);
  if (!hold && isFinished(scene)) {
    // With the hold goes what a rollback was judged against.
    const { decision } = scene.podPlan;
    const unready =
      !desired.rollingBack && (decision.kind === 'wait' || decision.kind === 'failed');
    const cleanUp = adapterFor(desired.target.kind).cleanUp?.(cluster);
    const last = resolve(cleanUp ?? (unready ? decision : { kind: 'reached' }));
    return { ...last, mute: desired.rollingBack };
  }
  const tampering = tamperingOf(desired.target, workload, hold, desired.rollout);
  if (!hold || tampering) {
    const failed = { kind: 'failed', why: 'the hold is gone', foreign: true } as const;
    return { ...view, tampering, mute: true, next: gatesToOpen(scene) ?? failed };
  }
  // A workflow that was reset to before its abort has to turn around first.
  if (Boolean(hold.rollingBack) !== desired.rollingBack) {
    const why = 'the workflow was reset, and the hold now goes the other way';
    return { ...view, mute: true, next: { kind: 'failed', why, foreign: true } };
  }
  if (
    hold.writer === NO_WRITER &&
    desired.mode === 'end' &&
    scene.podPlan.decision.kind === 'reached'
  ) {
    return resolve(scene.podPlan.decision);
  }
  if (hold.writer !== run)
    return { ...view, next: chore('fence', 'Take over from the run before') };
  return resolve(nextStep(informer, scene, hold));
}

/** A stall can last for days, and a healthy pod must not stay out of its Services for that long. */
function gatesToOpen({ context, podPlan }: Scene): Decision | undefined {
  const actions = podPlan.actions.filter(({ verb }) => verb === 'openGate');
  if (context.desired.mode !== 'stall' || actions.length === 0) return undefined;
  const summary = `${listOf(actions.map(({ pod }) => pod))}: join its Services`;
  return { kind: 'act', actions, summary };
}

/** With the hold's annotation gone: whether the workload was handed back, or someone removed it. */
function isFinished({ context, podPlan, cluster: { workload } }: Scene): boolean {
  const { desired, skip } = context;
  if (desired.purpose.kind === 'release') return true;
  if (workload.metadata.annotations?.[KEYS.hold] !== undefined) return false;
  if (desired.template !== templateKey(workload.spec.template)) return false;
  const adapter = adapterFor(desired.target.kind);
  const { request } = desired;
  if (request?.strategies.every((own) => adapter.showsHold(workload, own))) return false;
  return !podPlan.slotStates.some(({ state, slot }) => {
    if (!slot.pod) return false;
    if (!desired.rollingBack) return state === 'stale';
    const isSkipped = skip.has(slot.name) || skip.has(slot.node ?? '');
    return slot.runs === request?.template && slot.runs !== desired.template && !isSkipped;
  });
}

function nextStep(informer: WorkloadInformer, scene: Scene, hold: Hold): ApiRequest | Decision {
  const { desired } = scene.context;
  const { decision, batch } = scene.podPlan;
  const adapter = adapterFor(desired.target.kind);
  const cooling =
    desired.cooldown && scene.context.now < desired.cooldown.until ? desired.cooldown : undefined;
  let step: ApiRequest | Decision | undefined =
    adapter.beforePods?.(scene, hold) ?? takeTurn(informer, desired, batch.obstacle);
  if (!step && decision.kind === 'reached') {
    if (desired.mode === 'end') step = handBack(scene, hold);
    else if (desired.mode !== 'move') step = adapter.park?.(scene, hold);
  }
  if (cooling && step && !('kind' in step))
    return { kind: 'wait', why: cooling.why, blocked: true };
  return step ?? decision;
}
