import { expect, test } from 'vitest';
import { droppedFieldWarnings } from '../../core/preview/dropped-fields.js';

const stored = {
  spec: { containers: [{ name: 'app', image: 'app:1' }], dnsPolicy: 'ClusterFirst' },
};
const app = (fields) => ({ containers: [{ name: 'app', ...fields }] });

test.for([
  ['pod-level resources', { resources: { limits: { cpu: '1' } } }, 'spec.resources.limits[cpu],'],
  ['a resize policy', app({ resizePolicy: [{ resourceName: 'cpu' }] }), '[app].resizePolicy,'],
])('%s that the server did not keep is named', ([, spec, named]) => {
  for (const form of ['patch', 'manifest']) {
    const change = { [form]: { spec: { template: { spec } } } };
    expect(droppedFieldWarnings(change, stored)).toEqual([expect.stringContaining(named)]);
  }
});

test.for([
  ['what was kept', app({ image: 'app:1' })],
  [
    'empty values',
    { hostNetwork: false, nodeSelector: {}, volumes: [], ...app({ workingDir: '' }) },
  ],
  ['a removal by null', { affinity: null, nodeSelector: { disk: null } }],
  ['a removal by directive', { containers: [{ name: 'old', $patch: 'delete' }] }],
  ['an order', { '$setElementOrder/containers': [{ name: 'app' }] }],
])('nothing is said of %s', ([, spec]) => {
  expect(droppedFieldWarnings({ patch: { spec: { template: { spec } } } }, stored)).toEqual([]);
});
