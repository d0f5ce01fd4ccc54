import { expect, test } from 'vitest';
import type { Kind } from '../../core/api/target.js';
import { refuseOrdinalChange } from '../../core/change/fields.js';
import { prepareManifest } from '../../core/change/manifest.js';
import { preparePatch } from '../../core/change/patch.js';
import type { ChangeRequest } from '../../core/change/request.js';
import type { Workload } from '../../core/objects/objects.js';

const selector = { matchLabels: { app: 'web' } };
const metadata = { name: 'web' };

function requestFor(kind: Kind, spec: object = {}): ChangeRequest {
  const workload = { metadata, spec: { selector, ...spec } };
  const target = { kind, name: 'web', namespace: 'shop' };
  return { target, cluster: { workload } } as ChangeRequest;
}

test.each(['StatefulSet', 'DaemonSet', 'Deployment'] as const)(
  "a %s's selector may be repeated in a patch, but not changed",
  (kind) => {
    expect(preparePatch(requestFor(kind), { spec: { selector } }).body).toEqual({ spec: {} });
    expect(() => preparePatch(requestFor(kind), { spec: { selector: {} } })).toThrow(
      `spec.selector of ${kind} shop/web cannot be changed.`,
    );
  },
);

test('a patch sets apart only the replaceable fields that it names', () => {
  const spec = { podManagementPolicy: 'Parallel', minReadySeconds: 5 };
  expect(preparePatch(requestFor('StatefulSet'), { spec })).toEqual({
    body: { spec: { minReadySeconds: 5 } },
    immutableFields: { podManagementPolicy: 'Parallel' },
    setsStrategy: false,
  });
});

test.each([
  ['StatefulSet', { podManagementPolicy: 'OrderedReady', volumeClaimTemplates: [] }],
  ['Deployment', {}],
] as const)("a %s's manifest asks for the defaults of what it omits", (kind, defaults) => {
  const manifest = { kind, metadata, spec: { selector } };
  expect(prepareManifest(requestFor(kind), manifest).immutableFields).toEqual(defaults);
});

test("a manifest sets neither replicas, paused nor the controller's annotations", () => {
  const annotations = { 'deployment.kubernetes.io/revision': '7', team: 'shop' };
  const { body } = prepareManifest(requestFor('Deployment', { replicas: 5 }), {
    kind: 'Deployment',
    metadata: { ...metadata, annotations },
    spec: { selector, replicas: 1, paused: true },
  });
  expect(body).toEqual([
    { op: 'add', path: '/metadata/annotations', value: { team: 'shop' } },
    { op: 'replace', path: '/spec', value: { selector, replicas: 5 } },
  ]);
});

test('the first ordinal may be spelled out, but not changed', () => {
  const startingAt = (start: number) => () =>
    refuseOrdinalChange(requestFor('StatefulSet'), { spec: { ordinals: { start } } } as Workload);
  expect(startingAt(0)).not.toThrow();
  expect(startingAt(1)).toThrow('it would remove pods');
});
