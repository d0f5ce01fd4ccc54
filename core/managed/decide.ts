import type { Run } from '../api/run.js';
import { templateKey } from '../objects/template.js';
import { readManaged } from '../options/managed.js';
import { settingsOf } from '../options/settings.js';
import { HEARTBEAT_TIMEOUT_MS } from '../progress/heartbeats.js';
import { handledOf } from '../stored/handled.js';
import { type Action, DESCRIBE_RUN, ONCE, versionsOf, warning } from './actions.js';
import type { GuardedCondition } from './guarded-condition.js';
import { LEAVING, decideGuard } from './keep-guard.js';
import { decideMembers } from './keep-members.js';
import { keepPins } from './keep-pins.js';
import { keepServing, mayNeedHelp } from './keep-serving.js';
import { type Observed, openRunOf } from './observed.js';
import { activeHolderOf, rolloutStateOf } from './rollout-state.js';
import type { ActiveHolder, RolloutState } from './states.js';

export interface Decision {
  state: RolloutState;
  /** The most urgent first. */
  actions: Action[];
  /** Whether to watch its pods, so that the next decisions have `cluster`. */
  needsPods: boolean;
  /** The Rollout object's condition Guarded, if this worker has one to give. */
  guarded?: GuardedCondition;
  /** What evictions and scale-ins wait for. Absent if this worker cannot tell. */
  waits?: string[];
}

/** A run reports its ending a moment before Temporal closes it. */
const CLOSE_TAKES_MS = 50;

/** All that a worker should do about one workload now, apart from writing its status. */
export function decide(observed: Observed): Decision {
  const { labelledSince, pins } = observed;
  const serving = keepServing(observed);
  const guard = decideGuard(observed);
  const members = decideMembers(observed);
  const state = rolloutStateOf(observed, guard.step);
  const holder = activeHolderOf(observed, guard.step);
  return {
    state,
    actions: [
      ...serving,
      ...members.actions,
      ...guard.actions,
      ...keepPins(observed),
      ...(holder ? whileManaged(observed, holder) : []),
      ...actionsFor(state),
      ...(holder && state.name === 'Running' ? reconfigure(observed, state.run) : []),
      ...(openRunOf(observed) ? [retrySilentWait(observed)] : []),
    ],
    needsPods:
      members.needsPods ||
      mayNeedHelp(observed) ||
      serving.length > 0 ||
      labelledSince.size > 0 ||
      !!pins,
    guarded: guard.condition,
    waits: members.waits,
  };
}

function actionsFor(state: RolloutState): Action[] {
  const afterAsking = { needsTemporal: true, confirm: true };
  switch (state.name) {
    case 'Idle':
    case 'NeedsPods':
    case 'Running':
    case 'Queued':
      return [];
    case 'NeedsRuns':
      return [DESCRIBE_RUN];
    case 'Closing':
      return [{ ...DESCRIBE_RUN, afterMs: CLOSE_TAKES_MS }];
    case 'Obsolete': {
      const { run, why, timing } = state;
      return [
        { kind: 'supersede', run, why, basis: run.runId, ...afterAsking, ...ONCE, ...timing },
      ];
    }
    case 'Due': {
      const { run, timing } = state;
      const basis = `${run.memo.trigger} ${run.memo.attempt}`;
      return [{ kind: 'startRun', run, basis, needsTemporal: true, ...timing }];
    }
    case 'Tried':
      return [
        ...(state.refusal ? [warning('RolloutRefused', state.refusal)] : []),
        ...(state.retryAt ? [{ ...DESCRIBE_RUN, notBefore: state.retryAt }] : []),
      ];
    case 'Blocked':
      return [warning(state.reason, state.message)];
    case 'ReleaseFailed': {
      const step = { kind: 'lift', reason: 'NotManaged' } as const;
      return [{ kind: 'changeGuard', step, ...afterAsking, ...LEAVING }];
    }
    case 'NotReplaced': {
      const { pod, why } = state;
      return [{ kind: 'giveUpReplacing', pod, why, basis: pod.metadata.uid, ...afterAsking }];
    }
  }
}

function reconfigure(observed: Observed, run: Run): Action[] {
  const settings = settingsOf(observed.target.kind, observed);
  if (!settings || !run.memo.settings || settings === run.memo.settings) return [];
  return [
    {
      kind: 'reconfigure',
      run,
      basis: `${run.runId} ${settings}`,
      needsTemporal: true,
      confirm: true,
      ...ONCE,
    },
  ];
}

/** Once after each change, and at a worker's start: the run's wait may have lost its worker. */
function retrySilentWait({ workload, guard }: Observed): Action {
  const timing = { basis: versionsOf([workload, guard]), afterMs: HEARTBEAT_TIMEOUT_MS, ...ONCE };
  return { kind: 'retrySilentWait', needsTemporal: true, ...timing };
}

/** What a worker does for a managed workload whether or not it has a run. */
function whileManaged(observed: Observed, holder: ActiveHolder): Action[] {
  const { workload } = observed;
  const problem = readManaged(observed)?.problem;
  if (problem) return [warning('InvalidAnnotation', problem)];
  const handled = holder === 'OnDelete' ? handledOf(workload) : undefined;
  // A template that was rolled back gets another chance once the workload has had a different one.
  return handled?.rejected && handled.template !== templateKey(workload.spec.template)
    ? [{ kind: 'forgetRejection', basis: workload.metadata.resourceVersion }]
    : [];
}
