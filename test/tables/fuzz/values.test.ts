import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { DURATION, formatDuration, milliseconds } from '../../../core/api/duration.js';
import { canonical, fingerprint, same } from '../../../core/api/fingerprint.js';
import { LIMITS } from '../../../core/api/limits.js';
import { initialProgress } from '../../../core/api/progress.js';
import { isDuration } from '../../../core/api/schema.js';
import { options } from '../../../core/api/spec.js';
import { budgetOf, isAmount, partitionOf, readSteps } from '../../../core/api/steps.js';
import { digestOf, isSpellingOf, respell } from '../../../core/objects/image.js';
import { ordinalIn } from '../../../core/objects/ordinals.js';
import { matchesAny, selectorQuery, selects } from '../../../core/objects/selector.js';
import { advance, partitionsOf, stepsOf } from '../../../core/progress/step-state.js';
import { expectBothOutcomes, expectClear, forAll } from './fuzzing.js';
import { ANNOTATION_BYTES, INHERITED, jumble, mutated, oddValue, repeated } from './inputs.js';

describe('durations', () => {
  const UNITS = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
  const pieces = ['0', '1', '9', '365', '.', '-', 'e', ' ', '\n', '١', 'S', ...Object.keys(UNITS)];

  test('a duration is the sum of its parts', () => {
    const part = fc.tuple(fc.nat(9999), fc.constantFrom(...Object.entries(UNITS)));
    forAll(fc.array(part, { minLength: 1, maxLength: 4 }), (parts) => {
      const text = parts.map(([tenths, [unit]]) => `${tenths / 10}${unit}`).join('');
      const tenths = parts.reduce((sum, [count, [, size]]) => sum + count * size, 0);
      expect(text).toMatch(DURATION);
      expect(Math.abs(milliseconds(text) - tenths / 10)).toBeLessThanOrEqual(0.5);
    });
  });

  test('one that is printed reads back, to the second', () => {
    forAll(fc.oneof(fc.nat(2000), fc.integer({ min: 0, max: LIMITS.durationMs })), (ms) => {
      expect(isDuration(formatDuration(ms))).toBe(true);
      expect(milliseconds(formatDuration(ms))).toBe(ms < 1000 ? ms : Math.round(ms / 1000) * 1000);
    });
  });

  test('whatever is accepted is a whole number of milliseconds, up to the limit', () => {
    const accepted: boolean[] = [];
    forAll(
      fc.oneof(jumble(pieces, 4), oddValue),
      (value) => {
        accepted.push(isDuration(value));
        if (!isDuration(value)) return;
        expect(milliseconds(value as string)).toSatisfy(Number.isInteger);
        expect(milliseconds(value as string)).toBeLessThanOrEqual(LIMITS.durationMs);
      },
      1000,
    );
    expectBothOutcomes(accepted);
  });

  test('a very long one is refused', () => {
    const long = repeated(pieces, LIMITS.specBytes);
    forAll(long, (text) => expect(isDuration(text)).toBe(false), 30);
  });
});

describe('amounts and steps', () => {
  const pieces = ['0', '1', '5', '00', '100', '.', '%', '-', 'e', ' ', '\n', 's', 'm', 'pause'];
  const written = fc.oneof(jumble(pieces, 4), fc.nat(20), oddValue);
  const totals = fc.oneof(fc.nat(12), fc.nat(LIMITS.pods));

  test('a percent rounds up as a partition and down as a budget, as exact arithmetic does', () => {
    const hundredths = fc.oneof(
      fc.nat(10_000),
      fc.nat(100).map((whole) => whole * 100),
    );
    forAll(fc.tuple(hundredths, fc.oneof(totals, fc.constant(100))), ([share, total]) => {
      const exact = BigInt(share) * BigInt(total);
      expect(partitionOf([`${share / 100}%`], total)).toBe(Number((exact + 9999n) / 10_000n));
      expect(budgetOf(`${share / 100}%`, total)).toBe(Math.max(1, Number(exact / 10_000n)));
    });
  });

  test('whatever is accepted counts whole pods', () => {
    const accepted: boolean[] = [];
    forAll(fc.tuple(written, totals), ([amount, total]) => {
      accepted.push(isAmount(amount));
      if (!isAmount(amount)) return;
      expect(partitionOf([amount], total)).toSatisfy((n) => Number.isInteger(n) && n <= total);
      expect(budgetOf(amount, total)).toSatisfy((n) => Number.isInteger(n) && n >= 1);
    });
    expectBothOutcomes(accepted);
  });

  test('steps that are accepted can all be run, and end with every pod', () => {
    const accepted: boolean[] = [];
    forAll(fc.array(written, { minLength: 1, maxLength: 2 }), (given) => {
      const { data } = options.safeParse({ steps: given });
      accepted.push(data !== undefined);
      if (!data) return;
      const steps = readSteps(data.steps);
      expect(steps.at(-1)).toEqual({ kind: 'partition', amount: '100%' });
      for (const step of steps) {
        if (step.kind === 'partition') expect(step.amount).toSatisfy(isAmount);
        if (step.kind === 'timer') expect(step.ms).toSatisfy(Number.isSafeInteger);
      }
    });
    expectBothOutcomes(accepted);
  });

  test("advance's payload moves the rollout forward, or is ignored with a reason", () => {
    const waiting = {
      ...initialProgress(),
      steps: [1, 'pause', '50%', 'pause'],
      index: 1,
    };
    const accepted: boolean[] = [];
    const payloads = fc.oneof(mutated({ step: 2, to: 3 }, { to: '75%' }), oddValue);
    forAll(fc.tuple(payloads, totals), ([payload, total]) => {
      const next = advance(waiting, payload, total);
      accepted.push(typeof next !== 'string');
      if (typeof next === 'string') return expectClear(next);
      expect(next.index).toBeGreaterThanOrEqual(waiting.index);
      expect(stepsOf(next)[next.index]).toBeDefined();
      expect(partitionsOf(next).every(isAmount)).toBe(true);
    });
    expectBothOutcomes(accepted);
  });
});

describe('patterns', () => {
  test('a pattern matches what the same regular expression does', () => {
    const matched: boolean[] = [];
    const pair = fc.tuple(jumble(['a', 'b', '.', '*', '*'], 5), jumble(['a', 'b', '.'], 5));
    forAll(
      pair,
      ([pattern, key]) => {
        const model = new RegExp(`^${pattern.replaceAll('.', '\\.').replaceAll('*', '.*')}$`);
        matched.push(model.test(key));
        expect(matchesAny([pattern], key)).toBe(model.test(key));
      },
      1000,
    );
    expectBothOutcomes(matched);
  });

  test('two stars in a row match only what one does', () => {
    expect(matchesAny(['prometheus.io/**'], 'checksum/config')).toBe(false);
    expect(matchesAny(['prometheus.io/**'], 'prometheus.io/port')).toBe(true);
  });

  test('many stars do not backtrack', () => {
    const key = 'a'.repeat(317);
    forAll(
      repeated(['a', '*'], 1000),
      (start) => expect(matchesAny([`${start}b`], key)).toBe(false),
      50,
    );
  });
});

describe('selectors', () => {
  const keys = fc.constantFrom('app', 'example.com/tier', 'constructor', 'toString');
  const values = fc.constantFrom('a', 'b', '');
  const labels = fc.array(fc.tuple(keys, values), { maxLength: 3 }).map(Object.fromEntries);
  const requirement = fc.oneof(
    fc.record({ key: keys, operator: fc.constantFrom('Exists', 'DoesNotExist') }),
    fc.record({
      key: keys,
      operator: fc.constantFrom('In', 'NotIn'),
      values: fc.array(values, { minLength: 1, maxLength: 2 }),
    }),
  );
  const selectors = fc.record(
    { matchLabels: labels, matchExpressions: fc.array(requirement, { maxLength: 2 }) },
    { requiredKeys: [] },
  );

  /** Reads a query by the grammar that Kubernetes documents for `labelSelector`. */
  function queryMatches(query: string, present: Map<string, string>): boolean {
    return (query.match(/(?:\([^)]*\)|[^,])+/g) ?? []).every((term) => {
      const [, key = '', operator, set = ''] = /^(\S+) (in|notin) \((.*)\)$/.exec(term) ?? [];
      const isIn = set.split(',').some((value) => present.get(key) === value);
      if (operator) return operator === 'in' ? isIn : !isIn;
      const [name = '', value] = term.split('=');
      if (value !== undefined) return present.get(name) === value;
      return name.startsWith('!') ? !present.has(name.slice(1)) : present.has(name);
    });
  }

  test('a selector and its query select the same pods', () => {
    const selected: boolean[] = [];
    forAll(fc.tuple(selectors, labels), ([selector, present]) => {
      const expected = queryMatches(selectorQuery(selector), new Map(Object.entries(present)));
      selected.push(expected);
      expect(selects(selector, present)).toBe(expected);
    });
    expectBothOutcomes(selected);
  });
});

describe('image references', () => {
  const digest = `sha256:${'ab'.repeat(32)}`;
  const pieces = ['a', '0', ':', '/', '.', '@', '-', '\n', 'sha', 'sha256:', 'docker.io/', digest];
  /** A repository as it may be written, and as a runtime reports it. */
  const repositories = fc.constantFrom(
    ['redis', 'docker.io/library/redis'],
    ['library/redis', 'docker.io/library/redis'],
    ['docker.io/redis', 'docker.io/library/redis'],
    ['index.docker.io/team/app', 'docker.io/team/app'],
    ['team/app', 'docker-pullable://team/app'],
    ['localhost/app', 'localhost/app'],
    ['localhost:5000/app', 'localhost:5000/app'],
    ['registry.example:443/a/b', 'registry.example:443/a/b'],
  );
  const tags = fc.option(fc.stringMatching(/^\w[\w.-]{0,8}$/), { nil: undefined });

  test('a restart adds the running digest to the tag, and the next one removes it', () => {
    forAll(fc.tuple(repositories, tags), ([[repository, reported], tag]) => {
      const written = tag === undefined ? repository : `${repository}:${tag}`;
      const imageId = `${reported}@${digest}`;
      const first = respell(written, written, imageId) as string;
      const second = respell(first, written, imageId) as string;
      expect(first).toBe(`${repository}:${tag ?? 'latest'}@${digest}`);
      expect(second).toBe(written);
      expect(respell(second, written, imageId)).toBe(first);
      expect(digestOf(imageId)).toBe(digest);
      expect(respell(written, written, `${reported}-other@${digest}`)).toBeUndefined();
    });
  });

  test("a template's own digest stays through any number of restarts, and so does its tag", () => {
    forAll(fc.tuple(repositories, tags), ([[repository, reported], tag]) => {
      const tagged = tag === undefined ? repository : `${repository}:${tag}`;
      const written = `${tagged}@${digest}`;
      for (let [image, restarts] = [written, 0]; restarts < 4; restarts++) {
        const next = respell(image, written, `${reported}@${digest}`) as string;
        expect(next).not.toBe(image);
        expect([next.startsWith(tagged), digestOf(next)]).toEqual([true, digest]);
        expect(isSpellingOf(next, written)).toBe(true);
        image = next;
      }
    });
  });

  test('any text gives another spelling of the reported digest, or none', () => {
    const check = (text: string) => {
      const spelled = respell(text, text, `${text.split('@')[0]}@${digest}`);
      if (spelled === undefined) return;
      expect(spelled).not.toBe(text);
      expect(digestOf(spelled)).toBe(digest);
      expect(text.endsWith(digestOf(text) ?? '')).toBe(true);
    };
    forAll(jumble(pieces), check);
    forAll(repeated(pieces, ANNOTATION_BYTES), check, 30);
  });
});

test('an ordinal is read only from the name that Kubernetes would give that pod', () => {
  const read: boolean[] = [];
  const rest = jumble(['0', '1', '9'.repeat(9), '-', 'a', '.', 'e', '\n'], 3);
  forAll(fc.tuple(fc.constantFrom('a', 'a-1'), rest), ([prefix, suffix]) => {
    const ordinal = ordinalIn(`a-${suffix}`, prefix);
    read.push(ordinal !== undefined);
    if (ordinal !== undefined) expect(`${prefix}-${ordinal}`).toBe(`a-${suffix}`);
  });
  expectBothOutcomes(read);
});

describe('fingerprints', () => {
  const key = fc.oneof(fc.constantFrom(...INHERITED, '1', '10', '9'), fc.string({ maxLength: 2 }));
  const entries = fc.uniqueArray(fc.tuple(key, oddValue), { selector: ([name]) => name });

  test('the order of keys, and keys that are null, make no difference', () => {
    forAll(entries, (pairs) => {
      const others = [['absent', null], ...pairs.toReversed()];
      expect(fingerprint(Object.fromEntries(others))).toBe(fingerprint(Object.fromEntries(pairs)));
    });
  });

  test('a value under any key makes a difference', () => {
    forAll(fc.tuple(entries, key), ([pairs, name]) => {
      const [a, b] = ['a', 'b'].map((value) => Object.fromEntries([...pairs, [name, value]]));
      expect(same(a, b)).toBe(false);
      expect(canonical(JSON.parse(canonical(a)))).toBe(canonical(a));
    });
  });

  test('every JSON value has one', () => {
    forAll(oddValue, (value) => expect(fingerprint(value)).toMatch(/^[0-9a-z]{14}$/));
  });
});
