import { describe, expect, test } from 'vitest';
import { type ClusterOptions, NOW, clusterOf, old, recreated, unready } from './builders.js';
import { planOn } from './outcome.js';

/** The first pod has the annotation with which Zalando's operator marks those that it will delete. */
function planMarked(value: string, pods: ClusterOptions['pods'], desired = {}) {
  const cluster = clusterOf('StatefulSet', { pods });
  cluster.pods[0].metadata.annotations!['zalando-postgres-operator-rolling-update-required'] =
    value;
  return planOn(cluster, { options: { maxUnavailable: 3 }, ...desired });
}

describe('while another operator replaces pods', () => {
  const replace = { purpose: { kind: 'replace', pods: { 'app-2': 'app-2' }, claims: {} } };
  test.for<[string, ClusterOptions['pods'], object]>([
    ['none is started, marked or not', [old, old, old], {}],
    ['nor one that is down', [old, unready, old], {}],
    ['nor while the last marked one terminates', [{ terminating: true }, old, old], {}],
    ['nor one that is asked for', [old, old, old], replace],
    ['the wait names it while a new pod starts', [old, old, { ...recreated, ready: false }], {}],
    ['the wait has no deadline', [old, old, old], { blockedSince: NOW - 86_400_000 }],
  ])('%s', ([, pods, desired]) => {
    expect(planMarked('true', pods, desired).next).toMatchObject({
      kind: 'wait',
      why: expect.stringContaining("Zalando's postgres-operator, which is replacing app-0"),
      openEnded: true,
    });
  });

  test('a mark that says false counts for nothing', () => {
    expect(planMarked('false', [old, old, old]).podWrites).toHaveLength(3);
  });
});
