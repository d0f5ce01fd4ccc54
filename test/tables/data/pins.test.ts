import { describe, expect, test } from 'vitest';
import {
  pinnedAffinity,
  policyOf,
  waitsOnPin,
  withRecords,
  withoutPins,
} from '../../../core/nodes/pins.js';
import { requestOf, whyUnschedulable } from '../../../core/objects/node-fit.js';
import type { Node, Pod, PodSpec, StatefulSet } from '../../../core/objects/objects.js';

const cache = { metadata: { name: 'cache' }, spec: { replicas: 2 } } as StatefulSet;
const podOn = (name: string, nodeName?: string, uid = 'a') =>
  ({ metadata: { name, uid }, spec: { nodeName } }) as Pod;
const field = { key: 'metadata.name', operator: 'In', values: ['n1'] };

describe('records', () => {
  const status = { pods: { 'cache-0': 'n1', 'cache-1': 'n2', 'cache-2': 'n3' } };
  const moved = [podOn('cache-0', 'n9')];

  test('follow a pod that moved, keep a missing one and drop one that was scaled away', () => {
    expect(
      withRecords({ spec: { policy: 'Preferred' }, status }, cache, moved).status?.pods,
    ).toEqual({
      'cache-0': 'n9',
      'cache-1': 'n2',
    });
  });

  test('stand under Required, unless a rollout overrides it', () => {
    const nodeUnder = (spec: object) =>
      withRecords({ spec, status }, cache, moved).status?.pods?.['cache-0'];
    expect(nodeUnder({ policy: 'Required' })).toBe('n1');
    expect(nodeUnder({ policy: 'Required', rolloutPolicy: 'None' })).toBe('n9');
    expect(policyOf(undefined)).toBe('None');
  });

  test('leave out an unpinned pod, but not its successor', () => {
    const unpinned = withoutPins({ status }, ['cache-0'], moved);
    expect(withRecords(unpinned, cache, moved).status?.pods).toEqual({ 'cache-1': 'n2' });
    expect(withRecords(unpinned, cache, [podOn('cache-0', 'n4', 'b')]).status).toEqual({
      pods: { 'cache-0': 'n4', 'cache-1': 'n2' },
      unpinned: {},
    });
  });
});

describe('affinity', () => {
  const zone = (name: string) => ({
    matchExpressions: [{ key: 'zone', operator: 'In', values: [name] }],
  });

  test('Required narrows every alternative', () => {
    const terms = (nodeSelectorTerms: object[]) => ({
      nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
    });
    expect(pinnedAffinity(terms([zone('a'), zone('b')]), 'n1', 'Required')).toEqual(
      terms(['a', 'b'].map((name) => ({ ...zone(name), matchFields: [field] }))),
    );
  });

  test("Preferred is added to the pod's own", () => {
    const own = { weight: 5, preference: zone('a') };
    const affinity = (preferred: (typeof own | object)[]) => ({
      podAntiAffinity: {},
      nodeAffinity: {
        preferredDuringSchedulingIgnoredDuringExecution: preferred as (typeof own)[],
      },
    });
    expect(pinnedAffinity(affinity([own]), 'n1', 'Preferred')).toEqual(
      affinity([own, { weight: 100, preference: { matchFields: [field] } }]),
    );
  });

  test.each([
    ['Required', undefined, true],
    ['Required', 'n1', false],
    ['Preferred', undefined, false],
  ] as const)('a %s pod on node %s waits on its pin: %s', (strength, node, waits) => {
    const pod = podOn('cache-0', node);
    pod.metadata.annotations = { 'stayput.dev/pinned-to': 'n1' };
    pod.spec.affinity = pinnedAffinity(undefined, 'n1', strength);
    expect(waitsOnPin(pod)).toBe(waits);
  });
});

describe('fit', () => {
  const asking = (cpu: string, more: object = {}) => ({
    name: 'app',
    resources: { requests: { cpu } },
    ...more,
  });
  const pod = (cpu: string, more: Partial<PodSpec> = {}) => ({
    containers: [asking(cpu)],
    ...more,
  });
  const node = (spec: object = {}, status = 'True') =>
    ({
      metadata: { name: 'n1' },
      spec,
      status: { allocatable: { cpu: '300m', pods: '3' }, conditions: [{ type: 'Ready', status }] },
    }) as Node;
  const tainted = node({ taints: [{ key: 'gpu', effect: 'NoSchedule' }] });
  const gpu = { name: 'app', resources: { limits: { 'nvidia.com/gpu': '1' } } };

  test.each([
    [undefined, node(), pod('200m'), [pod('100m')]],
    [undefined, tainted, pod('0', { tolerations: [{ operator: 'Exists' }] }), []],
    ['has too little cpu free', node(), pod('201m'), [pod('100m')]],
    ['has too little nvidia.com/gpu free', node(), { containers: [gpu] }, []],
    ['is full of pods', node(), pod('0'), [pod('0'), pod('0'), pod('0')]],
    ['is gone', undefined, pod('0'), []],
    ['is cordoned', node({ unschedulable: true }), pod('0'), []],
    ['is not ready', node({}, 'Unknown'), pod('0'), []],
    ['has the taint gpu', tainted, pod('0'), []],
    ['lacks the label disk=ssd', node(), pod('0', { nodeSelector: { disk: 'ssd' } }), []],
  ])('%s', (why, at, spec, neighbours) => {
    expect(whyUnschedulable(at, spec, neighbours)).toBe(why);
  });

  test('an init container counts with the sidecars before it', () => {
    const initContainers = [asking('1', { restartPolicy: 'Always' }), asking('4')];
    expect(requestOf(pod('2', { initContainers }), 'cpu')).toBe(5);
    expect(requestOf(pod('6', { initContainers }), 'cpu')).toBe(7);
  });
});
