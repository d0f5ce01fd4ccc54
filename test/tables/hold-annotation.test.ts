import fc from 'fast-check';
import { expect, test } from 'vitest';
import { fitHold, formatHold, parseHold } from '../../core/stored/hold-annotation.js';
import { changesBetween, withChanges } from '../../core/stored/json-changes.js';
import { SEEDED } from './promises/model.js';

const template = (image: string, value: string) => ({
  metadata: { labels: { app: 'web' } },
  spec: { containers: [{ name: 'app', image, env: [{ name: 'BIG', value }] }] },
});

const holdWith = (good, next) => ({
  format: 2,
  holder: { kind: 'spec' },
  rollout: 'run',
  writer: 'run',
  start: { id: 'run', since: 0, olderPods: [] },
  strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: '200%', maxUnavailable: 0 } },
  good,
  template: 'next',
  abandoned: [],
  admitted: {},
  injectorLabels: [],
  replicaSets: { destination: 'web-1', spansSets: false, bases: {}, templates: { next } },
});

test('a large template is stored once, and read back whole', () => {
  const big = 'x'.repeat(143_360);
  const hold = holdWith(template('web:1', big), template('web:2', big));
  expect(formatHold(hold).length).toBeLessThan(big.length + 1024);
  expect(parseHold(formatHold(hold)).value).toEqual(hold);
  expect(fitHold(hold, 200_000)).toBe(hold);
});

test('a second template that has no room is left out, and the last good one is kept', () => {
  const hold = holdWith(
    template('web:1', 'x'.repeat(143_360)),
    template('web:2', 'y'.repeat(143_360)),
  );
  const { good, replicaSets } = parseHold(formatHold(fitHold(hold, 200_000))).value!;
  expect([good, replicaSets?.templates]).toEqual([hold.good, {}]);
});

test.for([
  ['not json', 'it is not JSON'],
  ['null', 'it is not a JSON object'],
  [
    JSON.stringify(holdWith({ spec: { containers: [null] } }, {})),
    'good.spec.containers[0] is not valid',
  ],
])('a damaged hold says what is wrong with it (%#)', ([text, damage]) => {
  expect(parseHold(text)).toEqual({ damage });
});

test('the changes between two values turn one into the other, also after being stored', () => {
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 3 },
      fc.nat(3),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom('a', 'b', '0'), tie('value'), { noNullPrototype: true }),
    ),
  }));
  const stored = (json) => JSON.parse(JSON.stringify(json));
  const property = fc.property(value, value, (from, to) => {
    expect(stored(withChanges(from, stored(changesBetween(from, to))))).toEqual(to);
  });
  fc.assert(property, { ...SEEDED, numRuns: 2000 });
});
