import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { options as optionsSchema } from '../../../core/api/spec.js';
import { disruptionInput, verdictOnDisruption } from '../../../core/disruption/verdict.js';
import { plan } from '../../../core/planner/plan.js';
import { describeWait } from '../../../core/reasons/wait.js';
import { withMark } from '../../../core/stored/disruption-mark.js';
import { SEEDED } from '../promises/model.js';
import { NOW, RUN, clusterOf, desiredOf, missing, old, restarting, unready } from './builders.js';

const hook = { http: { port: 8008 } };
const leader = { probe: hook, handOver: [hook], pauseBefore: true };
const ROLES = { L: 'Leader', f: 'Follower', '?': 'Unknown' };
const target = { kind: 'StatefulSet', name: 'app', namespace: 'default' } as const;
const turn = (by: string, until = NOW + 1) => ({ turn: { by, until } });
const BLOCKED = { eviction: { since: NOW, askedAt: NOW, why: 'something' } };
const cordoned = { cordoned: true };

/** `roles` has a letter for each pod, from app-0 up, and after it a shard if there are any. */
function stateOf(roles: string, { marks = {}, ...given }) {
  const cluster = clusterOf('StatefulSet', given);
  for (const [ordinal, mark] of Object.entries(marks)) {
    const pod = cluster.pods.find(({ metadata }) => metadata.name === `app-${ordinal}`);
    Object.assign(pod?.metadata.annotations ?? {}, withMark(mark));
  }
  const members = new Map(
    roles
      .split(' ')
      .map(([role, shard], ordinal) => [`app-${ordinal}`, { role: ROLES[role], shard }]),
  );
  return { ...cluster, answers: { at: NOW, members } };
}

function verdictOf(cluster, ordinal: number, by = 'eviction', options = {}) {
  const input = disruptionInput(target, cluster, optionsSchema.parse({ leader, ...options }), {});
  const pod = cluster.pods.find(({ metadata }) => metadata.name === `app-${ordinal}`);
  const verdict = verdictOnDisruption(input, pod, by);
  if (verdict.kind === 'wait') return describeWait(verdict.reason);
  return verdict.kind === 'go' ? 'go' : `to ${verdict.successor.pod}`;
}

describe('the eviction of app-0', () => {
  test.for([
    ['f L f', {}, 'go'],
    ['L f f', {}, 'to app-1'],
    ['L f f', { nodes: { n1: cordoned } }, 'to app-2'],
    ['L f f', { nodes: { n1: { taints: [{ key: 'karpenter.sh/disrupted' }] } } }, 'to app-2'],
    ['L f f', { nodes: { n1: cordoned, n2: cordoned } }, 'to app-1'],
    ['L f f', { marks: { 1: BLOCKED } }, 'to app-2'],
    [
      'L f f',
      { marks: { 1: BLOCKED, 2: BLOCKED } },
      'a ready follower that can take over from app-0',
    ],
    ['La Lb fb', {}, 'go'],
    ['La Lb ?', {}, 'a ready follower that can take over from app-0'],
    ['L', { pods: [old] }, 'go'],
    ['f L L', {}, 'exactly one leader; app-1, app-2 each say that it leads'],
    ['f L f', { pods: [old, old, unready] }, 'app-2, which is not ready'],
    ['f L f', { pods: [old, old, missing] }, 'app-2, which is missing'],
    ['f L f', { pods: [old, old, restarting] }, 'app-2, which is restarting'],
    ['? L f', { pods: [unready, old, unready] }, 'go'],
    ['f L f', { marks: { 2: turn('eviction') } }, 'app-2, which is being evicted'],
    ['f L f', { marks: { 2: turn('eviction', NOW) } }, 'go'],
    ['f L f', { marks: { 0: turn('eviction') } }, 'go'],
    ['f L f', { marks: { 0: turn('rollout') } }, 'app-0, which is handing over for a rollout'],
    ['f L f', { disruptionsAllowed: 0 }, 'PodDisruptionBudget quorum'],
    ['f f L', { spec: { replicas: 2 } }, 'go'],
    ['L f f', { spec: { replicas: 2 }, marks: { 1: BLOCKED } }, 'a ready follower'],
  ])('with %s and %j: %s', ([roles, given, expected]) => {
    expect(verdictOf(stateOf(roles, given), 0)).toMatch(new RegExp(`^${expected}`));
  });
});

describe('the scale-in of app-2, down to one pod', () => {
  test.for([
    ['f f L', {}, 'to app-0'],
    ['L f f', { disruptionsAllowed: 0 }, 'go'],
    ['L ? f', { pods: [old, unready, old] }, 'go'],
    ['L ? f', { pods: [old, { terminating: true }, old] }, 'the scale-in to remove app-1'],
    ['? L f', { pods: [unready, old, old] }, 'app-0, which is not ready'],
    ['La fb Lb', {}, 'go'],
  ])('with %s and %j: %s', ([roles, given, expected]) => {
    expect(verdictOf(stateOf(roles, { ...given, spec: { replicas: 1 } }), 2, 'disruption')).toBe(
      expected,
    );
  });
});

test('while one member has the turn, nothing takes a serving one other than that', () => {
  const scene = fc.record({
    pods: fc.array(fc.constantFrom(old, old, old, unready), { minLength: 2, maxLength: 5 }),
    leads: fc.nat(),
    holder: fc.option(fc.nat()),
    by: fc.constantFrom('eviction', 'disruption'),
    surplus: fc.nat(1),
  });
  const seen = new Set<string>();
  fc.assert(
    fc.property(scene, ({ pods, leads, holder, by, surplus }) => {
      const roles = pods.map((_, index) => (index === leads % pods.length ? 'L' : 'f')).join(' ');
      const marks = holder === null ? {} : { [holder % pods.length]: turn(by) };
      const cluster = stateOf(roles, { pods, marks, spec: { replicas: pods.length - surplus } });
      const desired = desiredOf('StatefulSet', { options: { leader, maxUnavailable: 5 } });
      const takers = [
        ...plan(cluster, desired, RUN).batch.selected.flatMap(({ outdated }) =>
          outdated.alreadyDown ? [] : 'rollout',
        ),
        ...pods.flatMap((pod, ordinal) =>
          ['eviction', 'disruption'].filter(
            (each) =>
              pod === old &&
              marks[ordinal]?.turn.by !== each &&
              /^(go|to )/.test(verdictOf(cluster, ordinal, each)),
          ),
        ),
      ];
      if (holder === null) for (const each of takers) seen.add(each);
      else expect(takers).toEqual([]);
    }),
    SEEDED,
  );
  expect([...seen].sort()).toEqual(['disruption', 'eviction', 'rollout']);
});
