import { expect, test } from 'vitest';
import type { Workload } from '../../core/objects/objects.js';
import { readManaged } from '../../core/options/managed.js';
import { OPTIONS_BYTES } from '../../core/options/rollout-annotation.js';

const read = (text: string) =>
  readManaged({
    workload: {
      metadata: { annotations: { 'stayput.dev/rollout': text } },
      spec: { updateStrategy: { type: 'OnDelete' } },
    } as unknown as Workload,
  });

const keys = (count: number) => Array.from({ length: count }, (_, n) => n.toString(36));
const aliasBomb = keys(9)
  .map((n) => `a${n}: &a${n} [${Array(9).fill(n === '0' ? 'x' : `*a${Number(n) - 1}`)}]`)
  .join('\n');

test.each([
  ['45,000 keys', `{${keys(45_000)}}`, 'larger than 32 KiB'],
  ['too many bytes in few characters', `reason: ${'€'.repeat(11_000)}`, 'larger than 32 KiB'],
  ['as many keys as fit', `{${keys(8000)}}`, 'unknown key'],
  ['a repeated key', '{ timeout: 1m, timeout: 2m }', 'timeout is given twice'],
  ['aliases that multiply', aliasBomb, 'alias count'],
  ['as many aliases as fit', `skip: [&a x${', *a'.repeat(8000)}]`, 'alias count'],
  ['an alias of itself', 'skip: &a [*a, *a]', 'nested more than'],
  ['deep nesting', `skip: ${'['.repeat(100)}${']'.repeat(100)}`, 'nested more than'],
  ['nesting beyond the stack', '['.repeat(OPTIONS_BYTES), 'Invalid annotation'],
  ['maps as keys', `${'{'.repeat(40)}${'}'.repeat(40)}`, 'keys must be strings'],
  ['a fault at every character', ']'.repeat(OPTIONS_BYTES), 'at character 1'],
  ['two documents', '{}\n---\n{}', 'multiple documents'],
])('an annotation with %s is refused in a few words', (_what, text, cause) => {
  const { options, problem = '' } = read(text) ?? {};
  expect(options).toBeUndefined();
  expect(problem).toContain(cause);
  expect(problem.length).toBeLessThanOrEqual(500);
});

test('an annotation may be empty, JSON, or YAML with aliases', () => {
  expect(read('')?.options?.steps).toEqual([]);
  expect(read('{"steps":[1,"pause"]}')?.options?.steps).toEqual([1, 'pause']);
  expect(read('timeout: &t 1m\nminReady: *t')?.options?.minReady).toBe('1m');
});
