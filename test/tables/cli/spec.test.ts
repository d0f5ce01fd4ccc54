import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { readSpec } from '../../../cli/input/spec.js';
import { FILE_BYTES } from '../../../cli/input/text.js';
import { statefulSet } from '../../harness/builders.js';

const folder = mkdtempSync(join(tmpdir(), 'stayput-spec-'));
afterAll(() => rmSync(folder, { recursive: true }));

function file(name: string, text: string) {
  writeFileSync(join(folder, name), text);
  return join(folder, name);
}

const spec = file(
  'spec.yaml',
  `target: { kind: statefulset, name: cache, namespace: prod }
change:
  images: { app: "cache:2", proxy: "proxy:2" }
steps: [1, pause]
prePull: true
`,
);
const manifest = file('cache.json', JSON.stringify(statefulSet()));

test('flags override the spec, and leave the rest of it', async () => {
  const read = await readSpec([], {
    spec,
    image: ['app=cache:3'],
    steps: ['50%', '1m'],
    onFailure: 'rollback',
  });
  expect(read.spec).toMatchObject({
    target: { kind: 'StatefulSet', name: 'cache', namespace: 'prod' },
    change: { images: { app: 'cache:3', proxy: 'proxy:2' } },
    steps: ['50%', '1m'],
    onFailure: 'Rollback',
    prePull: true,
  });
});

test("a target overrides the spec's, in the spec's namespace", async () => {
  const { spec: read } = await readSpec(['ds/agent'], { spec });
  expect(read.target).toEqual({ kind: 'DaemonSet', name: 'agent', namespace: 'prod' });
});

test('a spec of options goes with a manifest', async () => {
  const options = file('options.yaml', 'steps: [1, pause]');
  const { spec: read } = await readSpec([], {
    spec: options,
    filename: manifest,
    namespace: 'prod',
  });
  expect(read).toMatchObject({ target: { name: 'cache', namespace: 'prod' }, steps: [1, 'pause'] });
  expect(read.change?.manifest).toMatchObject({ kind: 'StatefulSet' });
});

test("beside a manifest, the spec's kind is read in any letter case", async () => {
  const named = file('named.yaml', 'target: { kind: statefulset, name: cache }');
  const { spec: read } = await readSpec([], { spec: named, filename: manifest });
  expect(read.target).toEqual({ kind: 'StatefulSet', name: 'cache', namespace: 'default' });
});

test.for(['\r', '\r\n'])('a patch whose lines end with %j reads the same', async (ending) => {
  const patch = ['spec:', '  minReadySeconds: 5', ''].join(ending);
  const { spec: read } = await readSpec(['sts/cache'], { patch });
  expect(read.change).toEqual({ patch: { spec: { minReadySeconds: 5 } } });
});

test.for([
  ['target: { namespace: 2024 }', ['sts/a'], {}, /line 1: target.namespace is not text/],
  ['change: [restart]', ['sts/a'], { image: ['a=x'] }, /line 1: Invalid spec: change/],
  ['target: { name: cache }', [], { filename: manifest }, /target.kind is required/],
] as const)('flags do not hide the fault in %j', async ([text, words, flags, cause]) => {
  const given = { spec: file('hidden.yaml', text), ...(flags as object) };
  await expect(readSpec([...words], given)).rejects.toThrow(cause);
});

test('the target may follow the images', async () => {
  const { spec: read } = await readSpec([], {
    image: ['a=x:1,b=y:1', 'c=z@sha256:1', 'sts', 'cache'],
  });
  expect(read.target.name).toBe('cache');
  expect(read.change).toEqual({ images: { a: 'x:1', b: 'y:1', c: 'z@sha256:1' } });
});

test('with no change flag the spec has no change', async () => {
  expect((await readSpec(['sts/cache'], {})).spec.change).toBeUndefined();
});

test.for([
  [[], {}, /^Name a workload/],
  [['sts/a'], { image: ['cache:2'] }, /CONTAINER=IMAGE/],
  [['sts/a'], { image: ['a=x', 'a=y'] }, /two different images/],
  [['sts/a'], { patch: '{"spec":' }, /^--patch, line 1: invalid YAML/],
  [['sts/a'], { patch: '[{"op":"add"}]' }, /must be a mapping/],
  [['sts/a'], { namespace: 'Prod' }, /not the name of a namespace/],
  [
    [],
    { spec, namespace: 'test' },
    /line 1: the target is in namespace prod, but -n asks for test/,
  ],
  [[], { spec, timeout: '10' }, /^Invalid spec: timeout must be a duration/],
  [[], { spec: manifest }, /goes with -f/],
  [[], { filename: manifest, image: ['app=x'] }, /stand alone/],
  [[], { filename: folder }, /it is a folder/],
  [[], { filename: join(folder, 'none') }, /no such file/],
  [[], { filename: '-', spec: '-' }, /Only one/],
] as const)('%j with %j is refused', async ([words, flags, cause]) => {
  await expect(readSpec([...words], flags as object)).rejects.toThrow(cause);
});

test.for([
  ['steps:\n  - 1\n  - soon', /bad\.yaml, line 3: Invalid spec: steps\[1\] must be/],
  ['steps: []\n\nstrategi: Recreate', /bad\.yaml, line 3: Invalid spec: unknown key strategi/],
  ['steps: []\n---\nsteps: []', /bad\.yaml, line 3: a second document/],
  ['# nothing', /bad\.yaml is empty/],
] as const)('a fault in the spec %j is located', async ([text, cause]) => {
  await expect(readSpec(['sts/a'], { spec: file('bad.yaml', text) })).rejects.toThrow(cause);
});

test('a file beyond the limit is refused before it is parsed', async () => {
  const filename = file('huge.yaml', ' '.repeat(FILE_BYTES + 1));
  await expect(readSpec([], { filename })).rejects.toThrow('larger than 16 MiB');
});
