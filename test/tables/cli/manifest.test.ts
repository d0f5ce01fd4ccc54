import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { staleConfigRefusal } from '../../../cli/input/config-use.js';
import { parseDocuments } from '../../../cli/input/documents.js';
import { readManifest, readManifests } from '../../../cli/input/manifest.js';
import { deployment, statefulSet } from '../../harness/builders.js';

const documentsOf = (objects: unknown[]) =>
  parseDocuments(objects.map((each) => stringify(each)).join('---\n'), 'f');
const read = (objects: unknown[], wanted = {}) => readManifest(documentsOf(objects), 'f', wanted);
const readAll = (objects: unknown[], wanted = {}) =>
  readManifests(documentsOf(objects), 'f', wanted);
const object = (kind: string, name: string, namespace?: string) => ({
  apiVersion: 'v1',
  kind,
  metadata: { name, namespace },
});
const cache = statefulSet();
const inProd = statefulSet({ metadata: { namespace: 'prod' } });

test('other documents are named and kept out of the workload', () => {
  const { target, workload, others } = read([
    object('Service', 'cache'),
    cache,
    object('Secret', 'key'),
  ]);
  expect(target).toEqual({ kind: 'StatefulSet', name: 'cache', namespace: 'default' });
  expect(others).toEqual(['Service cache', 'Secret key']);
  expect(workload.spec).toEqual(cache.spec);
});

test('what kubectl get adds makes no difference', () => {
  const annotations = { 'kubectl.kubernetes.io/last-applied-configuration': '{}' };
  const metadata = {
    namespace: 'default',
    uid: 'u',
    resourceVersion: '7',
    generation: 2,
    managedFields: [],
    annotations,
  };
  const got = { ...statefulSet({ metadata }), status: { replicas: 3 } };
  expect(read([{ apiVersion: 'v1', kind: 'List', items: [got] }])).toEqual(read([cache]));
});

test("the items of the API server's own list have its kind", () => {
  const { metadata, spec } = cache;
  const list = { apiVersion: 'apps/v1', kind: 'StatefulSetList', items: [{ metadata, spec }] };
  expect(read([list])).toEqual(read([cache]));
});

test('several workloads need a target', () => {
  expect(() => read([cache, deployment()])).toThrow(
    'Name one as the target: sts/cache, deploy/web',
  );
  expect(read([cache, deployment()], { kind: 'Deployment', name: 'web' }).others).toEqual([
    'StatefulSet cache',
  ]);
  expect(() => read([cache], { kind: 'StatefulSet', name: 'db' })).toThrow(
    'no StatefulSet db, only sts/cache',
  );
});

test.for([
  [{}, ['default/cache', 'prod/cache', 'default/web'], ['Service cache']],
  [{ namespace: 'test' }, ['test/cache', 'test/web'], ['Service cache', 'StatefulSet cache']],
  [
    { kind: 'Deployment', name: 'web' },
    ['default/web'],
    ['StatefulSet cache', 'Service cache', 'StatefulSet cache'],
  ],
])('a whole release is read, given %j', ([wanted, targets, others]) => {
  const manifests = readAll([cache, object('Service', 'cache'), inProd, deployment()], wanted);
  expect(manifests.map(({ target }) => `${target.namespace}/${target.name}`)).toEqual(targets);
  expect(manifests[0].others).toEqual(others);
});

test('a whole release is refused for one bad or repeated workload', () => {
  expect(() => readAll([cache, { ...deployment(), spec: {} }])).toThrow('has no spec.template');
  expect(() => readAll([cache, inProd], { namespace: 'prod' })).toThrow('is also on line 1');
});

test("the namespace is the flag's or the file's, and they may not disagree", () => {
  expect(read([inProd]).target.namespace).toBe('prod');
  expect(read([cache], { namespace: 'test' }).target.namespace).toBe('test');
  expect(() => read([inProd], { namespace: 'test' })).toThrow(
    'in namespace prod, but test was asked for',
  );
});

test('a namespace chooses between workloads of one name', () => {
  const both = [inProd, statefulSet({ metadata: { namespace: 'test' } })];
  expect(() => read(both)).toThrow('Choose a namespace with -n');
  expect(read(both, { namespace: 'test' }).target.namespace).toBe('test');
});

test.for([
  [[], 'It is empty'],
  [[{ target: {} }], 'goes with --spec'],
  [[{ ...cache, apiVersion: 'apps.kruise.io/v1beta1' }], 'has no StatefulSet'],
  [
    [{ ...cache, apiVersion: 'apps/v1beta2' }],
    'line 1: StatefulSet cache must have apiVersion: apps/v1',
  ],
  [[{ ...cache, spec: {} }], 'has no spec.template'],
  [
    [{ ...cache, metadata: { name: 'My cache' } }],
    'line 1: StatefulSet My cache does not have a Kubernetes name',
  ],
  [[{ ...cache, metadata: { name: 8 } }], 'metadata.name that is not text. Put it in quotes'],
  [[{ ...cache, metadata: { name: 'a', namespace: false } }], 'namespace that is not text'],
  [[{ ...cache, metadata: { name: 'a', namespace: 'Prod' } }], 'not the name of a namespace'],
  [['Error: chart not found'], 'line 1: this is not a Kubernetes object'],
] as const)('%j is refused', ([objects, cause]) => {
  expect(() => read([...objects])).toThrow(cause);
});

test('only config that the pods use, in their own namespace, counts', () => {
  const podSpec = {
    volumes: [
      { name: 'a', secret: { secretName: 'tls' } },
      { name: 'b', projected: { sources: [{ configMap: { name: 'conf' } }] } },
    ],
  };
  const workload = statefulSet({ podSpec, app: { envFrom: [{ secretRef: { name: 'env' } }] } });
  const { config } = read([
    workload,
    ...['tls', 'env', 'conf'].map((name) => object('Secret', name)),
    object('ConfigMap', 'conf'),
    object('ConfigMap', 'conf', 'elsewhere'),
  ]);
  expect(config).toEqual(['Secret tls', 'Secret env', 'ConfigMap conf']);
});

test("unapplied config is a fault only when the template's annotations change", () => {
  const checksum = { path: 'spec.template.metadata.annotations[checksum/conf]' };
  const image = { path: 'spec.template.spec.containers[app].image' };
  expect(staleConfigRefusal(['ConfigMap conf'], [image, checksum])).toMatch(
    /\(checksum\/conf\).*ConfigMap conf.*--workload-only/,
  );
  expect(staleConfigRefusal(['ConfigMap conf'], [image])).toBeUndefined();
  expect(staleConfigRefusal([], [checksum])).toBeUndefined();
});
