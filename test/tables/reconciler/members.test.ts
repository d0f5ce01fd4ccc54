import { expect, test } from 'vitest';
import { KEYS } from '../../../core/api/keys.js';
import { membersObjects } from '../../../core/disruption/role.js';
import { decide } from '../../../core/managed/decide.js';
import { withMark } from '../../../core/stored/disruption-mark.js';
import { NOW, recreated } from '../planner/builders.js';
import { type Given, observedOf } from './builders.js';

const RELEVANT = [
  'markMembers',
  'unmarkMembers',
  'startDisruption',
  'markSurplus',
  'expireMark',
  'warn',
];
const cordoned = { cordoned: true };
const scaledTo = (replicas: number) => ({ spec: { replicas } });
const marked = (mark: object) => ({ firstPod: { annotations: withMark(mark) } });
const eviction = { since: NOW, askedAt: NOW };

/** `by` is the installation whose Role marks the workload: empty for someone else's Role, null for none. */
function decisionOn({ by = 'ours', ...given }: Given & { by?: string | null }) {
  const pods = [recreated, recreated, recreated];
  const observed = observedOf({ options: '{ recipe: etcd }', pods, ...given });
  const members = membersObjects(observed.target, observed.workload, by ?? '', false);
  if (by === '') {
    for (const { metadata } of Object.values(members)) delete metadata.labels[KEYS.guard];
  }
  return decide({ ...observed, members: by === null ? {} : members });
}

test.for([
  ['is at rest', {}, ''],
  ['has no Role', { by: null }, 'markMembers'],
  ['has OnDelete, and its controller is not bound', { holder: 'OnDelete' }, 'markMembers'],
  ['has no members any more', { options: '{}' }, 'unmarkMembers'],
  ['never had any', { options: '{}', by: null, ...scaledTo(2) }, 'markSurplus'],
  ['is scaled in', scaledTo(2), 'startDisruption'],
  ['is scaled to nothing', scaledTo(0), 'markSurplus'],
  ['is scaled in with invalid options', { options: '{ recipe: etc }', ...scaledTo(2) }, 'warn'],
  ["is scaled in under another's name", { by: '', ...scaledTo(2) }, 'warn, startDisruption'],
  ["is another installation's", { by: 'theirs', nodes: { n0: cordoned } }, ''],
  ['has a pod on a cordoned node', { nodes: { n0: cordoned } }, 'startDisruption'],
  ['has only cordoned nodes', { nodes: { n0: cordoned, n1: cordoned, n2: cordoned } }, ''],
  [
    'has a blocked eviction',
    marked({ eviction: { ...eviction, why: 'x' } }),
    'expireMark, startDisruption',
  ],
  ['had one, which was given up', marked({ eviction }), 'expireMark'],
  ['has a damaged mark', { firstPod: { annotations: { [KEYS.disruption]: '{"turn":1}' } } }, ''],
])('a StatefulSet with members that %s', ([, given, expected]) => {
  const kinds = decisionOn(given).actions.map(({ kind }) => kind);
  expect(kinds.filter((kind) => RELEVANT.includes(kind)).join(', ')).toBe(expected);
});

test('a drain that has stopped asking is no longer shown, but keeps its first try for the timeout', () => {
  const expiryOf = (mark: object) =>
    decisionOn(marked(mark)).actions.find(({ kind }) => kind === 'expireMark');
  expect(expiryOf({ eviction: { ...eviction, why: 'x' } })).toMatchObject({
    notBefore: NOW + 30_000,
    change: { eviction: { ...eviction, why: undefined } },
  });
  expect(expiryOf({ eviction })).toMatchObject({
    notBefore: NOW + 630_000,
    change: { eviction: undefined },
  });
});
