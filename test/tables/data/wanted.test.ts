import { expect, test } from 'vitest';
import type { Claim, StatefulSet } from '../../../core/objects/objects.js';
import { growthOf, needsRequest, smallClaimsOf } from '../../../core/volumes/growth.js';
import { putBack, wantedOf } from '../../../core/volumes/wanted.js';

const WANTED = 'stayput.dev/wanted';

function setWith(sizes: Record<string, string>, spec: object = {}, wanted?: object | string) {
  const text = typeof wanted === 'object' ? JSON.stringify(wanted) : wanted;
  return {
    metadata: { name: 'cache', annotations: text === undefined ? {} : { [WANTED]: text } },
    spec: {
      replicas: 2,
      updateStrategy: { type: 'RollingUpdate' },
      podManagementPolicy: 'OrderedReady',
      volumeClaimTemplates: Object.entries(sizes).map(([name, storage]) => ({
        metadata: { name },
        spec: { resources: { requests: { storage } } },
      })),
      ...spec,
    },
  } as StatefulSet;
}

const SIZES = { data: '2Gi', logs: '2Gi' };
const PARALLEL = { podManagementPolicy: 'Parallel' };

test.for([
  ['a larger size', { data: '3Gi' }, {}, undefined, { sizes: { data: '3Gi' } }, 0],
  ['another policy', {}, PARALLEL, undefined, { ...PARALLEL, sizes: {} }, 0],
  ['a smaller size', { data: '1Gi' }, {}, undefined, undefined, 1],
  ['one of each', { data: '1Gi', logs: '3Gi' }, {}, undefined, { sizes: { logs: '3Gi' } }, 1],
  [
    'a second wish',
    { logs: '3Gi' },
    {},
    { sizes: { data: '4Gi' } },
    { sizes: { data: '4Gi', logs: '3Gi' } },
    0,
  ],
  [
    'a corrected wish',
    { data: '3Gi' },
    {},
    { sizes: { data: '30Gi' } },
    { sizes: { data: '3Gi' } },
    0,
  ],
  ['a smaller size after a wish', { data: '1Gi' }, {}, { sizes: { data: '3Gi' } }, undefined, 1],
] as const)('%s is put back, and the rest stays', ([, sizes, spec, earlier, wanted, warnings]) => {
  const old = setWith(SIZES, {}, earlier);
  const result = putBack(old, setWith({ ...SIZES, ...sizes }, { ...spec, replicas: 5 }, earlier))!;
  expect(result.workload.spec).toEqual({ ...old.spec, replicas: 5 });
  expect(wantedOf(result.workload)).toEqual(wanted);
  expect(result.warnings).toHaveLength(warnings);
});

test('another spelling of a size is left to Kubernetes', () => {
  expect(putBack(setWith(SIZES), setWith({ ...SIZES, data: '2048Mi' }))).toBeUndefined();
});

test.for([
  '',
  '{',
  '[]',
  '{"sizes":{"data":7}}',
  '{"sizes":{"data":"2Gi"}}',
  '{"sizes":{"data":"1Gi"}}',
  '{"sizes":{"other":"9Gi"}}',
  '{"sizes":{"data":"big"}}',
])('the annotation %j asks for nothing', (text) =>
  expect(wantedOf(setWith(SIZES, {}, text))).toBeUndefined(),
);

function claim(name: string, capacity: string, status: object = {}, request = '2Gi') {
  return {
    metadata: { name },
    spec: { resources: { requests: { storage: request } } },
    status: { phase: 'Bound', capacity: { storage: capacity }, ...status },
  } as Claim;
}

const small = (...claims: Claim[]) => smallClaimsOf(setWith(SIZES), { data: '2Gi' }, claims);
const PENDING = { conditions: [{ type: 'FileSystemResizePending', message: 'Restart a pod' }] };
const INFEASIBLE = { allocatedResourceStatuses: { storage: 'ControllerResizeInfeasible' } };

test.for([
  ['that has grown', claim('data-cache-0', '2048Mi'), undefined],
  ['of another template', claim('logs-cache-0', '1Gi'), undefined],
  ['of another workload', claim('data-cache-two-0', '1Gi'), undefined],
  ['that a scale-in has left', claim('data-cache-2', '1Gi'), undefined],
  ['that is small', claim('data-cache-0', '1Gi'), ['data-cache-0 to grow', false]],
  [
    'with a cause',
    claim('data-cache-0', '1Gi', PENDING),
    ['data-cache-0 to grow: Restart a pod', false],
  ],
  ['that cannot grow', claim('data-cache-1', '1Gi', INFEASIBLE), ['data-cache-1 to grow', true]],
] as const)('the wait for a claim %s', ([, given, expected]) => {
  const growth = growthOf(small(given), undefined);
  expect(growth && [growth.why, growth.isStuck]).toEqual(expected);
});

test('the size is requested once, on bound claims, with or without a pod', () => {
  const claims = small(
    claim('data-cache-0', '1Gi'),
    claim('data-cache-1', '1Gi', { phase: 'Pending' }, '1Gi'),
    claim('data-cache-5', '1Gi', {}, '1Gi'),
  );
  expect(claims.filter(needsRequest).map((each) => each.claim.metadata.name)).toEqual([
    'data-cache-5',
  ]);
});
