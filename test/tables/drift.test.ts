import { describe, expect, test } from 'vitest';
import { comparerFor, driftOf } from '../../core/change/drift.js';
import { differencesOf } from '../../core/stored/drift.js';

function template() {
  return {
    metadata: { labels: { tier: 'a' }, annotations: { port: '80' } },
    spec: { containers: [{ name: 'app', image: 'app:1', resources: {} }] },
  };
}

/** The template as controllers and an injector make a pod of it. `id` is in all that is its own. */
function podOf(id: string, ...edits) {
  const { metadata, spec } = template();
  const [app] = spec.containers;
  const token = { name: `kube-api-access-${id}`, projected: { sources: [] } };
  const env = [
    { name: 'POD', value: id },
    { name: `PEER_${id}`, value: 'self' },
  ];
  const proxy = { name: 'proxy', image: `proxy:${id}`, env: [...env, { name: 'LOG', value: 'a' }] };
  app.volumeMounts = [
    { name: token.name, mountPath: '/token' },
    { name: 'data', mountPath: '/data' },
  ];
  app.env = [{ name: 'OWNER', value: `web-hash${id}` }];
  Object.assign(metadata, { uid: id, creationTimestamp: '2030' });
  Object.assign(metadata.labels, { 'pod-template-hash': `hash${id}`, mesh: 'on' });
  Object.assign(metadata.annotations, { injected: id, 'stayput.dev/pinned-to': id });
  Object.assign(spec, {
    containers: [app, proxy],
    volumes: [token, { name: 'data', persistentVolumeClaim: { claimName: `data-${id}` } }],
    tolerations: [{ key: 'lost', tolerationSeconds: id.length }],
    affinity: { nodeAffinity: { id } },
    hostname: id,
  });
  for (const edit of edits) edit?.({ ...metadata, metadata, spec, app, proxy });
  return { metadata, spec };
}

function runsOf(now) {
  const asked = template();
  return { asked, pod: podOf('first', now), sibling: podOf('second', now), templates: [asked] };
}

const limited = (amount) => (p) => (p.app.resources = { limits: { memory: amount } });
const reading = (valueFrom) => (p) => p.proxy.env.push({ name: 'READ', valueFrom });
const readsTier = reading({ fieldRef: { fieldPath: "metadata.labels['tier']" } });

describe('a running pod and the dry run of a new one', () => {
  const none = undefined;
  test.for([
    ['what is generated for each pod', none, none, []],
    [
      'what is added after admission',
      (p) => {
        Object.assign(p.spec, {
          nodeName: 'n1',
          ephemeralContainers: [{}],
          nodeSelector: { a: 'b' },
        });
        p.spec.tolerations.push({ key: 'pressure' });
        p.labels.role = p.annotations.network = 'later';
      },
      none,
      [],
    ],
    [
      'a variable beside generated ones',
      none,
      (p) => (p.proxy.env[2].value = 'b'),
      ['env of proxy'],
    ],
    ['a variable more', none, (p) => p.app.env.push({ name: 'NEW' }), ['env of app']],
    ['a variable less', (p) => p.app.env.push({ name: 'OLD' }), none, ['env of app']],
    ['arguments', none, (p) => (p.proxy.args = ['-v']), ['args of proxy']],
    ['an init container', none, (p) => (p.spec.initContainers = [{ name: 'a' }]), ['container a']],
    ['an injector that has gone', none, (p) => p.spec.containers.pop(), ['container proxy']],
    [
      "a volume's source",
      none,
      (p) => p.spec.volumes[0].projected.sources.push({}),
      ['volumes of app'],
    ],
    [
      'a pull secret',
      none,
      (p) => (p.spec.imagePullSecrets = [{ name: 'a' }]),
      ['imagePullSecrets'],
    ],
    ['a toleration', none, (p) => p.spec.tolerations.push({ key: 'spot' }), ['tolerations']],
    ['a node selector', none, (p) => (p.spec.nodeSelector = { pool: 'a' }), ['nodeSelector']],
    ['a label', none, (p) => (p.labels.mesh = 'v2'), ['label mesh']],
    ['an annotation', none, (p) => (p.annotations.networks = 'a'), ['annotation networks']],
    ['a device', none, (p) => (p.app.resources = { limits: { gpu: '1' } }), ['resources of app']],
    ['a memory limit, which is resized', limited('1Gi'), limited('2Gi'), []],
    ['a limit that admission gives no more', limited('1Gi'), none, ['memory limit of app']],
    [
      "a right-sizer's limit",
      (p) => (limited('1Gi')(p), (p.metadata.managedFields = [{ subresource: 'resize' }])),
      none,
      [],
    ],
  ])('%s', ([, then, now, expected]) => {
    const { differences } = comparerFor(runsOf(now))(podOf('running', then));
    expect(differences).toEqual(expected.map((what) => ({ what })));
  });

  const readsLimit = reading({
    resourceFieldRef: { containerName: 'app', resource: 'limits.memory' },
  });
  test.for([
    ['a label', readsTier, (p) => (p.labels.tier = 'old'), () => {}],
    ['a limit', readsLimit, limited('1Gi'), limited('2Gi')],
  ])('an injected variable restarts its container for %s that changes', ([, reads, then, now]) => {
    const compare = comparerFor(runsOf((p) => (reads(p), now(p))));
    expect(compare(podOf('running', reads, now)).differences).toEqual([]);
    expect(compare(podOf('running', reads, then)).differences).toEqual([
      { what: 'env of proxy', restarts: 'proxy' },
    ]);
  });
});

describe('what a hold stores', () => {
  const runs = runsOf((p) => (p.annotations.port = '15020'));
  const stale = (p) => (p.proxy.args = ['secret']);
  function stored(fresh: number, outdated: number) {
    const pods = Array.from({ length: fresh + outdated }, (_, index) =>
      podOf(`pod${index}`, index < fresh ? undefined : stale),
    );
    const drift = driftOf(runs, pods.map(comparerFor(runs)));
    const differing = pods.filter((pod) => differencesOf(drift, pod).length > 0).length;
    return { drift, differing, text: JSON.stringify(drift) };
  }

  test.for([
    [1500, 2],
    [2, 1500],
  ])('of %i pods like a new one and %i others is small, and has no values', ([fresh, outdated]) => {
    const { differing, text } = stored(fresh, outdated);
    expect(differing).toBe(outdated);
    expect(text.length).toBeLessThan(500);
    expect(text).not.toContain('secret');
  });

  test('has every pod recreated if the exceptions are too many', () => {
    expect(stored(1001, 1001).differing).toBe(2002);
  });

  test("has admission's value for a key of the template, and for no other", () => {
    expect(stored(1, 0).drift).toMatchObject({ labels: {}, annotations: { port: '15020' } });
    expect(Object.keys(stored(1, 0).drift.annotations)).toEqual(['port']);
  });
});
