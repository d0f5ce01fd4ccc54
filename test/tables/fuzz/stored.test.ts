import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { canonical } from '../../../core/api/fingerprint.js';
import { KEYS } from '../../../core/api/keys.js';
import { KINDS } from '../../../core/api/target.js';
import { suspensionOf } from '../../../core/hold/retention.js';
import type { Pod, StatefulSet } from '../../../core/objects/objects.js';
import { readManaged } from '../../../core/options/managed.js';
import { OPTIONS_BYTES } from '../../../core/options/rollout-annotation.js';
import { handledOf } from '../../../core/stored/handled.js';
import { formatHold, parseHold } from '../../../core/stored/hold-annotation.js';
import type { Hold } from '../../../core/stored/hold.js';
import { changesBetween, withChanges } from '../../../core/stored/json-changes.js';
import { readRecord } from '../../../core/stored/pod-record.js';
import { NOW } from '../planner/builders.js';
import { expectBothOutcomes, expectClear, forAll, valueOrRefusal, withinLimit } from './fuzzing.js';
import { type Situation, decideIn, holdOf, recordsAt } from './held-workloads.js';
import {
  ANNOTATION_BYTES,
  YAML_PIECES,
  jumble,
  mistyped,
  mutated,
  oddValue,
  repeated,
} from './inputs.js';
import { options } from './samples.js';

const json = (value: unknown) => JSON.stringify(value);

function annotated<T = StatefulSet>(key: string, text: string): T {
  const spec = { updateStrategy: { type: 'OnDelete' }, volumeClaimTemplates: [{}] };
  return { metadata: { annotations: { [key]: text } }, spec } as T;
}

function damaged(...valid: unknown[]): fc.Arbitrary<string> {
  const texts = { arbitrary: mutated(...valid).map(json), weight: 8 };
  return fc.oneof(texts, mistyped(valid.map(json)), oddValue.map(json));
}

describe('the annotation stayput.dev/rollout', () => {
  const read = (text: string) => readManaged({ workload: annotated(KEYS.rollout, text) })!;

  /** Whether it gave options. If not, it must say why. */
  function readsOrExplains(text: string): boolean {
    const { options: given, problem } = read(text);
    if (given) expect(read(json(given)).options).toEqual(JSON.parse(json(given)));
    else expectClear(problem ?? '');
    return given !== undefined;
  }

  test('JSON and YAML read the same', () => {
    forAll(
      mutated({ ...options, group: 'a' }),
      (value) => {
        const quoted = { defaultStringType: 'QUOTE_DOUBLE', aliasDuplicateObjects: false } as const;
        expect(read(stringify(value, quoted))).toEqual(read(json(value)));
      },
      50,
    );
  });

  test('damaged text gives options or a problem', () => {
    const accepted: boolean[] = [];
    const texts = fc.oneof(damaged(options), mistyped([stringify(options)]), jumble(YAML_PIECES));
    forAll(texts, (text) => accepted.push(readsOrExplains(text)), 150);
    expectBothOutcomes(accepted);
  });

  test('so does text of the largest size', () => {
    forAll(repeated(YAML_PIECES, OPTIONS_BYTES - 100), readsOrExplains, 4);
    forAll(repeated(YAML_PIECES, ANNOTATION_BYTES), readsOrExplains, 20);
  });
});

describe('holds and pod records', () => {
  const records = [...recordsAt(NOW), ...recordsAt(0)];
  const situations = fc.record({
    kind: fc.constantFrom(...KINDS),
    mode: fc.constantFrom('move', 'end', 'rest', 'stall'),
    rollingBack: fc.boolean(),
    patched: fc.boolean(),
  });
  const recordIn = (text: string) => readRecord(annotated<Pod>(KEYS.record, text));

  function expectDecision(situation: Situation): string {
    const { next, records: written, heldAgain } = decideIn(situation);
    expect(json(next)).not.toMatch(/\[object |undefined|NaN/);
    for (const record of written) expect(recordIn(record).damage).toBeUndefined();
    const again = heldAgain && valueOrRefusal(heldAgain);
    if (again) expect(parseHold(formatHold(again.hold)).damage).toBeUndefined();
    return next.kind;
  }

  test.for(KINDS)('the undamaged %s of these tests is held, and its pods are updated', (kind) => {
    const hold = formatHold(holdOf(kind, false));
    const situation = { kind, hold, record: '{}', rollingBack: false, patched: false };
    expect(expectDecision({ ...situation, mode: 'move' })).toBe('writePods');
    for (const record of records) expect(recordIn(json(record)).value).toEqual(record);
  });

  test('whatever a hold says, there is a decision', () => {
    const accepted: boolean[] = [];
    const holds = new Map(
      KINDS.flatMap((kind) =>
        [true, false].map((back) => [`${kind} ${back}`, damaged(holdOf(kind, back))]),
      ),
    );
    const inputs = situations.chain((situation) =>
      fc.record({
        situation: fc.constant(situation),
        hold: holds.get(`${situation.kind} ${situation.rollingBack}`)!,
        record: fc.constantFrom('{}', ...records.map(json)),
      }),
    );
    forAll(
      inputs,
      ({ situation, hold, record }) => {
        const { value, damage } = parseHold(hold);
        accepted.push(value !== undefined);
        if (value) expect(parseHold(formatHold(value)).value).toEqual(value);
        else expectClear(damage ?? '');
        expectDecision({ ...situation, hold, record });
      },
      300,
    );
    expectBothOutcomes(accepted);
  });

  test("whatever a pod's record says, there is a decision", () => {
    const accepted: boolean[] = [];
    forAll(
      fc.tuple(situations, damaged(...records)),
      ([situation, record]) => {
        const { value, damage } = recordIn(record);
        accepted.push(value !== undefined);
        if (!value) expectClear(damage ?? '');
        const hold = formatHold(holdOf(situation.kind, situation.rollingBack));
        expectDecision({ ...situation, hold, record });
      },
      300,
    );
    expectBothOutcomes(accepted);
  });

  test('a template comes back from its changes from another', () => {
    const { good } = holdOf('Deployment', false);
    // The API server stores no null in a list.
    const templates = mutated(good).filter((each) => !/[[,]null/.test(json(each)));
    forAll(fc.tuple(templates, templates), ([from, to]) => {
      const changes = JSON.parse(json(changesBetween(from, to)));
      expect(canonical(withChanges(from, changes))).toBe(canonical(to));
    });
  });

  describe('a hold that stores templates as changes', () => {
    const hold = holdOf('Deployment', false);
    const withStored = (changes: unknown, good = hold.good) =>
      json({ ...hold, good, replicaSets: { ...hold.replicaSets, templates: {}, changes } });

    test('gives templates or a reason when the changes are damaged', () => {
      const accepted: boolean[] = [];
      const changes = {
        a: [[['spec', 'containers', 0, 'image'], 'app:3'], [['metadata', 'labels']]],
      };
      forAll(mutated(changes), (each) => {
        const { value, damage } = parseHold(withStored(each));
        accepted.push(value !== undefined);
        if (!value) expectClear(damage ?? '');
      });
      expectBothOutcomes(accepted);
    });

    const numbered = <T>(count: number, value: T) =>
      Object.fromEntries(Array.from({ length: count }, (_, n) => [`k${n}`, value]));
    const wide: Hold['good'] = { ...hold.good, metadata: { labels: numbered(10_000, '') } };

    test.for([
      ['copies of a large template', numbered(10_000, [])],
      ['changes to a large map', numbered(2, Array(2000).fill([['metadata', 'labels', 'a'], '']))],
    ] as const)('does not run away on thousands of %s', ([, changes]) => {
      const text = withStored(changes, wide);
      expect(text.length).toBeLessThan(ANNOTATION_BYTES);
      const { value, damage } = withinLimit(() => parseHold(text));
      if (!value) expectClear(damage ?? '');
    });
  });

  test('nesting of the largest size is damage', () => {
    const deep = '['.repeat(ANNOTATION_BYTES / 2 - 2000) + ']'.repeat(ANNOTATION_BYTES / 2 - 2000);
    const hold = formatHold(holdOf('DaemonSet', false)).replace(
      '"minReadySeconds":0',
      `"a":${deep}`,
    );
    expectClear(parseHold(hold).damage ?? '');
    expectClear(recordIn(`{"later":${deep}}`).damage ?? '');
  });
});

test('stayput.dev/handled is well formed, or counts as absent', () => {
  const accepted: boolean[] = [];
  forAll(
    damaged({ template: 'a', rejected: true }),
    (text) => {
      const handled = handledOf(annotated(KEYS.handled, text));
      accepted.push(handled !== undefined);
      if (!handled) return;
      expect(handled.template).toBeTypeOf('string');
      expect(handled.rejected ?? false).toBeTypeOf('boolean');
    },
    100,
  );
  expectBothOutcomes(accepted);
});

test('stayput.dev/when-scaled is well formed, or counts as absent', () => {
  const accepted: boolean[] = [];
  forAll(
    damaged({ whenScaled: 'Delete', kept: ['a-1', 'a-2'] }),
    (text) => {
      const suspension = suspensionOf(annotated(KEYS.retention, text));
      accepted.push(suspension !== undefined);
      if (!suspension) return;
      expect(suspension.whenScaled).toBe('Delete');
      for (const pod of suspension.kept) expect(pod).toBeTypeOf('string');
    },
    100,
  );
  expectBothOutcomes(accepted);
});
