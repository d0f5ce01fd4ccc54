import type { SignalName } from '../../core/api/contract.js';
import { type FleetStatus, type Phase, blankStatus } from '../../core/api/status.js';
import { listOf, plainText, plural } from '../../core/api/text.js';
import { type Member, describeFailures } from './member.js';
import type { FleetState } from './state.js';

export const PLANNING: FleetStatus = {
  ...blankStatus('Progressing', 'Planning every member'),
  members: [],
};

export function statusOf(state: FleetState): FleetStatus {
  const members = state.members.map(({ status }) => status);
  const notRolledBack = members.filter(({ phase }) => phase !== 'RolledBack');
  const sum = (key: 'updated' | 'inPlace' | 'recreated'): number =>
    notRolledBack.reduce((all, member) => all + member[key], 0);
  const [phase, message] = describe(state);
  const until = state.situation() === 'betweenWaves' ? state.progress().gate?.until : undefined;
  return {
    phase,
    message: plainText(message),
    step: state.wave,
    steps: state.waves.length,
    total: members.reduce((all, { total }) => all + total, 0),
    updated: sum('updated'),
    inPlace: sum('inPlace'),
    recreated: sum('recreated'),
    held: members.some(({ held }) => held),
    notes: [...state.notes],
    accepts: state.ending ? undefined : signalsThatCount(state, phase),
    waitsUntil: until === undefined ? undefined : new Date(until).toISOString(),
    signals: state.signals.latest,
    pods: [],
    members,
  };
}

function signalsThatCount({ isRollingBack, isSuperseded }: FleetState, phase: Phase): SignalName[] {
  if (isSuperseded) return [];
  const isHalted = phase === 'Stalled' || phase === 'Waiting';
  const first = phase === 'Paused' ? 'resume' : isHalted ? 'advance' : 'pause';
  return isRollingBack ? [first] : [first, 'abort'];
}

function describe(state: FleetState): [Phase, string] {
  const { wave, waves, members } = state;
  const { gate, rollback: rollbackCause } = state.progress();
  const all = `${plural(members.length, 'member')} updated`;
  const count = `${succeededOf(state)} of ${all}`;
  const title = `wave ${waves[wave - 1]?.name ?? wave}`;
  const running = listOf(idsOf(state.running));
  switch (state.situation()) {
    case 'stalled': {
      const causes = describeFailures(state.failing).replace(/\.$/, '');
      const orAbort = state.isRollingBack ? '' : ', abort rolls back';
      return ['Stalled', `${causes}. For the fleet, advance tries again${orAbort}`];
    }
    case 'paused':
      return ['Paused', `${count}; waiting for resume`];
    case 'rollingBack':
      return ['RollingBack', `Rolling back ${running || 'the fleet'} (${rollbackCause})`];
    case 'betweenWaves': {
      const what = gate?.until ? `until ${new Date(gate.until).toISOString()}` : 'for advance';
      return ['Waiting', `${count}; ${title} is done; waiting ${what}`];
    }
    case 'membersWaiting':
      return ['Waiting', `${count}; waiting at a step of ${running}`];
    case 'progressing':
      return ['Progressing', `${count}; ${title}${running && `: ${running}`}`];
    case 'succeeded':
      return ['Succeeded', all];
    case 'rolledBack': {
      const left = listOf(idsOf(members.filter(isNotUndone)));
      return ['RolledBack', `Rolled back (${rollbackCause})${left && `. Not undone: ${left}`}`];
    }
    case 'superseded': {
      const left = running && `. Told to stop, and still running: ${running}`;
      return ['Superseded', `The fleet was superseded${left}`];
    }
  }
}

/** A member whose template the fleet did not change has no revision to return to. */
function isNotUndone({ status: { held, phase, inPlace, recreated } }: Member): boolean {
  return held || (phase === 'Succeeded' && inPlace + recreated > 0);
}

function succeededOf({ members }: FleetState): number {
  return members.filter(({ phase }) => phase === 'Succeeded').length;
}

function idsOf(members: Member[]): string[] {
  return members.map(({ id }) => id);
}
