import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { KEYS } from '../../../core/api/keys.js';
import { withTrueCounts } from '../../../core/holders/guard/deployment-status.js';
import { mayNeedHealing, nextHealing } from '../../../core/holders/guard/healing.js';
import { templateKey } from '../../../core/objects/template.js';
import { formatHold } from '../../../core/stored/hold-annotation.js';
import { NEW, OLD, clusterOf, holdOf, metadataOf, old, recreated, unready } from './builders.js';

const record = { [KEYS.record]: JSON.stringify({ runs: templateKey(NEW) }) };
const HIDDEN = { ...NEW, metadata: { ...NEW.metadata, annotations: record } };

/** A ReplicaSet that was last scaled while the Deployment had `sizedFor` replicas. */
const set = (name, template, replicas, sizedFor = 4, pod = old) => ({
  name: `app-${name}`,
  template,
  pods: Array(replicas).fill(pod),
  annotations: { 'deployment.kubernetes.io/desired-replicas': String(sizedFor) },
});

const inPlace = holdOf('Deployment');
const surging = (step?, more = {}) => ({
  ...inPlace,
  replicaSets: { ...inPlace.replicaSets, destination: 'app-new', spansSets: true, step },
  ...more,
});
const atStep = (partition, addsNewPods = true) => surging({ partitions: [partition], addsNewPods });

/** A guarded Deployment with the template `NEW`. */
function guardedOf(replicaSets, hold?, spec = {}) {
  const cluster = clusterOf('Deployment', {
    replicaSets,
    hold: null,
    spec: { paused: undefined, replicas: 4, ...spec },
  });
  const annotations = hold && { [KEYS.hold]: formatHold(hold) };
  const guard = {
    metadata: metadataOf('guard', 'app', { annotations }),
    rules: [{ verbs: ['guard'] }],
  };
  return { ...cluster, guard };
}

function healing(cluster) {
  const request = nextHealing(cluster);
  if (!request) return 'nothing';
  const { write, body } = request;
  if (write.kind === 'scaleReplicaSet') return `${write.replicaSet} to ${write.to}`;
  if (write.kind !== 'createReplicaSet') return write.kind;
  const { metadata, spec } = body.spec.template;
  const name = /^app-(old|new)$/.test(write.replicaSet) ? write.replicaSet : 'one';
  return `create ${name} of ${spec.containers[0].image}${metadata.annotations ? ', hidden' : ''}`;
}

describe('with no rollout, a guarded Deployment of 4', () => {
  test.for([
    ['that is whole', [set('old', OLD, 0), set('new', NEW, 4)], 'nothing'],
    ['whose template waits for its rollout', [set('old', OLD, 4)], 'nothing'],
    ['that has lost its ReplicaSet', [set('old', OLD, 0)], 'create one of app:2'],
    ['that has lost them all, which its controller heals', [], 'nothing'],
    ['whose ReplicaSet was emptied', [set('old', OLD, 0), set('new', NEW, 0)], 'app-new to 4'],
    ['the same after a revert', [set('new', NEW, 0), set('old', OLD, 0)], 'makeLatestRevision'],
    ['the same while that is hidden', [set('new', HIDDEN, 0)], 'makeLatestRevision'],
    ['whose ReplicaSet was enlarged', [set('new', NEW, 9)], 'app-new to 4'],
    ['scaled while a revert waits', [set('new', NEW, 0), set('old', OLD, 2, 2)], 'app-old to 4'],
    ['with pods in an old ReplicaSet', [set('old', OLD, 1), set('new', NEW, 4)], 'app-old to 0'],
    [
      'the same while its own are not ready',
      [set('old', OLD, 1), set('new', NEW, 4, 4, unready)],
      'nothing',
    ],
    ['scaled in the middle of an update', [set('old', OLD, 2), set('new', NEW, 1)], 'app-old to 3'],
  ])('%s', ([, sets, expected]) => {
    const cluster = guardedOf(sets);
    expect(healing(cluster)).toBe(expected);
    if (expected !== 'nothing') expect(mayNeedHealing(cluster)).toBe(true);
  });

  test('gets no new ReplicaSet while it is paused', () => {
    expect(healing(guardedOf([set('old', OLD, 0)], undefined, { paused: true }))).toBe('nothing');
  });

  test('waits for the controller to adopt a ReplicaSet', () => {
    const cluster = guardedOf([set('new', NEW, 4)]);
    cluster.revisions[0].metadata.ownerReferences = [];
    expect(healing(cluster)).toBe('nothing');
  });

  test.for([
    ['was patched to its template', { record: record[KEYS.record] }, 'app-old-', 'adoptPod'],
    ['was made from its template', { updated: true }, 'app-old-', 'adoptPod'],
    ['runs another template', {}, 'app-old-', 'nothing'],
    ['was made by something else', { updated: true }, 'other-old-', 'nothing'],
  ])('with an orphaned pod that %s', ([, pod, generateName, expected]) => {
    const cluster = guardedOf([set('old', NEW, 1, 4, pod), set('new', NEW, 4)]);
    cluster.revisions.shift();
    Object.assign(cluster.pods[0].metadata, { ownerReferences: [], generateName });
    expect(healing(cluster)).toBe(expected);
  });
});

describe('while it is held, a guarded Deployment of 4', () => {
  const rolledBack = { ...inPlace, rollingBack: true, writer: 'none' };
  const canary = set('new', HIDDEN, 1);
  const history = set('older', { ...OLD, spec: { containers: [{ image: 'app:0' }] } }, 0);
  test.for([
    ['in place', inPlace, [set('old', OLD, 4), set('new', HIDDEN, 0)], 'nothing'],
    ['that has lost its pods', inPlace, [set('new', HIDDEN, 0)], 'create app-old of app:1'],
    ['the same after a rollback', rolledBack, [set('new', HIDDEN, 0)], 'create app-old of app:1'],
    ['scaled after a rollback', rolledBack, [set('old', OLD, 2, 2)], 'app-old to 4'],
    ['whose hidden ReplicaSet got pods', inPlace, [set('old', OLD, 4), canary], 'app-new to 0'],
    ['at a canary', atStep(1), [set('old', OLD, 3), canary], 'nothing'],
    ['that has lost its old pods', atStep(1), [canary], 'create app-old of app:1'],
    [
      'that has lost its canary',
      atStep(1),
      [set('old', OLD, 3)],
      'create app-new of app:2, hidden',
    ],
    ['short of a pod at its step', atStep(1), [set('old', OLD, 2), canary], 'app-old to 3'],
    ['the same within its step', atStep('50%'), [set('old', OLD, 2), canary], 'app-new to 2'],
    ['the same at a stall', atStep('50%', false), [set('old', OLD, 2), canary], 'app-old to 3'],
    ['the same with no stored step', surging(), [set('old', OLD, 2), canary], 'app-old to 3'],
    [
      'with too many new pods',
      atStep(1),
      [set('old', OLD, 3), set('new', HIDDEN, 9)],
      'app-new to 1',
    ],
    [
      'whose controller has taken over',
      inPlace,
      [set('old', OLD, 3), set('new', HIDDEN, 0), set('made', NEW, 2)],
      'nothing',
    ],
  ])('%s', ([, hold, sets, expected]) => {
    const cluster = guardedOf(sets, hold);
    expect(healing(cluster)).toBe(expected);
    if (expected !== 'nothing') expect(mayNeedHealing(cluster)).toBe(true);
  });

  const [stopped, empty] = [set('old', OLD, 0), set('new', HIDDEN, 0)];
  const between = set('between', { ...OLD, spec: { containers: [{ image: 'app:1.5' }] } }, 3);
  const stalled = atStep('100%', false);
  test.for([
    ['its new pods are lost before a step is stored', surging(), [stopped, empty], 'app-new to 4'],
    ['they are lost at a stall', stalled, [stopped, empty], 'app-new to 4'],
    ['it is short of them with no stored step', surging(), [stopped, canary], 'app-new to 4'],
    ['it is short of a superseded version', stalled, [stopped, between, empty], 'app-between to 4'],
    ['its old pods are lost before any has stopped', stalled, [empty], 'create app-old of app:1'],
    ['it is back from zero replicas', stalled, [set('old', OLD, 0, 0), empty], 'app-old to 4'],
  ])('keeps to one version under Recreate, when %s', ([, hold, sets, expected]) => {
    expect(healing(guardedOf(sets, hold, { strategy: { type: 'Recreate' } }))).toBe(expected);
  });

  test.for([
    ['within its step', atStep('50%'), [set('old', OLD, 2), canary], ['app-old']],
    ['at its step', atStep(1), [set('old', OLD, 2), canary], ['app-new']],
    ['in a rollback', rolledBack, [set('old', OLD, 3), set('new', HIDDEN, 0)], ['app-new']],
    ['beside mere history', atStep(1), [history, set('old', OLD, 2), canary], ['app-new']],
    ['with no gap', inPlace, [set('old', OLD, 4), canary], []],
  ])('fences the ReplicaSets that could fill the same gap, %s', ([, hold, sets, expected]) => {
    const { fences = [] } = nextHealing(guardedOf(sets, hold));
    expect(fences.map(({ path }) => path.split('/').at(-1))).toEqual(expected);
  });

  test('gets its replicas from any sizes, and no new pod beyond its step', () => {
    const count = (min: number) => fc.integer({ min, max: 9 });
    const property = fc.property(count(0), count(0), count(1), count(1), count(0), (...drawn) => {
      const [olds, news, sizedFor, replicas, step] = drawn;
      let sets = [set('old', OLD, olds, sizedFor), set('new', HIDDEN, news, sizedFor, recreated)];
      const clusterNow = () => guardedOf(sets, atStep(step), { replicas });
      for (let writes = 0, next; (next = nextHealing(clusterNow())); writes++) {
        expect([writes < 5, mayNeedHealing(clusterNow())]).toEqual([true, true]);
        const { replicaSet, to } = next.write;
        sets = sets.map((each) =>
          each.name === replicaSet ? set(replicaSet.slice(4), each.template, to, replicas) : each,
        );
      }
      const [oldPods, newPods] = sets.map(({ pods }) => pods.length);
      expect([replicas, replicas + 1]).toContain(oldPods + newPods);
      expect(newPods).toBeLessThanOrEqual(Math.max(news, step));
    });
    fc.assert(property, { seed: 1, numRuns: 500 });
  });
});

test("a guarded Deployment's counts are those of its ReplicaSets", () => {
  const cluster = guardedOf([set('old', OLD, 2), set('new', HIDDEN, 1, 4, unready)]);
  cluster.workload.status = { replicas: 4, readyReplicas: 4, updatedReplicas: 4 };
  expect(withTrueCounts(cluster).status).toEqual({
    replicas: 3,
    readyReplicas: 2,
    updatedReplicas: 1,
  });
});
