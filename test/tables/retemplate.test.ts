import fc from 'fast-check';
import { expect, test } from 'vitest';
import { canonical } from '../../core/api/fingerprint.js';
import { retemplate } from '../../core/change/retemplate.js';

const daemonSet = { metadata: { name: 'agent' }, spec: {} };
const onNode = {
  nodeAffinity: {
    requiredDuringSchedulingIgnoredDuringExecution: {
      nodeSelectorTerms: [
        { matchFields: [{ key: 'metadata.name', operator: 'In', values: ['n1'] }] },
      ],
    },
  },
};
const token = { name: 'token', mountPath: '/var/run/token' };

/** What a controller and admission make of a template. */
function admitted({ metadata, spec }) {
  return {
    metadata: {
      labels: { ...metadata.labels, revision: 'a' },
      annotations: { ...metadata.annotations, injected: 'true' },
    },
    spec: {
      ...spec,
      affinity: onNode,
      containers: [
        { name: 'proxy', image: 'proxy:1' },
        ...spec.containers.map((each) => ({
          ...each,
          volumeMounts: [...each.volumeMounts, token],
        })),
      ],
      volumes: [...spec.volumes, { name: 'token' }],
      tolerations: [...spec.tolerations, { key: 'unreachable', tolerationSeconds: 300 }],
    },
  };
}

const value = fc.constantFrom('1', '2', '3');
const some = <T>(make: (name: string, value: string) => T) =>
  fc
    .uniqueArray(fc.tuple(fc.constantFrom('a', 'b', 'c', 'constructor'), value), {
      selector: ([name]) => name,
    })
    .map((pairs) => pairs.map(([name, text]) => make(name, text)));
const map = some((name, text) => [name, text]).map(Object.fromEntries);
const template = fc.record({
  metadata: fc.record({ labels: map, annotations: map }),
  spec: fc.record({
    containers: fc.tuple(
      fc.record({
        name: fc.constant('app'),
        image: value,
        args: fc.option(fc.array(value), { nil: undefined }),
        env: some((name, text) => ({ name, value: text })),
        volumeMounts: some((name, text) => ({ name: text, mountPath: `/${name}` })),
      }),
    ),
    volumes: some((name, text) => ({ name, configMap: { name: text } })),
    tolerations: some((key, text) => ({ key, value: text })),
  }),
});

test('a pod that is given another template is what that template would have been admitted as', () => {
  const property = fc.property(template, template, (from, to) => {
    expect(canonical(retemplate('DaemonSet', daemonSet, admitted(from), from, to))).toBe(
      canonical(admitted(to)),
    );
  });
  fc.assert(property, { seed: Number(process.env.PROPERTY_SEED ?? 1), numRuns: 300 });
});

test("a StatefulSet's pod keeps its name and claims, and its priority is worked out again", () => {
  const workload = {
    metadata: { name: 'db' },
    spec: { volumeClaimTemplates: [{ metadata: { name: 'data' } }] },
  };
  const claim = { name: 'data', persistentVolumeClaim: { claimName: 'data-db-2' } };
  const from = { spec: { containers: [], priorityClassName: 'high' } };
  const to = {
    spec: { containers: [], hostname: 'other', volumes: [{ name: 'data', emptyDir: {} }] },
  };
  const pod = { spec: { ...from.spec, priority: 1000, hostname: 'db-2', volumes: [claim] } };
  expect(retemplate('StatefulSet', workload, pod, from, to).spec).toEqual({
    containers: [],
    hostname: 'db-2',
    volumes: [claim],
  });
});
