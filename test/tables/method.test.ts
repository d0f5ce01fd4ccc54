import { expect, test } from 'vitest';
import { budgetOf, partitionOf } from '../../core/api/steps.js';
import { respell } from '../../core/objects/image.js';
import { quantity } from '../../core/objects/resources.js';
import { matchesAny } from '../../core/objects/selector.js';
import { describeMethodReason } from '../../core/reasons/method.js';
import { chooseMethod } from '../../core/update/method.js';
import { templateChangesOf } from '../../core/update/template-changes.js';

const DIGEST = `sha256:${'a'.repeat(64)}`;
const fromLabel = {
  name: 'TIER',
  valueFrom: { fieldRef: { fieldPath: "metadata.labels['tier']" } },
};
const resources = { requests: { cpu: '100m', memory: '1Gi' }, limits: { memory: '2Gi' } };

function base() {
  return structuredClone({
    metadata: { labels: { app: 'cache', tier: 'a' }, annotations: { 'checksum/config': '1' } },
    spec: {
      tolerations: [{ key: 'old', operator: 'Exists' }],
      initContainers: [
        { name: 'setup', image: 'setup:1' },
        { name: 'proxy', image: 'proxy:1', restartPolicy: 'Always' },
      ],
      containers: [
        {
          name: 'app',
          image: 'cache:1',
          env: [fromLabel, { name: 'MODE', value: 'secret' }],
          resources,
        },
        {
          name: 'log',
          image: 'log:1',
          resources: structuredClone(resources),
          resizePolicy: [{ resourceName: 'memory', restartPolicy: 'RestartContainer' }],
        },
      ],
    },
  });
}

function methodFor(edit, { virtualNode = false, restartInPlace = false, ...rules } = {}) {
  const [from, to] = [base(), base()];
  edit({ ...to.metadata, ...to.spec, app: to.spec.containers[0], log: to.spec.containers[1] });
  const statuses = (containers) =>
    containers.map(({ name, image }) => ({
      name,
      imageID: `docker.io/library/${image.split(':')[0]}@${DIGEST}`,
    }));
  const status = {
    containerStatuses: statuses(from.spec.containers),
    initContainerStatuses: statuses(from.spec.initContainers),
  };
  const changes = templateChangesOf(from, to, {
    liveAnnotations: ['prometheus.io/*'],
    restartAnnotations: [],
    skipInit: [],
    injectorLabels: [],
    ...rules,
  });
  const method = chooseMethod({
    pod: { ...from, status },
    changes,
    to,
    admitted: {},
    restartInPlace,
    virtualNode,
  });
  return [
    method.kind,
    describeMethodReason(method.reason),
    ...(method.restarts ?? []),
    ...(method.resizeRestarts ?? []),
  ];
}

const restarting = { restartAnnotations: ['checksum/*'], restartInPlace: true };
const checksum = (t) => (t.annotations['checksum/config'] = '2');

test.for([
  ['nothing', () => {}, {}, ['None', 'it lacks nothing']],
  ['the order of containers', (t) => t.containers.reverse(), {}, ['None', 'it lacks nothing']],
  ['the order of env vars', (t) => t.app.env.reverse(), {}, ['Recreate', 'env of app']],
  [
    'the order of init containers',
    (t) => t.initContainers.reverse(),
    {},
    ['Recreate', 'initContainers'],
  ],
  ['an image', (t) => (t.app.image = 'cache:2'), {}, ['InPlace', 'image of app', 'app']],
  [
    "a sidecar's image",
    (t) => (t.initContainers[1].image = 'proxy:2'),
    {},
    ['InPlace', 'image of proxy', 'proxy'],
  ],
  [
    "an init container's image",
    (t) => (t.initContainers[0].image = 'setup:2'),
    {},
    ['Recreate', 'image of init container setup'],
  ],
  [
    'the same, skipped',
    (t) => (t.initContainers[0].image = 'setup:2'),
    { skipInit: ['setup'] },
    ['InPlace', 'image of init container setup, not run again'],
  ],
  ['an env value', (t) => (t.app.env[1].value = 'other'), {}, ['Recreate', 'env MODE of app']],
  [
    'a container more',
    (t) => t.containers.push({ name: 'new' }),
    {},
    ['Recreate', 'new container new'],
  ],
  ['a label', (t) => (t.labels.team = 'x'), {}, ['InPlace', 'label team']],
  [
    "an injector's label",
    (t) => (t.labels['istio.io/rev'] = 'x'),
    {},
    ['Recreate', 'label istio.io/rev, which an admission webhook reads'],
  ],
  [
    'a label that env reads',
    (t) => (t.labels.tier = 'b'),
    {},
    ['Recreate', 'label tier, which the env of app reads'],
  ],
  [
    'the same, restarting in place',
    (t) => (t.labels.tier = 'b'),
    restarting,
    ['InPlace', 'label tier; label tier, which the env of app reads', 'app'],
  ],
  [
    'the same, on a virtual node',
    (t) => (t.labels.tier = 'b'),
    { ...restarting, virtualNode: true },
    ['Recreate', 'label tier, which the env of app reads, on a virtual node'],
  ],
  [
    'a live annotation',
    (t) => (t.annotations['prometheus.io/port'] = '1'),
    {},
    ['InPlace', 'annotation prometheus.io/port'],
  ],
  ['another annotation', checksum, {}, ['Recreate', 'annotation checksum/config']],
  [
    'a restart annotation',
    checksum,
    restarting,
    ['InPlace', 'annotation checksum/config', 'proxy', 'app', 'log'],
  ],
  [
    'a toleration more',
    (t) => t.tolerations.push({ key: 'new' }),
    {},
    ['InPlace', 'an added toleration'],
  ],
  ['a toleration less', (t) => t.tolerations.pop(), {}, ['Recreate', 'a removed toleration']],
  ['CPU', (t) => (t.log.resources.requests.cpu = '1'), {}, ['InPlace', 'cpu of log']],
  [
    'memory that restarts',
    (t) => (t.log.resources.limits.memory = '3Gi'),
    {},
    ['InPlace', 'memory of log', 'log'],
  ],
  [
    'the same, with an image',
    (t) => ((t.log.resources.limits.memory = '3Gi'), (t.log.image = 'log:2')),
    {},
    ['Recreate', 'a resize and a new image would restart log twice'],
  ],
  [
    'a limit less',
    (t) => delete t.log.resources.limits,
    {},
    ['Recreate', 'the memory limit of log would be removed'],
  ],
  [
    'a GPU',
    (t) => (t.log.resources.limits['example.com/gpu'] = '1'),
    {},
    ['Recreate', 'resources.limits[example.com/gpu] of log'],
  ],
])('a change of %s', ([, edit, options, expected]) => {
  expect(methodFor(edit, options)).toEqual(expected);
});

test.for([
  ['cache:1', `docker.io/library/cache@${DIGEST}`, `cache:1@${DIGEST}`],
  [`cache:1@${DIGEST}`, `docker-pullable://cache@${DIGEST}`, 'cache:1'],
  [`cache@${DIGEST}`, `docker.io/library/cache@${DIGEST}`, `cache:1@${DIGEST}`],
  ['host:5000/a/cache:1', `host:5000/a/cache@${DIGEST}`, `host:5000/a/cache:1@${DIGEST}`],
  ['cache:1', DIGEST, undefined],
  ['cache:1', `import-2026-01-01@${DIGEST}`, undefined],
  ['cache:1', `mirror.example/cache@${DIGEST}`, undefined],
])('%s running as %s is respelled %s', ([image, imageId, expected]) => {
  expect(respell(image, 'cache:1', imageId)).toBe(expected);
});

test('step percents round up, and budgets round down to at least one', () => {
  expect([
    partitionOf(['1%'], 5),
    partitionOf(['7%'], 100),
    partitionOf([9, '50%'], 3),
    partitionOf([0], 3),
  ]).toEqual([1, 7, 3, 0]);
  expect([budgetOf('20%', 3), budgetOf('29%', 100), budgetOf('50%', 5), budgetOf(4, 2)]).toEqual([
    1, 29, 2, 4,
  ]);
});

test('quantities compare by value', () => {
  expect(['1.5Gi', '1536Mi', '100m', '0.1', '1e3', '1k'].map(quantity)).toEqual([
    1610612736, 1610612736, 0.1, 0.1, 1000, 1000,
  ]);
});

test('only * is special in a pattern', () => {
  const keys = ['a.b/c', 'axb/c', 'a.b/', 'aa', 'a'];
  expect(keys.filter((key) => matchesAny(['a.b/*'], key))).toEqual(['a.b/c', 'a.b/']);
  expect(keys.filter((key) => matchesAny(['a*a', '*x*c'], key))).toEqual(['axb/c', 'aa']);
});
