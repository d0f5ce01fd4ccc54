import { expect, test } from 'vitest';
import type { StatefulSet } from '../../../core/objects/objects.js';
import {
  differences,
  immutableChangesOf,
  specWithImmutableFields,
} from '../../../core/volumes/immutable-fields.js';

const claim = (storage: unknown, spec: object = {}, metadata: object = {}) => ({
  metadata: { name: 'data', ...metadata },
  spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage } }, ...spec },
});

const live = {
  spec: {
    podManagementPolicy: 'OrderedReady',
    volumeClaimTemplates: [
      { ...claim('1Gi', { volumeMode: 'Filesystem' }), status: { phase: 'Pending' } },
    ],
  },
} as StatefulSet;

test.each([
  { podManagementPolicy: null },
  { volumeClaimTemplates: [claim('1024Mi')] },
  { volumeClaimTemplates: [claim(2 ** 30, { selector: null }, { labels: {}, annotations: null })] },
  { volumeClaimTemplates: [{ apiVersion: 'v1', kind: 'PersistentVolumeClaim', ...claim('1Gi') }] },
])('another spelling is no change: %j', (wanted) => {
  expect(immutableChangesOf(live, wanted)).toBeUndefined();
});

test.each([
  [[claim('1G')], 'requests[storage] cannot shrink from 1Gi to 1G'],
  [[claim('big')], 'requests[storage] must be a size'],
  [[claim('2Gi', { accessModes: ['ReadWriteMany'] })], '[data].spec.accessModes cannot be changed'],
  [[claim('1Gi', {}, { labels: { v: '2' } })], '[data].metadata.labels[v] cannot be changed'],
  [[claim('1Gi'), claim('1Gi', {}, { name: 'logs' })], '[logs] cannot be added'],
  [[], '[data] cannot be removed'],
  [[null], 'must be a list of claims'],
  ['data', 'must be a list of claims'],
])('%j is refused: %s', (volumeClaimTemplates, message) => {
  expect(() => immutableChangesOf(live, { volumeClaimTemplates })).toThrow(message);
});

test('an unknown policy is refused', () => {
  expect(() => immutableChangesOf(live, { podManagementPolicy: 'Fast' })).toThrow(
    'spec.podManagementPolicy',
  );
});

test('a workload that was given a shape lacks nothing of it', () => {
  const wanted = { podManagementPolicy: 'Parallel', volumeClaimTemplates: [claim('1.5Gi')] };
  const shape = immutableChangesOf(live, wanted)!;
  expect(differences(live, shape).map(({ to }) => to)).toEqual(['Parallel', '1.5Gi']);
  expect(differences({ ...live, spec: specWithImmutableFields(live, shape) }, shape)).toEqual([]);
});
