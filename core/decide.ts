import { whyDown } from './budget.js';
import type { Context } from './context.js';
import { formatDuration } from './duration.js';
import { isOurs, matureAt } from './flight.js';
import type { Action, Decision, HookCall, HookStage, Verb } from './goal.js';
import { wasTerminatingBefore } from './hold.js';
import type { Pod } from './objects.js';
import { type Wave, pickWave } from './pick.js';
import { stampOf } from './pod.js';
import { type Standing, standingOf } from './standing.js';
import { deedOf, summaryOf } from './summary.js';
import { careFor } from './tend.js';
import { some } from './words.js';

export interface Survey {
  standings: Standing[];
  wave: Wave;
  decision: Decision;
  /** Every write that may be made now, also when the decision is to do something else first. */
  actions: Action[];
  /** When the decision may change by time alone. */
  until: number;
}

/** What to do next. It rests on nothing but the cluster and the goal, so any worker agrees. */
export function decide(context: Context): Survey {
  const standings = context.world.slots.map((slot) => standingOf(context, slot));
  const { goal, world, now } = context;
  const cooling = goal.cooldown && now < goal.cooldown.until ? goal.cooldown : undefined;
  const wave = pickWave(context, standings);
  const failure = goal.mode === 'stall' ? undefined : failureOf(standings, wave);
  const pause = world.lagging ?? cooling?.why;
  const times = [cooling?.until, ...deadlinesOf(context, standings, wave)];

  const deeds = [];
  for (const { stale, pod, move } of failure || pause ? [] : wave.picks) {
    if (move.kind !== 'write') continue;
    const action = {
      ...actionOn(stale, pod, move.verb),
      method: stale.method.kind,
      why: stale.method.why,
      deafNode: stale.deafNode,
    };
    deeds.push({ action, deed: deedOf(move.verb, pod, stale.method) });
  }
  const picked = new Set<Standing>(wave.picks.map(({ stale }) => stale));
  for (const standing of cooling ? [] : standings) {
    const { pod } = standing.slot;
    const care = pod && !picked.has(standing) ? careFor(context, standing, pod) : undefined;
    if (!pod || !care) continue;
    if (care.at > now) times.push(care.at);
    else deeds.push({ action: actionOn(standing, pod, care.verb), deed: deedOf(care.verb, pod) });
  }
  const actions = deeds.map(({ action }) => action);
  const calls = goal.mode === 'stall' ? [] : hookCalls(standings, wave);

  let decision: Decision;
  if (failure) decision = failure;
  else if (calls.length > 0) decision = { kind: 'hooks', calls };
  else if (actions.length > 0) decision = { kind: 'act', actions, summary: summaryOf(deeds) };
  else decision = waitOrEnd(context, standings, wave, pause);
  const until = times.reduce<number>(
    (first, at = 0) => (at > now ? Math.min(first, at) : first),
    Infinity,
  );
  return { standings, wave, decision, actions, until };
}

/** Gives a blocked wait its deadline. */
export function withDeadline(context: Context, decision: Decision): Decision {
  if (decision.kind !== 'wait' || !decision.blocked || context.goal.mode === 'stall')
    return decision;
  const until = (context.goal.blockedSince ?? context.now) + context.timeout;
  if (context.now < until) return { ...decision, until };
  const why = `waited ${formatDuration(context.timeout)} for ${decision.why}`;
  return { kind: 'failed', why, foreign: decision.foreign };
}

function actionOn({ slot }: Standing, pod: Pod, verb: Verb): Action {
  return { verb, slot: slot.id, pod: slot.name, uid: pod.metadata.uid, stamp: stampOf(pod) };
}

function failureOf(standings: Standing[], wave: Wave): Decision | undefined {
  const failed = standings.filter((standing) => standing.state === 'failed');
  if (failed.length === 0) {
    return wave.impossible === undefined ? undefined : { kind: 'failed', why: wave.impossible };
  }
  const reasons = failed.map(({ slot, why }) => `${slot.name} ${why}`);
  const foreign = failed.every((standing) => standing.foreign) || undefined;
  return { kind: 'failed', why: some(reasons, 2, '; '), foreign };
}

function deadlinesOf(context: Context, standings: Standing[], wave: Wave): (number | undefined)[] {
  const down = standings.flatMap((s) =>
    s.down && s.slot.pod ? [matureAt(context, s.slot.pod)] : [],
  );
  return [
    ...down,
    ...standings.flatMap((standing) => (standing.state === 'moving' ? [standing.until] : [])),
    ...wave.picks.map(({ move }) => (move.kind === 'wait' ? move.until : undefined)),
  ];
}

function hookCalls(standings: Standing[], wave: Wave): HookCall[] {
  const call = (stage: HookStage, { slot: { pod, name, node = '' } }: Standing): HookCall[] =>
    pod ? [{ stage, pod: name, uid: pod.metadata.uid, node, ip: pod.status?.podIP ?? '' }] : [];
  return [
    ...wave.picks.flatMap(({ stale, move }) =>
      move.kind === 'hooks' ? call('beforeUpdate', stale) : [],
    ),
    ...standings.flatMap((s) =>
      s.state === 'moving' && s.needs === 'afterReady' ? call('afterReady', s) : [],
    ),
  ];
}

function waitOrEnd(context: Context, standings: Standing[], wave: Wave, pause?: string): Decision {
  const { goal, world } = context;
  if (goal.mode === 'stall') return { kind: 'reached' };
  const waits = [
    ...standings.flatMap((s) =>
      s.state === 'moving' ? [{ name: s.slot.name, why: s.why, idle: s.idle }] : [],
    ),
    ...wave.picks.flatMap(({ stale, move }) =>
      move.kind === 'wait' ? [{ name: stale.slot.name, why: move.why, idle: move.idle }] : [],
    ),
  ];
  const [first] = waits;
  if (first) {
    const names = waits.filter(({ why }) => why === first.why).map(({ name }) => name);
    const blocked = waits.every(({ idle }) => idle);
    return { kind: 'wait', why: `${some(names)} ${first.why}`, blocked };
  }
  const why =
    (wave.picks.length > 0 ? pause : undefined) ??
    wave.obstacle ??
    world.lagging ??
    unfinished(context, standings);
  if (why === undefined) return { kind: 'reached' };
  const blocked = !(why === world.peers?.why && world.peers.moving);
  return { kind: 'wait', why, blocked, foreign: isOthersFault(context, standings) || undefined };
}

/** Whether pods are down or will not go, and none of them is one that this rollout updated. */
function isOthersFault(context: Context, standings: Standing[]): boolean {
  const down = standings.filter((standing) => standing.down);
  const isUpdated = ({ state, slot: { pod } }: Standing): boolean =>
    state === 'done' && pod !== undefined && isOurs(context, pod);
  return down.length + context.world.departing.length > 0 && !down.some(isUpdated);
}

/** Success is claimed only when every pod that is not skipped is ready, and no old one is left. */
function unfinished(context: Context, standings: Standing[]): string | undefined {
  const { goal, world } = context;
  if (goal.mode !== 'end' || goal.purpose.kind === 'release') return undefined;
  const departing = world.departing.find((pod) => !wasTerminatingBefore(goal.lineage, pod));
  if (departing) return `${departing.metadata.name} to terminate`;
  const down = goal.rollingBack ? undefined : standings.find((s) => s.state === 'done' && s.down);
  return down && `${down.slot.name}, which ${whyDown(context, down)}`;
}
