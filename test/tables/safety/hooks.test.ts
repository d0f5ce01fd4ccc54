import { expect, test } from 'vitest';
import { options } from '../../../core/api/spec.js';
import { defaultContainerOf, hookProblem, portOf, retryDelay } from '../../../core/hooks/hooks.js';
import type { Pod } from '../../../core/objects/objects.js';
import { labelOf } from '../../../core/progress/hook-calls.js';

const spec = {
  initContainers: [
    { name: 'setup' },
    { name: 'proxy', restartPolicy: 'Always', ports: [{ name: 'admin', containerPort: 9901 }] },
  ],
  containers: [{ name: 'app' }],
};
const hooksOf = (hook: object) => options.parse({ hooks: { afterReady: [hook] } }).hooks;

test.each([
  [{ http: { port: 'admin' } }, undefined],
  [{ http: { port: 'web' } }, 'http.port is web'],
  [{ exec: { command: ['true'], container: 'proxy' } }, undefined],
  [{ exec: { command: ['true'], container: 'setup' } }, 'exec.container is setup'],
  [{ activity: { name: 'handOff', taskQueue: 'ops' } }, undefined],
  [{ activity: { name: 'handOff', taskQueue: 'stayput' } }, 'activity.taskQueue is stayput'],
])('%j: %s', (hook, problem) => {
  expect(
    hookProblem({ hooks: hooksOf(hook) }, spec, { allowExec: true, taskQueue: 'stayput' }),
  ).toEqual(problem && expect.stringContaining(`hooks.afterReady[0].${problem}`));
});

test('a port is a number, a name, or a number in quotes', () => {
  const ports = [80, 'admin', '8080', '70000', 'web'].map((port) => portOf(spec, port));
  expect(ports).toEqual([80, 9901, 8080, undefined, undefined]);
});

test.for([
  ['a proxy that was put first', 'proxy app', ['app'], undefined, 'app'],
  ['a proxy that was moved to the front', 'proxy app', ['app proxy'], undefined, 'app'],
  [
    'a container renamed since',
    'proxy old metrics',
    ['new metrics', 'old metrics'],
    undefined,
    'old',
  ],
  ['no template that fits', 'old metrics', ['new metrics'], undefined, 'old'],
  ['the annotation', 'proxy app tools', ['app tools'], 'tools', 'tools'],
  ['an annotation that names no container', 'proxy app', ['app'], 'gone', 'app'],
] as const)('the default container, given %s', ([, inPod, inTemplates, annotated, expected]) => {
  const specOf = (names: string) => ({ containers: names.split(' ').map((name) => ({ name })) });
  const annotations = annotated && { 'kubectl.kubernetes.io/default-container': annotated };
  const pod = { metadata: { name: 'db-0', annotations }, spec: specOf(inPod) } as Pod;
  const templates = inTemplates.map((names) => ({ spec: specOf(names) }));
  expect(defaultContainerOf(pod, templates)).toBe(expected);
});

test('a label leaves out queries and arguments', () => {
  const hooks = [{ http: { port: 1, path: '/a?token=x' } }, { exec: { command: ['cli', '-px'] } }];
  expect(hooks.map((hook) => labelOf(hooksOf(hook).afterReady[0]!))).toEqual([
    'GET /a',
    'exec cli',
  ]);
});

test('retries back off, and end with their count or at the deadline', () => {
  expect([1, 2, 3, 2000].map((n) => retryDelay(n, 60_000))).toEqual([500, 1000, 2000, 10_000]);
  expect([1, 2, 3].map((n) => retryDelay(n, 60_000, 2))).toEqual([500, 1000, undefined]);
  expect([200, 0].map((left) => retryDelay(5, left))).toEqual([200, undefined]);
});
