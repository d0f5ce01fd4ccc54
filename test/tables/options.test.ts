import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import {
  parseRequest,
  parseSpec,
  requestFingerprint,
  specFingerprint,
  writtenOptions,
} from '../../core/api/spec.js';
import { type GuardEvidence, mayBeGuarded } from '../../core/guard/may-be-guarded.js';
import type { RolloutPolicy, Workload } from '../../core/objects/objects.js';
import type { RolloutObject } from '../../core/objects/rollout-object.js';
import { readOwnOptions } from '../../core/options/managed.js';
import { type PolicyReading, vetPolicies } from '../../core/options/policy-reading.js';
import { type RunKind, resolveOptions } from '../../core/options/resolve-options.js';

const target = { kind: 'StatefulSet', name: 'db' };
const hook = (name: string) => ({ name, http: { port: 80 } });
const leader = { probe: hook('probe'), handOver: [hook('hand over')] };
const checks = [{ name: 'up', query: 'up', min: 1 }];

function policyOf(rollout: object) {
  return {
    metadata: { name: 'all', namespace: 'shop' },
    spec: { selector: {}, rollout },
  } as RolloutPolicy;
}

function workloadOf(annotation?: object, more: { metadata?: object; [key: string]: unknown } = {}) {
  const annotations = annotation && { 'stayput.dev/rollout': JSON.stringify(annotation) };
  const metadata = { namespace: 'shop', annotations, ...more.metadata };
  return { spec: {}, ...more, metadata } as unknown as Workload;
}

interface Layers {
  policy?: object;
  annotation?: object;
  request?: object;
}

function resolve({ policy, annotation, request = {} }: Layers, run: RunKind = 'rollout') {
  const policies = policy ? [policyOf(policy)] : [];
  const own = readOwnOptions({ workload: workloadOf(annotation), policies });
  return resolveOptions(own, writtenOptions.parse(request), run);
}

describe('the options of a run', () => {
  test('come from the last layer that gives each key', () => {
    const layer = fc.record(
      {
        timeout: fc.constantFrom('10m', '1m', '2m'),
        prePull: fc.boolean(),
        skip: fc.subarray(['db-0', 'db-1']),
      },
      { requiredKeys: [] },
    );
    const property = fc.property(layer, layer, layer, (policy, annotation, request) => {
      const { options, from } = resolve({ policy, annotation, request });
      const defaults = { timeout: '10m', prePull: false, skip: [] };
      expect(options).toMatchObject({ ...defaults, ...policy, ...annotation, ...request });
      const named = (given: object, source: string) =>
        Object.keys(given).map((key) => [key, source]);
      expect(from).toEqual(
        Object.fromEntries([
          ...named(policy, 'RolloutPolicy all'),
          ...named(annotation, 'annotation'),
          ...named(request, 'request'),
        ]),
      );
    });
    fc.assert(property, { seed: 20 });
  });

  test('are overridden one by one within hooks, leader, order, shell and its env', () => {
    const { options } = resolve({
      policy: { leader, hooks: { beforeUpdate: [hook('a')] }, shell: { env: { A: 1, B: 1 } } },
      annotation: { hooks: { afterReady: [hook('b')] }, order: { by: 'zone' }, group: 'dbs' },
      request: {
        leader: { pauseBefore: true },
        hooks: { afterReady: [hook('c')] },
        order: { first: ['db-0'] },
        shell: { env: { B: 2 } },
      },
    });
    expect(options).toMatchObject({
      leader: { ...leader, pauseBefore: true },
      hooks: { beforeUpdate: [hook('a')], afterReady: [hook('c')] },
      order: { by: 'zone', first: ['db-0'] },
      shell: { env: { A: 1, B: 2 } },
    });
  });

  test("have the recipe's hooks, and then the user's", () => {
    const plain = resolve({ policy: { recipe: 'etcd' } }).options;
    const { options, from } = resolve({
      policy: { recipe: 'etcd' },
      annotation: { hooks: { afterReady: [hook('own')] }, leader: { handOver: [] } },
    });
    expect(options.hooks.afterReady).toMatchObject([...plain.hooks.afterReady, hook('own')]);
    expect(options.leader).toEqual({ ...plain.leader, handOver: [] });
    expect(from).toMatchObject({
      'hooks.afterReady': 'recipe etcd, then annotation',
      'hooks.precondition': 'recipe etcd',
      'leader.handOver': 'annotation',
    });
    // A fleet that an earlier release began sends options that have their recipe already.
    expect(resolve({ request: options }).options).toEqual(options);
  });

  const annotation = {
    leader: { ...leader, pauseBefore: true },
    steps: [1, '10m'],
    checks,
    after: ['other'],
    windows: [{ from: '02:00', to: '03:00' }],
    order: { by: 'zone', first: ['db-0'] },
    skip: ['db-1'],
    strategy: 'InPlaceOnly',
    rollback: 'Never',
    timeout: '1m',
  };
  const ALWAYS = 'leader.handOver leader.probe order.by rollback timeout';

  test.for([
    [
      'rollout',
      `${ALWAYS} order.first skip strategy after checks leader.pauseBefore steps windows`,
    ],
    ['revert', `${ALWAYS} order.first skip strategy`],
    ['replace', `${ALWAYS} leader.pauseBefore`],
    ['scale', 'timeout'],
  ] as const)("of a %s take these of the workload's: %s", ([run, keys]) => {
    expect(Object.keys(resolve({ annotation }, run).from).sort()).toEqual(keys.split(' ').sort());
  });

  test("of a revert keep the request's own steps", () => {
    expect(resolve({ annotation, request: { steps: [2] } }, 'revert').options.steps).toEqual([2]);
  });

  test("lose the workload's checks with the timed steps, unless the request has checks", () => {
    expect(resolve({ annotation, request: { steps: ['1m'] } }).options.checks).toEqual(checks);
    expect(resolve({ annotation, request: { steps: [] } }).options.checks).toEqual([]);
    expect(() => resolve({ annotation, request: { steps: [], checks } })).toThrow('timed step');
  });

  test.for([
    [{ annotation: { stepz: [] } }, /annotation.*stepz.*ignoreWorkloadOptions/],
    [{ policy: { timeout: 5 }, annotation: { timeout: '1m' } }, /RolloutPolicy all: timeout/],
    [{ annotation: { ignoreWorkloadOptions: true } }, /unknown key/],
    [{ request: { leader: { pauseBefore: true } } }, /leader must have probe and handOver/],
  ] as const)('%j are refused', ([layers, why]) => {
    expect(() => resolve(layers)).toThrow(why);
  });

  test('include the annotation of a workload that is never guarded', () => {
    const metadata = { labels: { 'app.kubernetes.io/name': 'temporal' } };
    expect(
      readOwnOptions({ workload: workloadOf({ steps: [1] }, { metadata }) })?.options?.steps,
    ).toEqual([1]);
  });
});

describe('a request', () => {
  const fingerprintOf = (options: object) =>
    requestFingerprint(parseRequest({ target, ...options }));

  test('keeps only the keys that were written', () => {
    const options = { steps: [], hooks: { afterReady: [] }, leader: {}, order: { by: 'zone' } };
    expect(parseRequest({ target, ...options })).toEqual({
      target: { ...target, namespace: 'default' },
      ...options,
    });
  });

  test('that gives a default is not the one that leaves it to the workload', () => {
    const requests = [
      {},
      { steps: [] },
      { timeout: '10m' },
      { hooks: { afterReady: [] } },
      { leader },
      { leader: { ...leader, pauseBefore: false } },
      { ignoreWorkloadOptions: true },
    ];
    expect(new Set(requests.map(fingerprintOf)).size).toBe(requests.length);
    expect(fingerprintOf({ reason: '', ignoreWorkloadOptions: false })).toBe(fingerprintOf({}));
  });

  test('finds the open run that an earlier release started for it', () => {
    const options = { steps: [1, 'pause'], leader, hooks: { afterReady: [hook('a')] } };
    expect(fingerprintOf(options)).toBe(specFingerprint(parseSpec({ target, ...options })));
  });
});

describe('policies', () => {
  const policies = [policyOf({})];
  const unguarded = { workload: workloadOf() };
  const guarded = { ...unguarded, guard: {} };

  test.for([
    [{ kind: 'forbidden' }, unguarded, 'list rolloutpolicies in shop'],
    [{ kind: 'checkForbidden', policies }, unguarded, 'list validatingadmissionpolicies'],
    [{ kind: 'checkMissing', policies }, guarded, 'counts only while'],
  ] as [PolicyReading, object, string][])('%j refuse a request', ([reading, workload, why]) => {
    expect(() => vetPolicies(workload, reading)).toThrow(why);
  });

  test('with no check are left out of an unguarded workload, with a note', () => {
    expect(vetPolicies(unguarded, { kind: 'checkMissing', policies })).toEqual([
      expect.stringContaining('counts only while'),
    ]);
    expect(vetPolicies(unguarded, { kind: 'checkForbidden', policies: [] })).toEqual([]);
  });
});

describe('with no right to read Roles, a workload', () => {
  const read = (more = {}): GuardEvidence => ({ kind: 'read', policies: [], ...more });
  const says = (status: string) =>
    read({ object: { status: { conditions: [{ type: 'Guarded', status }] } } as RolloutObject });
  const onDelete = { spec: { updateStrategy: { type: 'OnDelete' } } };
  const held = { metadata: { annotations: { 'stayput.dev/hold': '{}' } } };

  test.for([
    ['in a cluster without Stayput', false, workloadOf({}), { kind: 'notInstalled' }],
    ['whose Rollout object is hidden too', true, workloadOf(), { kind: 'forbidden' }],
    ['that has a hold of its own', false, workloadOf(undefined, held), { kind: 'forbidden' }],
    ['that is not managed', false, workloadOf(), read()],
    ['with OnDelete', false, workloadOf({}, onDelete), says('False')],
    ['with the annotation, whatever its object says', true, workloadOf({}), says('False')],
    ['that a policy selects', true, workloadOf(), read({ policies: [policyOf({})] })],
    ['whose guard has outlasted its annotation', true, workloadOf(), says('True')],
  ] as [string, boolean, Workload, GuardEvidence][])(
    '%s may be guarded: %s',
    ([, expected, workload, evidence]) => {
      expect(mayBeGuarded(workload, evidence)).toBe(expected);
    },
  );
});
