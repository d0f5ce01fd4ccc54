import { spawnSync } from 'node:child_process';
import { setImmediate } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { SharedReads } from '../../../kube/shared-reads.js';

test('callers share a request, but never one that was sent before they asked', async () => {
  const reads = new SharedReads();
  const answers: ((value: string) => void)[] = [];
  const read = () => reads.read('key', () => new Promise<string>((give) => answers.push(give)));
  const early = [read(), read()];
  await setImmediate();
  const late = [read(), read(), read()];
  await setImmediate();
  expect(answers).toHaveLength(1);

  answers[0]!('old');
  await expect.poll(() => answers).toHaveLength(2);
  answers[1]!('new');
  expect(await Promise.all([...early, ...late])).toEqual(['old', 'old', 'new', 'new', 'new']);
});

test('a read that failed, or has another key, holds up no other', async () => {
  const reads = new SharedReads();
  void reads.read('never', () => new Promise(() => undefined));
  await expect(reads.read('key', () => Promise.reject(new Error('down')))).rejects.toThrow('down');
  expect(await reads.read('key', async () => 'up')).toBe('up');
});

test('a command does not exit while its read waits for its turn', () => {
  const script = `
    const { SharedReads } = await import(${JSON.stringify(new URL('../../../kube/shared-reads.ts', import.meta.url))});
    const reads = new SharedReads();
    for (let count = 0; count < 14; count++) await reads.read('key', async () => count);`;
  expect(
    spawnSync(process.execPath, ['--import=tsx', '--input-type=module', '-e', script]).status,
  ).toBe(0);
});
