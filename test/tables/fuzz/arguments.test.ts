import { CommanderError, InvalidArgumentError } from 'commander';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { count, port, duration } from '../../../cli/flag-values.js';
import { type SpecFlags, readSpec } from '../../../cli/input/spec.js';
import { readSubject, readTarget } from '../../../cli/input/target.js';
import { createProgram } from '../../../cli/program.js';
import { parseSpec } from '../../../core/api/spec.js';
import { idOf, subjectOfId } from '../../../core/api/subject.js';
import { KINDS, commandLineName } from '../../../core/api/target.js';
import {
  expectBothOutcomes,
  expectClearRefusal,
  forAll,
  forAllAsync,
  valueOrRefusal,
} from './fuzzing.js';
import { INHERITED, jumble, oddKey, repeated } from './inputs.js';

const names = fc.oneof(
  fc.stringMatching(/^[a-z0-9]([-a-z0-9]{0,8}[a-z0-9])?$/),
  fc.constantFrom('default', 'fleet', 'scale', 'constructor'),
);
const targets = fc.record({ kind: fc.constantFrom(...KINDS), name: names, namespace: names });
const TARGET_PIECES = [
  'sts/',
  'deploy',
  'fleet/',
  '.apps',
  '/',
  '.',
  '-',
  'a',
  'A',
  '\n',
  ...INHERITED,
];
/** Linux passes no longer argument to a program. */
const ARGUMENT_BYTES = 128 * 1024;

test('a target reads back from how it is printed, and from its workflow ID', () => {
  forAll(fc.tuple(targets, oddKey), ([target, taskQueue]) => {
    const [word = '', , namespace] = commandLineName(target).split(' ');
    expect(readTarget([word], namespace)).toEqual(target);
    expect(subjectOfId(taskQueue, idOf(taskQueue, target), { target })).toEqual(target);
    const fleet = { fleet: target.name };
    expect(subjectOfId(taskQueue, idOf(taskQueue, fleet), fleet)).toEqual(fleet);
  });
});

test('any words are refused, or name a target that the worker accepts', () => {
  const accepted: boolean[] = [];
  const check = ([words, namespace]: [string[], string | undefined]) => {
    const subject = valueOrRefusal(() => readSubject(words, namespace));
    accepted.push(subject !== undefined);
    if (subject && 'kind' in subject) {
      expect(parseSpec({ target: subject }).target).toEqual(subject);
    }
  };
  const word = jumble(TARGET_PIECES, 3);
  const typed = fc.oneof(
    fc.array(word, { maxLength: 2 }),
    word.map((name) => [`sts/${name}a`]),
  );
  forAll(fc.tuple(typed, fc.option(oddKey, { nil: undefined, freq: 2 })), check, 500);
  forAll(repeated(TARGET_PIECES, ARGUMENT_BYTES), (word) => check([[word], undefined]), 30);
  expectBothOutcomes(accepted);
});

test.for([
  ['count', count, 0, 999_999_999],
  ['port', port, 0, 65_535],
  ['span', duration, 1, 2 ** 31 - 1],
] as const)('a %s is a whole number in its range, or is refused', ([, read, min, max]) => {
  const accepted: boolean[] = [];
  const pieces = ['0', '1', '9', '65536', '.', '-', 'e', 'x', ' ', '\n', 's', 'ms', 'd'];
  forAll(jumble(pieces, 3), (text) => {
    try {
      expect(read(text)).toSatisfy(
        (value) => Number.isInteger(value) && value >= min && value <= max,
      );
      accepted.push(true);
    } catch (error) {
      if (!(error instanceof InvalidArgumentError)) throw error;
      accepted.push(false);
    }
  });
  expectBothOutcomes(accepted);
});

test("any of rollout's flags, with any values, give a spec or are refused", async () => {
  /** Parses the arguments as the command does, and stops before it would connect. */
  async function read(args: string[]) {
    const program = createProgram('stayput', '0.1.0', () => undefined);
    const rollout = program.commands.find((command) => command.name() === 'rollout')!;
    rollout.action(() => undefined);
    program.parse(['rollout', ...args], { from: 'user' });
    return readSpec(rollout.args, rollout.optsWithGlobals<SpecFlags>());
  }
  const flag = fc.constantFrom(
    ...['--image', '--patch', '--steps', '--strategy', '--max-unavailable', '--min-ready', '--pin'],
    ...['--timeout', '--skip', '--skip-init', '--live-annotation', '--drain', '--reason', '-n'],
  );
  const pieces = ['app=', 'a:2', '__proto__=', 'sts/b', ',', '=', '1', '%', 's', 'pause', '{', '}'];
  const pairs = fc.array(fc.tuple(flag, fc.oneof(jumble(pieces, 3), oddKey)), { maxLength: 2 });
  const accepted: boolean[] = [];
  await forAllAsync(pairs, async (given) => {
    const result = await read(['sts/cache', ...given.map((pair) => pair.join('='))]).catch(
      (error) => (error instanceof CommanderError ? undefined : expectClearRefusal(error)),
    );
    accepted.push(result !== undefined);
  });
  expectBothOutcomes(accepted);
});

test('every image that --image names is in the spec, or the flag is refused', async () => {
  await forAllAsync(
    fc.oneof(names, fc.constantFrom(...INHERITED)),
    async (name) => {
      const read = await readSpec(['sts/cache'], { image: [`${name}=a:2`] }).catch(
        expectClearRefusal,
      );
      if (read) expect(Object.entries(read.spec.change?.images ?? {})).toEqual([[name, 'a:2']]);
    },
    50,
  );
});
