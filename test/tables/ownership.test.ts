import fc from 'fast-check';
import { expect, test } from 'vitest';
import { type Ownership, withoutStayput } from '../../core/ownership/field-managers.js';
import { withChange } from '../../core/ownership/last-applied.js';
import { type Entry, pathsOf, withPaths } from '../../core/ownership/managed-fields.js';
import { originOf } from '../../core/ownership/origin.js';

/** Fields are written as `spec replicas`. */
const entry = (manager: string, operation: string, ...fields: string[]): Entry =>
  withPaths(
    { manager, operation },
    fields.map((field) =>
      field.split(' ').map((part) => (/^(\.|k:)/.test(part) ? part : `f:${part}`)),
    ),
  );
const helm = (...fields: string[]) => entry('helm', 'Apply', 'spec selector', ...fields);
const stayput = (...fields: string[]) => entry('stayput', 'Update', ...fields);
const settle = (given: Partial<Ownership>) =>
  withoutStayput({
    ...{ now: [], before: [], strategyField: 'strategy', strategyIsNew: false },
    ...{ lasting: ['replicas', 'paused'], kept: [], ...given },
  });

const HOLD = 'metadata annotations stayput.dev/hold';
const NOTES = 'spec template metadata annotations';

test.each<[string, Partial<Ownership>, Entry[] | undefined]>([
  [
    'an added field goes to the owner of the manifest',
    { now: [helm(), stayput('spec template env', HOLD)] },
    [helm('spec template env'), stayput(HOLD)],
  ],
  [
    'a tool that applies one field is given no other',
    { now: [entry('injector', 'Apply', 'spec template a'), stayput('spec template image')] },
    [entry('injector', 'Apply', 'spec template a')],
  ],
  [
    "the image of someone else's container goes to nobody, as the next apply would remove it",
    { now: [helm(), stayput('spec template containers k:injected image')] },
    [helm()],
  ],
  [
    'a tool that lost its only field gets it back',
    {
      before: [helm(), entry('updater', 'Apply', 'spec template image')],
      now: [helm(), stayput('spec template image')],
    },
    [helm(), entry('updater', 'Apply', 'spec template image')],
  ],
  [
    'replicas go to nobody who did not apply them, as the next apply would reset them to 1',
    { before: [helm()], now: [helm(), stayput('spec replicas')] },
    [helm()],
  ],
  [
    'a restart goes to nobody, nor does the map that holds it',
    { now: [helm(), stayput(`${NOTES} .`, `${NOTES} kubectl.kubernetes.io/restartedAt`)] },
    [helm()],
  ],
  [
    'the hold goes to nobody',
    { before: [helm()], now: [helm(), stayput('spec paused', 'spec strategy type')] },
    [helm()],
  ],
  [
    'a strategy that the change asked for goes to the owner',
    { strategyIsNew: true, now: [helm(), stayput('spec strategy type')] },
    [helm('spec strategy type')],
  ],
  [
    'a kept field stays',
    {
      kept: ['retention'],
      now: [helm(), stayput('spec retention whenScaled', 'spec replicas')],
    },
    [helm(), stayput('spec retention whenScaled')],
  ],
  ['its own annotations call for no write', { now: [helm(), stayput(HOLD)] }, undefined],
])('%s', (_what, given, expected) => {
  expect(settle(given)).toEqual(expected);
});

test('no other manager loses a field, and a second pass finds nothing to do', () => {
  const fields = fc.subarray([
    ...[HOLD, 'metadata annotations .', 'spec replicas', 'spec paused', 'spec strategy type'],
    ...['spec template image', 'spec template env .', 'spec template env a', `${NOTES} a`],
  ]);
  const property = fc.property(fields, fields, fields, (earlier, theirs, ours) => {
    const [before, owner] = [[helm(...earlier)], helm(...theirs)];
    const now = settle({ before, now: [owner, stayput(...ours)] }) ?? [owner, stayput(...ours)];
    expect(pathsOf(now[0])).toEqual(expect.arrayContaining(pathsOf(owner).filter(isLeaf)));
    expect(settle({ now })).toBeUndefined();
  });
  const isLeaf = (path: string[]) => path.at(-1) !== '.';
  fc.assert(property, { seed: 1 });
});

test("the last applied configuration takes a change, and nobody else's fields", () => {
  const app = { name: 'app', image: 'app:1' };
  const live = (more: object) => ({
    dnsPolicy: 'ClusterFirst',
    containers: [
      { ...app, imagePullPolicy: 'Always', ...more },
      { name: 'injected', ...more },
    ],
  });
  const [a, b] = ['A', 'B'].map((name) => ({ name, value: '1' }));
  const [v1, v2] = [live({ env: [a] }), live({ image: 'app:2', env: [a, b], args: ['-v'] })];
  const changed = withChange({ containers: [app] }, v1, v2);
  expect(changed).toEqual({ containers: [{ ...app, image: 'app:2', env: [b], args: ['-v'] }] });
  expect(withChange(changed, v2, v1)).toEqual({ containers: [app] });
});

test.for([
  ['a second apart', { helm: '01', operator: '00' }, 'helm'],
  ['in one second', { helm: '01', kubectl: '00', operator: '01' }, 'helm or operator'],
])("a template's last writer, of those who wrote %s", ([, seconds, manager]) => {
  const managedFields = Object.entries(seconds).map(([name, second]) => ({
    ...entry(name, 'Update', 'spec template spec'),
    time: `2026-01-01T00:00:${second}Z`,
  }));
  expect(originOf({ metadata: { managedFields } })).toEqual({
    manager,
    time: '2026-01-01T00:00:01Z',
  });
});
