import { describe, expect, test } from 'vitest';
import { asSummary } from '../../core/api/text.js';
import { configNotRolledBack } from '../../core/preview/config-rollback.js';
import { describeChange } from '../../core/preview/planned-steps.js';
import { old, templateOf } from './planner/builders.js';
import { planFor } from './planner/outcome.js';

const withEnv = (values: Record<string, string>) =>
  templateOf('app:1', { env: Object.entries(values).map(([name, value]) => ({ name, value })) });
const sized = (resources: object) => templateOf('app:1', { resources });

test.for([
  [withEnv({ A: 'x', LEVEL: 'secret' }), withEnv({ A: 'x', LEVEL: 'other' }), 'env LEVEL of app'],
  [withEnv({ OLD: 'secret' }), withEnv({ NEW: 'secret' }), 'env OLD, NEW of app'],
  [withEnv({ A: '1', B: '2' }), withEnv({ B: '2', A: '1' }), 'env of app'],
  [
    sized({ requests: { cpu: '100m' } }),
    sized({ requests: { cpu: '200m' }, limits: { memory: '1Gi' } }),
    'resources of app (cpu request 100m → 200m, memory limit none → 1Gi)',
  ],
] as const)('a change names variables and amounts, and no value (%#)', ([from, to, words]) => {
  expect(describeChange(from, to)).toBe(words);
});

describe("a batch's row in the timeline", () => {
  const sixAtOnce = { options: { maxUnavailable: 6 } };
  const pods = Array(6).fill(old);

  test.for([
    ['StatefulSet', 'app-5, -4, -3, -2, -1, -0: in place'],
    ['Deployment', 'app-old-0, -1, -2, -3, -4, -5: in place'],
  ] as const)('names the pods of a %s', ([kind, row]) => {
    expect(planFor(kind, { pods }, sixAtOnce).next.summary).toContain(row);
  });

  test('gives the amounts of a resize', () => {
    const [before, after] = ['1', '2'].map((cpu) => sized({ requests: { cpu } }));
    expect(planFor('StatefulSet', { old: before, new: after }).next.summary).toContain(
      'resize in place, app (cpu request 1 → 2)',
    );
  });
});

describe('a summary, which the Temporal UI shows both as plain text and as Markdown', () => {
  test.for(['OPS_77 a_b_c', 'sts/cache[0] & 2 * 3 < 7 | ~ x', 'checks[0].query'])(
    'leaves %j as it is',
    (text) => expect(asSummary(text)).toBe(text),
  );

  test.for(['*a* _b_ ~~c~~', '![x](http://u)', '<img src=u>', '[x]: u', '&lt; \\*'])(
    'keeps the look of %j, with no Markdown in force',
    (text) => {
      const summary = asSummary(text);
      expect(summary.replaceAll('\u200a', '')).toBe(text);
      expect(summary).not.toMatch(/[*<~\\]\S|(^| )_\S|\][(:[]|&\w+;/);
    },
  );
});

test('a rollback names the config that both templates read, and no other', () => {
  const reading = (configMap: string, secret: string) =>
    templateOf('app:1', {
      envFrom: [{ configMapRef: { name: configMap } }, { secretRef: { name: secret } }],
    });
  expect(configNotRolledBack(reading('a-2', 'keys'), reading('a-1', 'keys'))).toMatch(
    /^config is not rolled back.* to Secret keys$/,
  );
  expect(configNotRolledBack(reading('a-2', 'b-2'), reading('a-1', 'b-1'))).toBeUndefined();
});
