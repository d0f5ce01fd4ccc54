import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { templateKey } from '../../../core/objects/template.js';
import { plan } from '../../../core/planner/plan.js';
import { nextOf, resultOf } from '../../../core/planner/result.js';
import { SEEDED } from '../promises/model.js';
import {
  NEW,
  NOW,
  OLD,
  type PodOptions,
  RUN,
  clusterOf,
  desiredOf,
  old,
  restarting,
  unready,
  updated,
} from './builders.js';
import { planFor, planOn } from './outcome.js';

const hook = { http: { port: 8008 } };
const leader = { probe: hook, handOver: [hook] };
const ROLES = { L: 'Leader', f: 'Follower', '?': 'Unknown' };

/** `roles` has a letter for each pod, from app-0 up, and after it a shard if there are any. */
function planWith(pods: PodOptions[], roles: string | undefined, more = {}) {
  const { options, hooks = {}, hold, at = NOW, precondition, ...desired } = more;
  const cluster = clusterOf('StatefulSet', { pods, hold });
  const uidOf = (ordinal) =>
    cluster.pods.find(({ metadata }) => metadata.name === `app-${ordinal}`).metadata.uid;
  const members = new Map(
    roles
      ?.split(' ')
      .map(([role, shard], ordinal) => [uidOf(ordinal), { role: ROLES[role], shard }]),
  );
  const checked = precondition && { uid: uidOf(precondition.of), failure: precondition.failure };
  const answers = roles === undefined ? undefined : { at, members, precondition: checked };
  const handOvers = Object.entries(hooks).map(([ordinal, state]) => [
    `handOver/${uidOf(ordinal)}`,
    state,
  ]);
  const changes = {
    ...desired,
    hooks: Object.fromEntries(handOvers),
    options: { leader, maxUnavailable: 3, ...options },
  };
  return plan({ ...cluster, answers }, desiredOf('StatefulSet', changes, NEW), RUN);
}

function outcomeOf(output) {
  const next = nextOf(output);
  if (output.batch.question) return `ask ${output.batch.question.kind}`;
  if (next.kind === 'writePods') {
    return next.actions.map(({ verb, pod }) => `${verb} ${pod}`).join();
  }
  if (next.kind !== 'hooks') return `${next.kind} ${next.why}`;
  return next.calls
    .map(({ stage, pod, successor }) => `${stage} ${pod} to ${successor?.pod}`)
    .join();
}

const allOld = [old, old, old];
const lastOld = [updated, updated, old];
const pausing = { options: { leader: { ...leader, pauseBefore: true } } };
const guarded = { options: { hooks: { precondition: [hook] } } };

test.for([
  ['no answers yet', allOld, undefined, {}, /^ask roles$/],
  ['old answers', allOld, 'L f f', { at: NOW - 1000 }, /^ask roles$/],
  ['followers, whatever the budget', allOld, 'f f L', {}, /^patch app-1$/],
  [
    'a leader that order.first names',
    allOld,
    'f f L',
    { options: { order: { first: ['app-2'] } } },
    /^patch app-1$/,
  ],
  ['a follower under way', [old, restarting, old], 'f f L', {}, /^wait app-1/],
  ['no leader', allOld, 'f f f', {}, /^wait exactly one leader; no pod/],
  ['two leaders', allOld, 'L f L', {}, /^wait exactly one leader; app-0.*app-2/],
  ['a silent pod that is next', allOld, 'L f ?', {}, /^wait app-2 to tell its role/],
  ['a silent pod that is not next', allOld, '? L f', {}, /^patch app-2$/],
  ['only silent pods', allOld, '? ? ?', {}, /^wait app-\d to tell its role/],
  ['only the leader left', lastOld, 'f f L', {}, /^handOver app-2 to app-[01]$/],
  [
    'a skipped follower',
    [old, updated, old],
    'f f L',
    { options: { skip: ['app-0'] } },
    /^handOver app-2 to app-1$/,
  ],
  [
    'a hand-over under way',
    lastOld,
    'L f f',
    { hooks: { 2: 'running' } },
    /^wait app-2 to hand over/,
  ],
  [
    'a hand-over that changed nothing',
    lastOld,
    'f f L',
    { hooks: { 2: 'passed' } },
    /^wait app-2 to stop leading/,
  ],
  [
    'a hand-over, and no new leader',
    lastOld,
    'f f f',
    { hooks: { 2: 'passed' } },
    /^wait exactly one leader/,
  ],
  ['a hand-over that worked', lastOld, 'L f f', { hooks: { 2: 'passed' } }, /^patch app-2$/],
  [
    'a hand-over that failed',
    lastOld,
    'f f L',
    { hooks: { 2: { failed: 'failed' } } },
    /^failed app-2/,
  ],
  [
    'no hand-over to make',
    lastOld,
    'f f L',
    { options: { leader: { probe: hook, handOver: [] } } },
    /^patch app-2$/,
  ],
  ['a pause, at a follower', allOld, 'f f L', pausing, /^patch app-1$/],
  [
    'a pause, at the leader',
    lastOld,
    'f f L',
    { ...pausing, at: 0 },
    /^wait advance, before the leader app-2/,
  ],
  ['a pause that is over', lastOld, 'f f L', { ...pausing, handOverApproved: true }, /^handOver/],
  ['a broken pod, and no leader', [old, old, unready], 'f f ?', guarded, /^patch app-2$/],
  ['an unready pod that leads', [updated, updated, unready], 'f f L', {}, /^handOver app-2/],
  [
    'a silent pod of a failed release',
    allOld,
    'L f ?',
    { hold: { abandoned: [templateKey(OLD)] } },
    /^patch app-2$/,
  ],
  [
    'the same, and no other leader',
    allOld,
    'f f ?',
    { hold: { abandoned: [templateKey(OLD)] } },
    /^wait exactly one/,
  ],
  ['shards', [updated, old, updated, old], 'fa La fb Lb', {}, /^handOver app-3 to app-2$/],
  [
    'a shard with no leader',
    [old, old, old, old],
    'fa fa fb Lb',
    {},
    /^wait exactly one leader in shard a/,
  ],
  [
    'a shard of one',
    lastOld,
    'fa La Lb',
    {},
    /^wait a ready follower that can take over from app-2/,
  ],
  ['a lone pod', [old], undefined, {}, /^patch app-0$/],
  ['a precondition', allOld, 'L f f', guarded, /^ask precondition$/],
  [
    "another pod's precondition",
    allOld,
    'L f f',
    { ...guarded, precondition: { of: 1 } },
    /^ask precondition$/,
  ],
  [
    'a precondition that holds',
    allOld,
    'L f f',
    { ...guarded, precondition: { of: 2 } },
    /^patch app-2$/,
  ],
  [
    'one that does not',
    allOld,
    'L f f',
    { ...guarded, precondition: { of: 2, failure: 'no quorum' } },
    /^wait .*no quorum/,
  ],
])('with %s', ([, pods, roles, more, outcome]) => {
  expect(outcomeOf(planWith(pods, roles, more))).toMatch(outcome);
});

test('a pod that is elected again gets another hand-over', () => {
  const spent = (roles) =>
    resultOf(planWith(lastOld, roles, { hooks: { 2: 'passed' } }), { slots: [], all: -1, rest: -1 })
      .spentHooks;
  expect([spent('f f L').length, spent('L f f').length]).toEqual([0, 1]);
});

test('a serving pod goes down only alone, as a follower, beside exactly one leader', () => {
  const member = fc.record({
    pod: fc.constantFrom(old, old, updated, restarting, unready),
    role: fc.constantFrom('L', 'f', 'f', 'f', '?'),
    shard: fc.constantFrom('a', 'a', 'a', 'b'),
  });
  let writes = 0;
  const holds = fc.property(fc.array(member, { minLength: 2, maxLength: 6 }), (members) => {
    const roles = members.map(({ role, shard }) => role + shard).join(' ');
    const { podWrites } = planWith(
      members.map(({ pod }) => pod),
      roles,
    );
    const written = podWrites.flatMap(({ outdated, slot }) =>
      outdated ? members[slot.ordinal] : [],
    );
    expect(written.map(({ role }) => role)).not.toContain('L');
    for (const { role, shard } of written.filter(({ pod }) => pod === old)) {
      writes++;
      expect([role, written.length]).toEqual(['f', 1]);
      expect(members.filter((each) => each.shard === shard && each.role === 'L')).toHaveLength(1);
    }
  });
  fc.assert(holds, { ...SEEDED, numRuns: 2000 });
  expect(writes).toBeGreaterThan(20);
});

describe('beforeRollout', () => {
  const options = { hooks: { beforeRollout: [hook] }, maxUnavailable: 3 };

  test.for([
    [undefined, { kind: 'hooks', calls: [{ stage: 'beforeRollout', pod: '' }] }],
    ['running', { kind: 'wait' }],
    [{ failed: 'failed its hook' }, { kind: 'failed', why: 'it failed its hook' }],
    ['passed', { kind: 'writePods' }],
  ])('that is %j', ([state, next]) => {
    const hooks = state ? { 'beforeRollout/': state } : {};
    expect(planFor('DaemonSet', {}, { options, hooks })).toMatchObject({ next, spentHooks: [] });
  });
});

test('with rollback: Never, a template that is reverted moves no pod', () => {
  const hold = { good: NEW, abandoned: [templateKey(OLD)] };
  const nextWith = (rollback) => planFor('StatefulSet', { hold }, { options: { rollback } }).next;
  expect(nextWith('Allowed').kind).toBe('writePods');
  expect(nextWith('Never')).toMatchObject({ kind: 'failed', external: true });
  expect(planFor('StatefulSet', {}, { options: { rollback: 'Never' } }).next.kind).toBe(
    'writePods',
  );
});

test('with rollback: Never, of two revisions from one second the lower number is the earlier', () => {
  const cluster = clusterOf('StatefulSet', {});
  const revisions = cluster.revisions.map((each, index) => ({ ...each, revision: 2 - index }));
  const { next } = planOn({ ...cluster, revisions }, { options: { rollback: 'Never' } });
  expect(next).toMatchObject({ kind: 'failed', external: true });
});
