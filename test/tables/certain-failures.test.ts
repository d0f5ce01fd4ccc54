import { expect, test } from 'vitest';
import { fieldThatExcludes } from '../../core/objects/node-selection.js';
import { quotaShortfall } from '../../core/planner/quota.js';
import { describeQuotaShortfall } from '../../core/reasons/quota.js';

const node = {
  metadata: { name: 'n1', labels: { disk: 'ssd', cores: '8' } },
  spec: {
    taints: [
      { key: 'node.kubernetes.io/unreachable', effect: 'NoExecute' },
      { key: 'busy', effect: 'NoSchedule' },
    ],
  },
};
const required = (...nodeSelectorTerms) => ({
  affinity: {
    nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
  },
});
const label = (key, operator, ...values) => ({ matchExpressions: [{ key, operator, values }] });

test.for([
  [{}, undefined],
  [{ nodeSelector: { disk: 'ssd' } }, undefined],
  [{ nodeSelector: { disk: 'sdd' } }, 'nodeSelector'],
  [{ nodeName: 'n2' }, 'nodeName'],
  [required(label('disk', 'NotIn', 'ssd')), 'node affinity'],
  [required(label('disk', 'In', 'hdd'), label('cores', 'Gt', '4')), undefined],
  [required(label('cores', 'Lt', '8')), 'node affinity'],
  [required(label('absent', 'Lt', '8')), 'node affinity'],
  [required({}), 'node affinity'],
  [
    required({ matchFields: [{ key: 'metadata.name', operator: 'In', values: ['n1'] }] }),
    undefined,
  ],
])('a DaemonSet with %j loses its pod for: %s', ([spec, field]) => {
  expect(fieldThatExcludes(node, { containers: [], ...spec })).toBe(field);
});

test('only a NoExecute taint that is no longer tolerated removes a pod', () => {
  const tainted = { ...node, spec: { taints: [{ key: 'gpu', effect: 'NoExecute' }] } };
  const tolerations = [{ key: 'gpu', operator: 'Exists' }];
  expect(fieldThatExcludes(tainted, { containers: [] })).toBe('tolerations');
  expect(fieldThatExcludes(tainted, { containers: [], tolerations })).toBeUndefined();
});

const spec = (requests, limits = {}) => ({
  containers: [{ name: 'app', resources: { requests, limits } }],
});
const half = spec({ cpu: '500m' }, { memory: '1Gi' });
const more = spec({ cpu: '800m' }, { memory: '2Gi' });

test.for([
  // resource, hard, used, the pods afterwards, recreated, the pod that does not fit
  ['requests.cpu', '1', '1', more, false, 'a would need 1.3'],
  ['cpu', '1500m', '1', more, true, 'b would need 1.6'],
  ['requests.cpu', '1600m', '1', more, true, undefined],
  ['limits.memory', '3Gi', '2Gi', more, false, 'b would need 4096Mi'],
  ['limits.cpu', '1', '0', more, true, undefined],
  ['requests.cpu', '1', '1', half, true, undefined],
  ['requests.cpu', '1', '2', half, true, 'a would need 2'],
  ['requests.cpu', '1', '2', half, false, undefined],
  ['count/pods', '1', '2', half, true, 'a would need 2'],
  ['requests.storage', '1Gi', '2Gi', more, true, undefined],
])('a quota on %s of %s with %s used (%#)', ([resource, hard, used, after, recreated, misfit]) => {
  const status = { hard: { [resource]: hard }, used: { [resource]: used } };
  const quota = { metadata: { name: 'team' }, status };
  const pods = ['a', 'b'].map((name) => ({ name, before: half, after, recreated }));
  const shortfall = quotaShortfall([quota], pods);
  expect(shortfall && describeQuotaShortfall(shortfall).split('updating ')[1]).toBe(misfit);
  expect(quotaShortfall([{ ...quota, spec: { scopes: ['Terminating'] } }], pods)).toBeUndefined();
});
