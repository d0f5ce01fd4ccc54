// Valid requests that use every field, for the fuzzers to damage.
import { statefulSet } from '../../harness/builders.js';

export const target = { kind: 'StatefulSet', name: 'cache', namespace: 'shop' };

export const hooks = {
  beforeUpdate: [
    {
      http: { port: 8080, path: '/step-down', method: 'POST', headers: { 'X-Why': 'a' }, body: '' },
      timeout: '30s',
      retries: 2,
    },
  ],
  afterReady: [
    { exec: { command: ['true'], container: 'app' } },
    { activity: { name: 'warm', taskQueue: 'own', input: { keys: 3 } } },
  ],
};

export const options = {
  strategy: 'InPlaceOnly',
  steps: [1, 'pause', '50%', '10m'],
  maxUnavailable: '25%',
  minReady: '5s',
  timeout: '1h30m',
  onFailure: 'Rollback',
  pin: 'Required',
  liveAnnotations: ['prometheus.io/*'],
  restartAnnotations: ['checksum/*'],
  skipInit: ['migrate'],
  restartInPlace: true,
  allowOwned: true,
  order: { first: ['cache-1'], last: ['role=leader'], by: 'topology.kubernetes.io/zone' },
  skip: ['cache-2'],
  prePull: true,
  drain: '2s',
  hooks,
  checks: [{ name: 'errors', query: 'rate(errors[1m])', min: 0, max: 0.01 }],
  reason: 'a test',
};

export const patch = {
  spec: { template: { spec: { containers: [{ name: 'app', args: ['-v'] }] } } },
};

export const specs = [
  { target, change: { images: { app: 'cache:2' }, patch, restart: true }, ...options },
  { target, change: { images: { app: 'cache:2' } }, steps: [1, 'pause'] },
  { target, change: { revision: 3 } },
];

export const fleet = {
  name: 'spring',
  maxConcurrent: 2,
  onFailure: 'Rollback',
  reason: 'a test',
  waves: [
    { name: 'canary', then: 'pause', members: [{ spec: specs[1] }] },
    { maxConcurrent: 1, then: '5m', members: [{ taskQueue: 'eu', spec: specs[2] }] },
  ],
};

export const workload = statefulSet({
  metadata: { namespace: 'shop', labels: { team: 'a' }, annotations: { note: 'b' } },
  app: { envFrom: [{ configMapRef: { name: 'settings' } }] },
  podSpec: { volumes: [{ name: 'keys', secret: { secretName: 'keys' } }] },
});

export const settings = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'settings' } };
