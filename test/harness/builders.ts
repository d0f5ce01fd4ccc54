import type { Container, PodSpec } from '../../core/objects/objects.js';
import { type Knobs, annotationsFor } from '../../sandbox/index.js';

export interface PodOptions {
  name?: string;
  image?: string;
  env?: Record<string, string>;
  /** Default: true. Without one, a pod stays Ready through a restart. */
  probe?: boolean;
  /** Further fields of the container `app`. */
  app?: Partial<Container>;
  /** Containers after `app`. */
  containers?: Container[];
  initContainers?: Container[];
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  knobs?: Partial<Knobs>;
  podSpec?: Partial<PodSpec>;
}

export interface WorkloadOptions extends PodOptions {
  replicas?: number;
  /** Further fields of the workload's spec and metadata. */
  spec?: object;
  metadata?: object;
}

export function container(name: string, image: string, more: Partial<Container> = {}): Container {
  return { name, image, readinessProbe: { tcpSocket: { port: 8080 } }, ...more };
}

export function sidecar(name: string, image: string, more: Partial<Container> = {}): Container {
  return container(name, image, { restartPolicy: 'Always', ...more });
}

function template(name: string, options: PodOptions) {
  const { image = `${name}:1`, env, probe = true, knobs = {} } = options;
  const app = container('app', image, {
    env: env && Object.entries(env).map(([name, value]) => ({ name, value })),
    ...(!probe && { readinessProbe: undefined }),
    ...options.app,
  });
  return {
    metadata: {
      labels: { app: name, ...options.labels },
      annotations: { ...annotationsFor(knobs), ...options.annotations },
    },
    spec: {
      terminationGracePeriodSeconds: 2,
      containers: [app, ...(options.containers ?? [])],
      initContainers: options.initContainers,
      ...options.podSpec,
    },
  };
}

function workload<Kind extends string, Spec>(
  kind: Kind,
  name: string,
  options: WorkloadOptions,
  spec: Spec,
) {
  return {
    apiVersion: 'apps/v1',
    kind,
    metadata: { name, ...options.metadata },
    spec: {
      selector: { matchLabels: { app: name } },
      template: template(name, options),
      ...spec,
      ...options.spec,
    },
  };
}

/** A pod with no controller: `solo`, running `solo:1`. */
export function pod({ name = 'solo', ...options }: PodOptions = {}) {
  const { metadata, spec } = template(name, options);
  return { apiVersion: 'v1', kind: 'Pod', metadata: { name, ...metadata }, spec };
}

/** `cache`, running `cache:1`. Each name in `claims` becomes a claim template of 1Gi. */
export function statefulSet(
  options: WorkloadOptions & { policy?: 'OrderedReady' | 'Parallel'; claims?: string[] } = {},
) {
  const { name = 'cache', replicas = 3, policy = 'OrderedReady', claims } = options;
  const volumeMounts = claims?.map((claim) => ({ name: claim, mountPath: `/${claim}` }));
  return workload(
    'StatefulSet',
    name,
    { ...options, app: { volumeMounts, ...options.app } },
    {
      replicas,
      serviceName: name,
      podManagementPolicy: policy,
      volumeClaimTemplates: claims?.map((claim) => ({
        metadata: { name: claim },
        spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
      })),
    },
  );
}

/** `agent`, running `agent:1`. */
export function daemonSet(options: Omit<WorkloadOptions, 'replicas'> = {}) {
  return workload('DaemonSet', options.name ?? 'agent', options, {});
}

/** `web`, running `web:1`. */
export function deployment(options: WorkloadOptions = {}) {
  return workload('Deployment', options.name ?? 'web', options, {
    replicas: options.replicas ?? 3,
  });
}
