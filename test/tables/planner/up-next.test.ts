import { expect, test } from 'vitest';
import type { Kind } from '../../../core/api/target.js';
import { plan } from '../../../core/planner/plan.js';
import { upNextResultOf } from '../../../core/planner/result.js';
import {
  type ClusterOptions,
  type DesiredOptions,
  NEW_ENV,
  RUN,
  clusterOf,
  desiredOf,
  missing,
  old,
  recreated,
  restarting,
  unready,
  updated,
} from './builders.js';

function upNext(kind: Kind, changes: ClusterOptions, desired: DesiredOptions = {}) {
  const cluster = clusterOf(kind, changes);
  const output = plan(cluster, desiredOf(kind, desired, cluster.workload.spec.template), RUN);
  return upNextResultOf(output)?.actions.map(({ verb, pod }) => `${verb} ${pod}`) ?? [];
}

const oneRestarts = { pods: [old, old, restarting] };
const hook = [{ http: { port: 8080 } }];
const starting = { ...recreated, ready: false };

test.for<[string, ClusterOptions, DesiredOptions, string[]]>([
  ['the next pod, while one restarts', oneRestarts, {}, ['patch app-1']],
  [
    'as many as restart',
    { pods: [old, old, old, restarting, restarting] },
    { options: { maxUnavailable: 2 } },
    ['patch app-2', 'patch app-1'],
  ],
  [
    'the pod that a disruption budget will allow',
    { ...oneRestarts, disruptionsAllowed: 0 },
    {},
    ['patch app-1'],
  ],
  ['a pod that is recreated', { pods: [old, old, starting], new: NEW_ENV }, {}, ['evict app-1']],
  [
    'the pod below one that has yet to return',
    { pods: [old, old, missing], new: NEW_ENV },
    {},
    ['evict app-1'],
  ],
  ['nothing after the last pod', { pods: [updated, updated, restarting] }, {}, []],
  ['nothing beyond the step', oneRestarts, { partitions: [1] }, []],
  ['nothing in a pause', oneRestarts, { mode: 'rest' }, []],
  ['nothing in a stall', oneRestarts, { mode: 'stall' }, []],
  ['nothing while writes are due', { pods: [unready, old, restarting] }, {}, []],
  [
    'nothing while a pod has a problem',
    { pods: [old, old, { ...restarting, ready: false, waiting: 'ErrImagePull' }] },
    {},
    [],
  ],
  ['nothing under minReadySeconds', { ...oneRestarts, spec: { minReadySeconds: 5 } }, {}, []],
  ['nothing before afterReady', oneRestarts, { options: { hooks: { afterReady: hook } } }, []],
  ['nothing before beforeUpdate', oneRestarts, { options: { hooks: { beforeUpdate: hook } } }, []],
  [
    'nothing before a precondition',
    oneRestarts,
    { options: { hooks: { precondition: hook } } },
    [],
  ],
  ['nothing with a leader', oneRestarts, { options: { leader: { probe: hook[0] } } }, []],
])('up next is %s', ([, cluster, desired, expected]) => {
  expect(upNext('StatefulSet', cluster, desired)).toEqual(expected);
});

test('a pod that would return under another name is not up next', () => {
  expect(upNext('DaemonSet', { pods: [restarting, old, old] })).toEqual(['patch app-1']);
  expect(upNext('DaemonSet', { pods: [starting, old, old], new: NEW_ENV })).toEqual([]);
});
