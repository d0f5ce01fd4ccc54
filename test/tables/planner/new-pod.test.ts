// A pod that is updated in place ends up as a new pod would, or is recreated.
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { KEYS } from '../../../core/api/keys.js';
import { admittedIn } from '../../../core/change/admission.js';
import { templateKey } from '../../../core/objects/template.js';
import { plan } from '../../../core/planner/plan.js';
import { resizeRecord } from '../../../core/planner/pod-patch.js';
import { hintsOf } from '../../../core/preview/hints.js';
import { describeMethodReason } from '../../../core/reasons/method.js';
import { RUN, clusterOf, desiredOf, old } from './builders.js';

const NO_DRIFT = { newest: '2040', usual: [], exceptions: [], labels: {}, annotations: {} };
const DIGEST = `sha256:${'0'.repeat(64)}`;

function base() {
  const resources = { requests: { cpu: '100m', memory: '256Mi' }, limits: { memory: '512Mi' } };
  return {
    metadata: { labels: { app: 'app', tier: 'a' }, annotations: {} },
    spec: { containers: [{ name: 'app', image: 'app:1', resources }] },
  };
}

function edited(object, ...edits) {
  const { metadata, spec } = object;
  for (const edit of edits) edit?.({ ...metadata, spec, app: spec.containers[0] });
  return object;
}

/**
 * `given` edits both templates, `change` the new one, `onPod` the running pod, and `admission` a
 * new pod. With `drift: null` no dry run was made.
 */
function planned(change, { given, onPod, admission, drift, options, stuck } = {}) {
  const [from, to] = [edited(base(), given), edited(base(), given, change)];
  const hold = {
    admitted: admittedIn(edited(structuredClone(to), admission)),
    drift: drift === null ? undefined : { ...NO_DRIFT, ...drift },
    // A rollback that writes only pods, from `from` to the last good template.
    ...(stuck && {
      good: to,
      abandoned: [templateKey(from)],
      holder: { kind: 'OnDelete' },
      rollingBack: true,
    }),
  };
  const templates = stuck ? { old: to, new: from } : { old: from, new: to };
  const pods = [stuck ? { updated: true } : old];
  const cluster = clusterOf('StatefulSet', { ...templates, pods, hold });
  const pod = (cluster.pods[0] = edited(structuredClone(cluster.pods[0]), onPod));
  pod.status.containerStatuses = pod.spec.containers.map(({ name, image }) => ({
    ...pod.status.containerStatuses[0],
    name,
    imageID: `${image.split(':')[0]}@${DIGEST}`,
  }));
  const desired = desiredOf('StatefulSet', { options, rollingBack: Boolean(stuck) }, templates.new);
  const { input, slotStates } = plan(cluster, desired, RUN);
  return { input, pod, method: slotStates[0].method, hints: hintsOf(input, slotStates) };
}

/** What is written to the pod or, if it is recreated, why. */
function outcome(change, setting) {
  const { method } = planned(change, setting);
  if (method.kind !== 'InPlace') return describeMethodReason(method.reason);
  return Object.fromEntries(
    Object.entries(method.edit).filter(([, part]) => Object.keys(part).length > 0),
  );
}

const set = (side, resource, amount) => (t) => (t.app.resources[side][resource] = amount);
const image = (name) => (t) => (t.app.image = name);
const all =
  (...edits) =>
  (t) =>
    edits.forEach((edit) => edit(t));
const cpu = set('requests', 'cpu', '200m');
const limit = (amount) => set('limits', 'memory', amount);
const resizes = (resources) => ({ resources: { app: resources } });
const onlyCpu = resizes({ requests: { cpu: '200m' } });
const newImage = { images: { app: 'app:2' } };
const says = (text) => expect.stringContaining(text);

function table(rows) {
  test.for(rows)('%s', ([, change, setting, expected]) => {
    expect(outcome(change, setting)).toEqual(expected);
  });
}

describe('requests and limits', () => {
  const begun = (resources) => (t) => {
    const resize = { for: 'other', at: 0, generation: 2, restarts: {}, resources };
    t.annotations[KEYS.record] = JSON.stringify({ resize });
  };
  const abandoned = all(limit('1Gi'), begun({ app: { limits: { memory: '1Gi' } } }));
  table([
    ["a right-sizer's memory stays when CPU changes", cpu, { onPod: limit('6Gi') }, onlyCpu],
    ['also with no dry run', cpu, { onPod: limit('6Gi'), drift: null }, onlyCpu],
    [
      'its limit stays when the request changes',
      set('requests', 'memory', '300Mi'),
      { onPod: limit('6Gi') },
      resizes({ requests: { memory: '300Mi' } }),
    ],
    [
      "a LimitRange's default does not undo it",
      cpu,
      {
        given: (t) => (t.app.resources.limits = {}),
        admission: limit('512Mi'),
        onPod: limit('6Gi'),
      },
      onlyCpu,
    ],
    [
      'its limit is not cut under a running process',
      limit('768Mi'),
      { onPod: limit('6Gi') },
      says('would be cut from 6Gi'),
    ],
    ["a template's own limit is", limit('300Mi'), {}, resizes({ limits: { memory: '300Mi' } })],
    [
      'an amount that admission overrides is not written',
      all(cpu, limit('768Mi')),
      { onPod: limit('4Gi'), admission: limit('4Gi') },
      onlyCpu,
    ],
    [
      'with no dry run, that takes a new pod',
      limit('8Gi'),
      { onPod: limit('4Gi'), drift: null },
      says('memory of app: the pod differs from its template'),
    ],
    [
      'one that admission has raised comes with any change',
      image('app:2'),
      { onPod: limit('4Gi'), admission: limit('5Gi') },
      { ...newImage, ...resizes({ limits: { memory: '5Gi' } }) },
    ],
    [
      'an abandoned resize is undone, and nothing else',
      (t) => (t.labels.tier = 'b'),
      { onPod: all(abandoned, set('requests', 'cpu', '2')) },
      { labels: { tier: 'b' }, ...resizes({ limits: { memory: '512Mi' } }) },
    ],
    [
      'a rollback that cannot recreate leaves what it is unsure of',
      all(image('app:2'), limit('300Mi')),
      { onPod: all(image('mirror/app:1'), limit('4Gi')), drift: null, stuck: true },
      newImage,
    ],
  ]);

  test('a second resize keeps the first on record', () => {
    const { input, pod, method } = planned(all(cpu, limit('1Gi')), { onPod: abandoned });
    expect(resizeRecord(input, pod, method, []).resize.resources).toEqual({
      app: { requests: { cpu: '200m' }, limits: { memory: '1Gi' } },
    });
  });

  test('with no admission, a resize writes exactly the changed amounts that the pod lacks', () => {
    const fields = [
      ['requests', 'cpu', ['1', '2', '3']],
      ['limits', 'cpu', ['4', '5', '6']],
      ['requests', 'memory', ['1Gi', '2Gi', '3Gi']],
      ['limits', 'memory', ['4Gi', '5Gi', '6Gi']],
    ];
    const amounts = fc.tuple(...fields.map(([, , values]) => fc.constantFrom(...values)));
    const having = (values) => all(...fields.map(([side, name], i) => set(side, name, values[i])));
    const property = fc.property(amounts, amounts, amounts, (from, to, own) => {
      fc.pre(from.join() !== to.join());
      const { method } = planned(having(to), { given: having(from), onPod: having(own) });
      const isCut = to[3] !== from[3] && own[3] !== from[3] && to[3] < own[3];
      expect(method.kind === 'Recreate').toBe(isCut);
      if (isCut) return;
      expect(fields.map(([side, name]) => method.edit?.resources.app?.[side]?.[name])).toEqual(
        to.map((amount, i) => (amount !== from[i] && amount !== own[i] ? amount : undefined)),
      );
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

describe('images', () => {
  const proxy = (version) => (t) => t.spec.containers.push({ name: 'proxy', image: version });
  const init = (version) => (t) => (t.spec.initContainers = [{ name: 'routes', image: version }]);
  const restart = (t) => (t.annotations[KEYS.restartedAt] = 'now');
  const label = (t) => (t.labels.tier = 'b');
  const options = { restartInPlace: true };
  const newProxy = { onPod: proxy('proxy:1'), admission: proxy('proxy:2') };
  const newInit = { onPod: init('routes:1'), admission: init('routes:2') };
  table([
    [
      "an injector's new proxy comes along",
      image('app:2'),
      newProxy,
      { images: { app: 'app:2', proxy: 'proxy:2' } },
    ],
    [
      'but not to a pod that is newer than the dry run',
      image('app:2'),
      { ...newProxy, drift: { newest: '2020' } },
      newImage,
    ],
    [
      'its new init container takes a new pod',
      image('app:2'),
      newInit,
      says('init container routes'),
    ],
    [
      'unless that is skipped',
      image('app:2'),
      { ...newInit, options: { skipInit: ['routes'] } },
      { images: { app: 'app:2', routes: 'routes:2' } },
    ],
    [
      'or the pod is in a rollback that cannot recreate',
      image('app:2'),
      { ...newInit, stuck: true },
      newImage,
    ],
    [
      'a restart includes an unchanged proxy',
      restart,
      { ...newProxy, admission: proxy('proxy:1'), options },
      expect.objectContaining({ images: { app: `app:1@${DIGEST}`, proxy: `proxy:1@${DIGEST}` } }),
    ],
    [
      'with no dry run it takes a new pod',
      restart,
      { onPod: proxy('proxy:1'), drift: null, options },
      says('what admission would now inject as proxy'),
    ],
    [
      'so does a restart that would pull a tag again',
      restart,
      { given: (t) => (t.app.imagePullPolicy = 'Always'), options },
      says('app pulls its tag again'),
    ],
    [
      'an image that was set by hand goes',
      label,
      { onPod: image('app:debug') },
      { labels: { tier: 'b' }, images: { app: 'app:1' } },
    ],
    [
      'a digest from a restart stays',
      label,
      { onPod: image(`app@${DIGEST}`) },
      { labels: { tier: 'b' } },
    ],
    [
      "a mirror's image takes a new pod with no dry run",
      image('app:2'),
      { onPod: image('mirror/app:1'), drift: null },
      says('image of app: the pod differs'),
    ],
    [
      'a digest does not',
      image('app:2'),
      { onPod: image(`app:1@${DIGEST}`), drift: null },
      newImage,
    ],
    [
      'the dry run in a hold of release 0.2 still counts',
      image('app:2'),
      { onPod: image('mirror/app:1'), admission: image('mirror/app:2'), drift: null },
      { images: { app: 'mirror/app:2' } },
    ],
  ]);
});

describe('labels, annotations and tolerations', () => {
  const notReady = { key: 'node.kubernetes.io/not-ready', operator: 'Exists', effect: 'NoExecute' };
  const onPod = (t) => (t.spec.tolerations = [{ ...notReady, tolerationSeconds: 300 }]);
  const tolerate = (toleration) => (t) => (t.spec.tolerations = [toleration]);
  const gpu = { key: 'gpu', operator: 'Exists' };
  const port = (value) => (t) => (t.annotations['prometheus.io/port'] = value);
  table([
    [
      "admission's value for a changed key stays",
      all(port('2'), image('app:2')),
      {
        given: port('1'),
        onPod: port('15020'),
        drift: { annotations: { 'prometheus.io/port': '15020' } },
      },
      newImage,
    ],
    [
      'with no dry run, that takes a new pod',
      port('2'),
      { given: port('1'), onPod: port('15020'), drift: null },
      says('annotation prometheus.io/port: the pod differs'),
    ],
    ['a toleration of another taint is added', tolerate(gpu), { onPod }, { tolerations: [gpu] }],
    [
      'one that the default of five minutes would override takes a new pod',
      tolerate({ ...notReady, tolerationSeconds: 3600 }),
      { onPod },
      says('time limit for node.kubernetes.io/not-ready'),
    ],
    ['so does one of every taint', tolerate({ operator: 'Exists' }), { onPod }, says('time limit')],
  ]);
});

describe('a new checksum, for a container that reads config', () => {
  const checksum = (t) => (t.annotations.checksum = '2');
  const options = { restartAnnotations: ['checksum'], restartInPlace: true };
  const mounting =
    (mount = {}, container = (t) => t.app) =>
    (t) => {
      t.spec.volumes = [
        { name: 'config', configMap: { name: 'conf' } },
        { name: 'etc', emptyDir: {} },
      ];
      container(t).volumeMounts = [
        { name: 'config', mountPath: '/config' },
        { name: 'etc', mountPath: '/etc/app', ...mount },
      ];
    };
  const addInit = (t) => (t.spec.initContainers = [{ name: 'render', image: 'render:1' }])[0];
  const rendered = all(mounting({ readOnly: true }), mounting({}, addInit));
  const restarts = expect.objectContaining({ images: { app: `app:1@${DIGEST}` } });
  table([
    [
      'and can write to an emptyDir',
      checksum,
      { given: mounting(), options },
      says('app may keep its old config in the emptyDir etc'),
    ],
    [
      'and is named',
      checksum,
      { given: mounting(), options: { ...options, keepEmptyDirs: ['app'] } },
      restarts,
    ],
    [
      'and only reads the emptyDir',
      checksum,
      { given: mounting({ readOnly: true }), options },
      restarts,
    ],
    [
      'and has shared memory',
      checksum,
      { given: mounting({ mountPath: '/dev/shm' }), options },
      restarts,
    ],
    [
      'which an init container has rendered',
      checksum,
      { given: rendered, options },
      says('render may keep'),
    ],
    [
      'and that is skipped',
      checksum,
      { given: rendered, options: { ...options, skipInit: ['render'] } },
      restarts,
    ],
    ['is not needed for a new image', image('app:2'), { given: mounting() }, newImage],
  ]);

  test('plan names all of the options at once', () => {
    const { hints } = planned(checksum, { given: all(mounting(), mounting({}, addInit)) });
    expect(hints.map((hint) => /^\S+ \S+/.exec(hint)[0])).toEqual([
      'restartAnnotations: [checksum]',
      'skipInit: [render]',
      'keepEmptyDirs: [app]',
      'restartInPlace: true',
    ]);
  });
});
