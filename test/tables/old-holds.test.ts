import { expect, test } from 'vitest';
import { parseHold } from '../../core/stored/hold-annotation.js';

const FORMAT_1 = {
  ...{ format: 1, rollout: 'run', writer: 'run', template: 'key', abandoned: [] },
  lineage: { id: 'first', since: 5, elders: ['uid'], terminating: ['other'] },
  strategy: { type: 'RollingUpdate' },
  good: { spec: { containers: [{ name: 'app', image: 'app:1' }] } },
  ...{ admitted: {}, injectorLabels: [] },
};
const read = (more: object = {}) => parseHold(JSON.stringify({ ...FORMAT_1, ...more }));

test.for([
  [{}, { kind: 'spec' }],
  [{ podsOnly: true }, { kind: 'OnDelete' }],
  [{ guarded: true }, { kind: 'guard', writesSpec: true }],
  [
    { guarded: true, podsOnly: true },
    { kind: 'guard', writesSpec: false },
  ],
])('a hold of format 1 with %j has the holder %j', ([flags, holder]) => {
  const { format, lineage, ...same } = FORMAT_1;
  const start = { id: lineage.id, since: 5, olderPods: ['uid'], terminating: ['other'] };
  expect(read(flags).value).toEqual({ ...same, format: format + 1, holder, start });
});

test.for([
  ['0.1, in a surge', { shifting: true }, { type: 'Recreate' }],
  ['0.1, in place', { shifting: false }, undefined],
  ['0.2, in a surge', { shifting: true, keepsRollingUpdate: true }, undefined],
])("a Deployment's hold of release %s", ([, fields, strategy]) => {
  const replicaSets = { home: 'new', goodHome: 'old', bases: {}, templates: {}, ...fields };
  expect(read({ replicaSets }).value?.replicaSets).toEqual({
    ...{ destination: 'new', goodDestination: 'old', bases: {}, templates: {} },
    ...{ spansSets: fields.shifting, strategy },
  });
});

test('a damaged hold of format 1 is still reported as damaged', () => {
  expect(read({ lineage: 7 })).toEqual({ damage: 'start is not valid' });
});
