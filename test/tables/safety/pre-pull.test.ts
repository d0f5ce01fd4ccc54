import { expect, test } from 'vitest';
import { nodesToPullOn, pullPod, pullStateOf } from '../../../core/nodes/pre-pull.js';
import type { LabelSelector, Pod, Workload } from '../../../core/objects/objects.js';
import { selects } from '../../../core/objects/selector.js';

const resources = { limits: { cpu: '2', memory: '1Gi', 'nvidia.com/gpu': '1' } };
const app = { name: 'app', image: 'cache:2', imagePullPolicy: 'Always', resources };
const order = {
  target: { kind: 'StatefulSet', name: 'cache', namespace: 'default' } as const,
  template: { spec: { containers: [{ ...app, args: ['serve'], env: [{ name: 'A' }] }] } },
  images: ['cache:2'],
  skip: [],
  timeoutMs: 60_000,
};
const owner = (selector: LabelSelector = { matchLabels: { app: 'cache' } }) =>
  ({ metadata: { uid: 'u1' }, spec: { selector } }) as Workload;

test.each<LabelSelector>([
  { matchLabels: { app: 'cache' } },
  { matchExpressions: [{ key: 'app', operator: 'Exists' }] },
  { matchExpressions: [{ key: 'canary', operator: 'DoesNotExist' }] },
  { matchExpressions: [{ key: 'tier', operator: 'NotIn', values: ['web'] }] },
])('the pod is outside the selector %j', (selector) => {
  expect(selects(selector, pullPod(order, owner(selector), 'n1').metadata.labels)).toBe(false);
});

test('the pod has the image and its pull policy, and nothing else of the application', () => {
  const { metadata, spec } = pullPod(order, owner(), 'n1', true);
  expect(metadata.ownerReferences).toEqual([
    { apiVersion: 'apps/v1', kind: 'StatefulSet', name: 'cache', uid: 'u1' },
  ]);
  expect(spec).toMatchObject({ nodeName: 'n1', restartPolicy: 'Never', activeDeadlineSeconds: 90 });
  expect(spec.containers).toEqual([
    {
      name: 'image-0',
      readinessProbe: { exec: { command: ['/stayput-pre-pull-runs-nothing'] } },
      image: 'cache:2',
      imagePullPolicy: 'Always',
      command: ['/stayput-pre-pull-runs-nothing'],
      resources: { requests: {}, limits: { cpu: '2', memory: '1Gi' } },
      securityContext: expect.anything(),
    },
  ]);
});

const waiting = (reason: string, message?: string) => ({ state: { waiting: { reason, message } } });
const failed = (text: string) => ({ failed: expect.stringContaining(text) });

test.each([
  [waiting('ContainerCreating'), 'Pending', 'pulling'],
  [waiting('ErrImagePull', 'pull QPS exceeded'), 'Pending', 'pulling'],
  [waiting('ErrImagePull', 'not found'), 'Pending', failed('cannot pull cache:2: not found')],
  [waiting('InvalidImageName'), 'Pending', failed('InvalidImageName')],
  [waiting('CreateContainerConfigError', 'image will run as root'), 'Pending', 'pulled'],
  [{ imageID: 'sha256:1', state: { terminated: { reason: 'StartError' } } }, 'Failed', 'pulled'],
  [
    { state: { terminated: { reason: 'ContainerStatusUnknown' } } },
    'Failed',
    failed('did not run'),
  ],
])('a container that shows %j in a %s pod', (status, phase, state) => {
  const { spec } = pullPod(order, owner(), 'n1');
  const pod = { spec, status: { phase, containerStatuses: [{ name: 'image-0', ...status }] } };
  expect(pullStateOf(pod as Pod)).toEqual(state);
});

test('each node is listed once, unless it is unready or has only skipped pods', () => {
  const pods = ['n1', 'n1', 'n2', 'n3', 'n4', undefined].map(
    (nodeName, index) => ({ metadata: { name: `cache-${index}` }, spec: { nodeName } }) as Pod,
  );
  const facts = (name: string) => ({ labels: {}, ready: name !== 'n4', cordoned: true });
  const nodes = new Map(['n1', 'n2', 'n3', 'n4'].map((name) => [name, facts(name)]));
  expect(nodesToPullOn(pods, nodes, ['cache-0', 'cache-2', 'n3'])).toEqual(['n1']);
});
