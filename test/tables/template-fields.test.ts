import { V1Container, V1PodSpec } from '@kubernetes/client-node';
import { describe, expect, test } from 'vitest';
import { describeMethodReason } from '../../core/reasons/method.js';
import { chooseMethod } from '../../core/update/method.js';
import { templateChangesOf } from '../../core/update/template-changes.js';

const DIGEST = `sha256:${'a'.repeat(64)}`;

function base() {
  return {
    metadata: { labels: { tier: 'a' }, annotations: {} },
    spec: {
      initContainers: [
        { name: 'setup', image: 'setup:1' },
        { name: 'proxy', image: 'proxy:1', restartPolicy: 'Always' },
      ],
      containers: [
        {
          name: 'app',
          image: 'app:1',
          resources: { requests: { cpu: '100m' }, limits: { memory: '2Gi' } },
        },
      ],
    },
  };
}

function partsOf({ metadata, spec }) {
  const [setup, proxy] = spec.initContainers;
  return { ...metadata, metadata, spec, setup, proxy, app: spec.containers[0] };
}

/** `given` edits both templates, `change` only the new one, and `onPod` only the pod. */
function methodFor(change, { given, onPod, server, kubelet, ...rules } = {}) {
  const [from, to, pod] = [base(), base(), base()];
  for (const each of [from, to, pod]) given?.(partsOf(each));
  change(partsOf(to));
  const { resources } = pod.spec.containers[0];
  resources.requests = { ...resources.limits, ...resources.requests };
  onPod?.(partsOf(pod));
  const containerStatuses = ['proxy', 'app'].map((name) => ({
    name,
    imageID: `${name}@${DIGEST}`,
  }));
  const method = chooseMethod({
    pod: { ...pod, status: { containerStatuses } },
    changes: templateChangesOf(from, to, {
      liveAnnotations: [],
      restartAnnotations: ['checksum/*'],
      skipInit: [],
      injectorLabels: [],
      ...rules,
    }),
    to,
    admitted: {},
    restartInPlace: true,
    virtualNode: false,
    server,
    kubelet,
  });
  const restarts = method.restarts?.length ? `, restarting ${method.restarts.join(' ')}` : '';
  return `${method.kind}${restarts}: ${describeMethodReason(method.reason)}`;
}

const fieldsOf = (type, ...but: string[]) =>
  type.attributeTypeMap.map(({ baseName }) => baseName).filter((name) => !but.includes(name));

describe('a field that no running pod can change recreates it, by name', () => {
  const lists = ['containers', 'initContainers', 'tolerations'];
  test.for(fieldsOf(V1PodSpec, ...lists, 'serviceAccount'))('spec.%s', (field) => {
    expect(methodFor((t) => (t.spec[field] = 'new'))).toBe(`Recreate: ${field}`);
  });

  test.for(fieldsOf(V1Container, 'name', 'image', 'resources', 'restartPolicy'))(
    "a container's %s",
    (field) => {
      const [value, named] = field === 'env' ? [[{ name: 'MODE' }], 'env MODE'] : ['new', field];
      expect(methodFor((t) => (t.app[field] = value))).toBe(`Recreate: ${named} of app`);
      expect(methodFor((t) => (t.proxy[field] = value))).toBe(`Recreate: ${named} of proxy`);
      expect(methodFor((t) => (t.setup[field] = value))).toBe(
        `Recreate: ${named} of init container setup`,
      );
    },
  );

  const storage = (t) => (t.app.resources.limits['ephemeral-storage'] = '1Gi');
  const scratch = (sizeLimit) => (t) =>
    (t.spec.volumes = [{ name: 'tmp', emptyDir: { sizeLimit } }]);
  const apparmor = 'container.apparmor.security.beta.kubernetes.io/app';
  test.for([
    [
      'resources.limits[ephemeral-storage] of app',
      (t) => delete t.app.resources.limits['ephemeral-storage'],
      { given: storage },
    ],
    ['resources.claims[cpu] of app', (t) => (t.app.resources.claims = [{ name: 'cpu' }])],
    [
      'resources.requests[cpu] of init container setup',
      (t) => (t.setup.resources = { requests: { cpu: '1' } }),
    ],
    ['resources.limits[cpu]', (t) => (t.spec.resources = { limits: { cpu: '1' } })],
    ['restartPolicy of init container proxy', (t) => delete t.proxy.restartPolicy],
    ['securityContext.runAsUser of app', (t) => (t.app.securityContext = { runAsUser: 1 })],
    ['volumes[tmp].emptyDir.sizeLimit', scratch('2Gi'), { given: scratch('1Gi') }],
    ['metadata.finalizers', (t) => (t.metadata.finalizers = ['example.com/keep'])],
    [
      `annotation ${apparmor}`,
      (t) => (t.annotations[apparmor] = 'unconfined'),
      { liveAnnotations: ['*'] },
    ],
  ])('%s', ([why, change, options]) => {
    expect(methodFor(change, options)).toBe(`Recreate: ${why}`);
  });
});

test("a template's name reaches no pod", () => {
  expect(methodFor((t) => (t.metadata.name = 'new'))).toBe('None: it lacks nothing');
});

const mounting = (volume, mounts) => (t) => {
  t.spec.volumes = [{ name: 'files', ...volume }];
  for (const [name, more] of Object.entries(mounts)) {
    t[name].volumeMounts = [{ name: 'files', ...more }];
  }
};
const tier = (t) => (t.labels.tier = 'b');
const cpu = (t) => (t.app.resources.requests.cpu = '200m');

describe('a value that a container reads from its own pod', () => {
  const downwardAPI = {
    items: [
      { path: 'labels', fieldRef: { fieldPath: 'metadata.labels' } },
      { path: 'cpu', resourceFieldRef: { containerName: 'app', resource: 'requests.cpu' } },
    ],
  };
  const [plain, projected] = [{ downwardAPI }, { projected: { sources: [{ downwardAPI }] } }];
  const fieldRef = { fieldPath: "metadata.labels['controller-revision-hash']" };
  test.for([
    ['a label in a volume', tier, mounting(plain, { app: {} }), 'InPlace: label tier'],
    ['CPU in a volume', cpu, mounting(plain, { app: {} }), 'InPlace: cpu of app'],
    [
      'a label at a subPath',
      tier,
      mounting(plain, { app: { subPath: 'labels' } }),
      'InPlace, restarting app: label tier; label tier, which a subPath mount of app reads',
    ],
    [
      'a label beside a subPath',
      tier,
      mounting(plain, { app: { subPath: 'cpu' } }),
      'InPlace: label tier',
    ],
    [
      "CPU at another container's subPath",
      cpu,
      mounting(projected, { proxy: { subPath: 'cpu' } }),
      'InPlace, restarting proxy: cpu of app; cpu of app, which a subPath mount of proxy reads',
    ],
    [
      "a label in an init container's volume",
      tier,
      mounting(projected, { setup: {} }),
      'Recreate: label tier, which init container setup reads',
    ],
    [
      "CPU in an init container's volume",
      cpu,
      mounting(plain, { setup: {} }),
      'Recreate: cpu of app, which init container setup reads',
    ],
    [
      'the revision label in env',
      tier,
      (t) => (t.app.env = [{ name: 'REVISION', valueFrom: { fieldRef } }]),
      'InPlace, restarting app: label tier; label controller-revision-hash, which the env of app reads',
    ],
  ])('%s', ([, change, given, expected]) => {
    expect(methodFor(change, { given })).toBe(expected);
  });
});

describe('a new checksum, with config', () => {
  const configMap = { name: 'conf' };
  const inPlace = 'InPlace, restarting proxy app: annotation checksum/config';
  const recreated = (kind) =>
    `Recreate: annotation checksum/config, and only init container setup reads ${kind} conf`;
  test.for([
    ['that the app mounts', mounting({ configMap }, { app: {} }), inPlace],
    ['that both mount', mounting({ configMap }, { app: {}, setup: {} }), inPlace],
    ['that only a native sidecar mounts', mounting({ configMap }, { proxy: {} }), inPlace],
    [
      'that only an init container mounts',
      mounting({ configMap }, { setup: {} }),
      recreated('ConfigMap'),
    ],
    [
      'in its Secret volume',
      mounting({ secret: { secretName: 'conf' } }, { setup: {} }),
      recreated('Secret'),
    ],
    [
      'in its projected volume',
      mounting({ projected: { sources: [{ configMap }] } }, { setup: {} }),
      recreated('ConfigMap'),
    ],
    ['in its envFrom', (t) => (t.setup.envFrom = [{ secretRef: configMap }]), recreated('Secret')],
    [
      'in its env',
      (t) => (t.setup.env = [{ name: 'A', valueFrom: { configMapKeyRef: configMap } }]),
      recreated('ConfigMap'),
    ],
  ])('%s', ([, given, expected]) => {
    const checksum = (t) => (t.annotations['checksum/config'] = '2');
    expect(methodFor(checksum, { given })).toBe(expected);
    expect(methodFor(checksum, { given, skipInit: ['setup'] })).toBe(inPlace);
  });
});

describe('resources that admission added', () => {
  const limited = (t) => (t.app.resources.limits.cpu = '1');
  const begun = (t) => {
    limited(t);
    const resize = {
      for: 'other',
      at: 0,
      generation: 2,
      restarts: {},
      resources: { app: { limits: { cpu: '1' } } },
    };
    t.annotations['stayput.dev/update'] = JSON.stringify({ resize });
  };
  test.for([
    ['stay', cpu, { onPod: limited }, 'InPlace: cpu of app'],
    [
      'bound a request',
      (t) => (t.app.resources.requests.cpu = '2'),
      { onPod: limited },
      'Recreate: cpu of app: the request would exceed the cpu limit of 1 that admission gave the pod',
    ],
    [
      'are not those that the old template named',
      (t) => delete t.app.resources.limits.cpu,
      { given: limited },
      'Recreate: the cpu limit of app would be removed',
    ],
    [
      'nor those of an abandoned resize',
      () => {},
      { onPod: begun },
      'Recreate: the cpu limit of app would be removed',
    ],
  ])('%s', ([, change, options, expected]) => {
    expect(methodFor(change, options)).toBe(expected);
  });
});

describe('what a version lacks is planned around', () => {
  const on = (minor, kubelet = minor) => ({ server: { minor, resize: minor >= 33 }, kubelet });
  const memory = (amount) => (t) => (t.app.resources.limits.memory = amount);
  const restarting = (t) =>
    (t.app.resizePolicy = [{ resourceName: 'memory', restartPolicy: 'RestartContainer' }]);
  const proxy = (t) => (t.proxy.image = 'proxy:2');
  const lowering =
    'Recreate: memory of app: Kubernetes 1.33 adds or lowers a memory limit only under the resizePolicy RestartContainer';
  test.for([
    ['CPU on 1.32', cpu, on(32), 'Recreate: cpu of app: Kubernetes 1.32 has no resize subresource'],
    ['CPU on 1.33', cpu, on(33), 'InPlace: cpu of app'],
    [
      'CPU on an older kubelet',
      cpu,
      on(34, 32),
      'Recreate: cpu of app: kubelet 1.32 cannot resize a pod',
    ],
    ['more memory on 1.33', memory('3Gi'), on(33), 'InPlace: memory of app'],
    ['less memory on 1.33', memory('1Gi'), on(33), lowering],
    [
      'a first memory limit on 1.33',
      memory('1Gi'),
      { ...on(33), given: (t) => (t.app.resources.limits = {}) },
      lowering,
    ],
    [
      'less memory with a restart on 1.33',
      memory('1Gi'),
      { ...on(33), given: restarting },
      'InPlace: memory of app',
    ],
    ['less memory on 1.34', memory('1Gi'), on(34), 'InPlace: memory of app'],
    [
      'CPU under pod-level resources',
      cpu,
      { ...on(34), given: (t) => (t.spec.resources = { limits: { cpu: '1' } }) },
      'Recreate: cpu of app: Kubernetes 1.34 cannot resize a pod that has pod-level resources',
    ],
    [
      'CPU on Windows',
      cpu,
      { given: (t) => (t.spec.os = { name: 'windows' }) },
      'Recreate: cpu of app: a Windows pod cannot be resized',
    ],
    [
      'a native sidecar on kubelet 1.31',
      proxy,
      on(34, 31),
      'Recreate: image of proxy; kubelet 1.31 does not restart the native sidecar proxy for a new image',
    ],
    [
      'a native sidecar on kubelet 1.32',
      proxy,
      on(32),
      'InPlace, restarting proxy: image of proxy',
    ],
  ])('%s', ([, change, options, expected]) => {
    expect(methodFor(change, options)).toBe(expected);
  });
});
