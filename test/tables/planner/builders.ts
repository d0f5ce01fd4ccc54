// The planner's input for a held workload of each kind, as a worker's informers would show it.
import { KEYS } from '../../../core/api/keys.js';
import { options } from '../../../core/api/spec.js';
import type { Kind } from '../../../core/api/target.js';
import type { ClusterState, NodeInfo } from '../../../core/kinds/cluster-state.js';
import type { DisruptionBudget, Pod, Template } from '../../../core/objects/objects.js';
import { DRAINING } from '../../../core/objects/pod.js';
import { templateKey } from '../../../core/objects/template.js';
import type { DesiredState } from '../../../core/progress/desired-state.js';
import { formatHold } from '../../../core/stored/hold-annotation.js';
import type { Hold } from '../../../core/stored/hold.js';
import { observePod } from '../../../core/update/pod-observation.js';

/** The ID of the workflow's first and only run. */
export const RUN = 'run';
export const STARTED = Date.UTC(2030, 0);
export const NOW = STARTED + 60_000;
const DAY = 86_400_000;

const time = (at: number) => new Date(at).toISOString();
const digest = (restarts: number) => `sha256:${`${restarts % 10}`.repeat(64)}`;

export function templateOf(image: string, container = {}, spec = {}): Template {
  return {
    metadata: { labels: { app: 'app' } },
    spec: { containers: [{ name: 'app', image, ...container }], ...spec },
  };
}

export const OLD = templateOf('app:1');
export const NEW = templateOf('app:2');
/** A running pod cannot be given an environment variable, so this template recreates it. */
export const NEW_ENV = templateOf('app:1', { env: [{ name: 'MODE', value: 'fast' }] });

/** With nothing set: a ready pod on the old template, from before the rollout. */
export interface PodOptions {
  /** It has the new template in its spec, and the new revision's label. */
  updated?: boolean;
  /** It was created during the rollout. */
  recreated?: boolean;
  ready?: boolean;
  restarts?: number;
  /** Why its containers are not running, such as CrashLoopBackOff. */
  waiting?: string;
  terminating?: boolean;
  /** Its readiness gate is closed. Its template must have one. */
  draining?: boolean;
  /** The default is a node of its own: n0, n1 and so on. */
  node?: string;
  /** The text of its record. */
  record?: string;
}

export interface ReplicaSetOptions {
  /** By default, as many as it has pods. */
  replicas?: number;
  name: string;
  template: Template;
  /** Undefined stands for a replica that has no pod. */
  pods: (PodOptions | undefined)[];
  annotations?: Record<string, string>;
  overQuota?: boolean;
}

export interface ClusterOptions {
  /** By ordinal, or by node for a DaemonSet. Undefined stands for a missing pod. */
  pods?: (PodOptions | undefined)[];
  /** For a Deployment, oldest first. The default is `app-old` alone, with all of `pods`. */
  replicaSets?: ReplicaSetOptions[];
  old?: Template;
  new?: Template;
  /** Changes to the hold, the whole text of its annotation, or null for none. */
  hold?: Partial<Hold> | string | null;
  spec?: object;
  status?: object;
  annotations?: Record<string, string>;
  nodes?: Record<string, Partial<NodeInfo>>;
  /** What a PodDisruptionBudget of all pods allows now. The default is to have none. */
  disruptionsAllowed?: number;
  now?: number;
}

const patchRecord = JSON.stringify({
  runs: templateKey(NEW),
  by: RUN,
  disrupted: true,
  containers: {
    app: {
      id: 'containerd://0',
      digest: digest(0),
      image: 'app:1',
      restarts: 0,
      at: NOW - 10_000,
      generation: 2,
    },
  },
});

export const old: PodOptions = {};
export const unready: PodOptions = { ready: false };
export const missing = undefined;
/** Patched to `NEW`. It still shows its old container, running and ready. */
export const restarting: PodOptions = { updated: true, record: patchRecord };
/** Patched to `NEW`, restarted and ready. */
export const updated: PodOptions = { ...restarting, restarts: 1 };
export const recreated: PodOptions = { updated: true, recreated: true };

export const OWN_STRATEGY = {
  StatefulSet: { type: 'RollingUpdate', rollingUpdate: { partition: 0 } },
  DaemonSet: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 1, maxSurge: 0 } },
  Deployment: { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: 1, maxSurge: 1 } },
};

export function holdOf(kind: Kind, good = OLD, template = NEW): Hold {
  const replicaSets = {
    destination: 'app-old',
    goodDestination: 'app-old',
    spansSets: false,
    bases: { 'app-old': templateKey(good) },
    templates: { [templateKey(template)]: template },
  };
  return {
    format: 2,
    holder: { kind: 'spec' },
    rollout: RUN,
    writer: RUN,
    start: { id: RUN, since: STARTED, olderPods: [] },
    strategy: OWN_STRATEGY[kind],
    good,
    goodRevision: 'old',
    template: templateKey(template),
    abandoned: [templateKey(template)],
    admitted: {},
    injectorLabels: [],
    replicaSets: kind === 'Deployment' ? replicaSets : undefined,
  };
}

export function metadataOf(name: string, owner?: string, more = {}) {
  return {
    name,
    namespace: 'default',
    uid: name,
    resourceVersion: '7',
    generation: 2,
    creationTimestamp: time(STARTED - DAY),
    ownerReferences: owner ? [{ uid: owner, controller: true }] : [],
    ...more,
  };
}

function podOf(name: string, owner: string, template: Template, labels: object, pod: PodOptions) {
  const { waiting, ready = !waiting, restarts = 0, record } = pod;
  const { containers, initContainers, readinessGates = [] } = template.spec!;
  const gate = pod.draining ? { status: 'False', reason: DRAINING } : { status: 'True' };
  const statusOf = ({ name, resources }: (typeof containers)[number]) => ({
    name,
    ready,
    resources,
    restartCount: restarts,
    state: waiting ? { waiting: { reason: waiting } } : { running: {} },
    containerID: `containerd://${restarts}`,
    imageID: `${name}@${digest(restarts)}`,
  });
  return {
    metadata: metadataOf(name, owner, {
      uid: pod.recreated ? `${name}-recreated` : name,
      creationTimestamp: time(pod.recreated ? STARTED + 1000 : STARTED - DAY),
      deletionTimestamp: pod.terminating ? time(NOW) : undefined,
      labels: { ...template.metadata?.labels, ...labels },
      annotations: record === undefined ? {} : { [KEYS.record]: record },
    }),
    spec: { ...template.spec, nodeName: pod.node },
    status: {
      phase: 'Running',
      conditions: [
        { type: 'Ready', status: ready && !pod.draining ? 'True' : 'False' },
        ...readinessGates.map(({ conditionType }) => ({ type: conditionType, ...gate })),
      ],
      containerStatuses: containers.map(statusOf),
      initContainerStatuses: initContainers?.map(statusOf),
    },
  } as unknown as Pod;
}

type Given = ClusterOptions & Required<Pick<ClusterOptions, 'pods' | 'old' | 'new'>>;

/** The parts of a StatefulSet or a DaemonSet. */
function withControllerRevisions(kind: Kind, given: Given) {
  const label = (revision: string) => ({ 'controller-revision-hash': revision });
  const pods = given.pods.flatMap((pod, index) => {
    const revision = pod?.updated ? 'new' : 'old';
    const placed = { node: `n${index}`, ...pod };
    return pod ? [podOf(`app-${index}`, 'app', given[revision], label(revision), placed)] : [];
  });
  const revisions = (['old', 'new'] as const).map((name, index) => ({
    metadata: metadataOf(name, 'app', { labels: label(name) }),
    revision: index + 1,
    data: { spec: { template: given[name] } },
  }));
  const size = given.pods.length;
  const counted = given.pods.filter((pod) => pod?.updated && !pod.terminating).length;
  const spec = { updateStrategy: { type: 'OnDelete' } };
  if (kind === 'DaemonSet') {
    const status = { desiredNumberScheduled: size, updatedNumberScheduled: counted };
    return { pods, revisions, spec, status };
  }
  const status = { currentRevision: 'old', updateRevision: 'new', updatedReplicas: counted };
  return { pods, revisions, spec: { ...spec, replicas: size }, status };
}

/** The parts of a Deployment. */
function withReplicaSets(given: Given) {
  const sets = given.replicaSets ?? [{ name: 'app-old', template: given.old, pods: given.pods }];
  const total = sets.reduce((sum, set) => sum + set.pods.length, 0);
  const label = (name: string) => ({ 'pod-template-hash': name.replace('app-', '') });
  const pods = sets.flatMap(({ name, pods }) =>
    pods.flatMap((pod, index) => {
      const template = pod?.updated ? given.new : given.old;
      const placed = { node: `n${index}`, ...pod };
      return pod ? [podOf(`${name}-${index}`, name, template, label(name), placed)] : [];
    }),
  );
  const revisions = sets.map(
    ({ name, template, pods, annotations, replicas, overQuota }, index) => {
      const labels = { ...template.metadata?.labels, ...label(name) };
      const live = pods.filter((pod) => pod && !pod.terminating);
      return {
        metadata: metadataOf(name, 'app', {
          labels,
          creationTimestamp: time(STARTED - DAY + index * 1000),
          annotations: {
            'deployment.kubernetes.io/revision': String(index + 1),
            'deployment.kubernetes.io/max-replicas': String(total),
            ...annotations,
          },
        }),
        spec: {
          replicas: replicas ?? pods.length,
          selector: { matchLabels: { app: 'app', ...label(name) } },
          template: { ...template, metadata: { ...template.metadata, labels } },
        },
        status: {
          observedGeneration: 2,
          replicas: live.length,
          conditions: overQuota
            ? [{ type: 'ReplicaFailure', status: 'True', message: 'quota' }]
            : [],
          readyReplicas: live.filter((pod) => pod?.ready !== false).length,
        },
      };
    },
  );
  const spec = { replicas: total, paused: true, strategy: OWN_STRATEGY.Deployment };
  return { pods, revisions, spec, status: {} };
}

/** A workload `app` that `RUN` holds on its way from `OLD` to `NEW`. Its controller has caught up. */
export function clusterOf(kind: Kind, changes: ClusterOptions = {}): ClusterState {
  const given = { pods: [old, old, old], old: OLD, new: NEW, ...changes };
  const { hold, disruptionsAllowed, now = NOW } = given;
  const { pods, revisions, spec, status } =
    kind === 'Deployment' ? withReplicaSets(given) : withControllerRevisions(kind, given);
  const annotations = { ...given.annotations };
  if (typeof hold === 'string') annotations[KEYS.hold] = hold;
  else if (hold !== null) {
    annotations[KEYS.hold] = formatHold({ ...holdOf(kind, given.old, given.new), ...hold });
  }
  const selector = { matchLabels: { app: 'app' } };
  const budget = {
    metadata: metadataOf('quorum'),
    spec: { selector },
    status: { observedGeneration: 2, disruptionsAllowed },
  } as unknown as DisruptionBudget;
  const nodes = [...pods.map(({ spec }) => spec.nodeName!), ...Object.keys(given.nodes ?? {})];
  return {
    now,
    workload: {
      kind,
      metadata: metadataOf('app', undefined, { annotations }),
      spec: { selector, template: given.new, ...spec, ...given.spec },
      status: { observedGeneration: 2, ...status, ...given.status },
    },
    pods,
    revisions,
    nodes: new Map(
      nodes.map((name) => [
        name,
        { labels: {}, ready: true, cordoned: false, ...given.nodes?.[name] },
      ]),
    ),
    budgets: disruptionsAllowed === undefined ? [] : [budget],
    observationOf: (pod: Pod) => observePod(undefined, pod, now),
    actedOnPatch: new Map(),
  } as unknown as ClusterState;
}

export type DesiredOptions = Partial<Omit<DesiredState, 'options'>> & { options?: object };

/** The last step of a rollout to `template`. */
export function desiredOf(kind: Kind, changes: DesiredOptions = {}, template = NEW): DesiredState {
  return {
    target: { kind, name: 'app', namespace: 'default' },
    purpose: { kind: 'rollout' },
    holder: { kind: 'spec' },
    rollout: RUN,
    start: { id: RUN, since: STARTED, olderPods: [] },
    template: templateKey(template),
    request: { template: templateKey(template), strategies: [OWN_STRATEGY[kind]] },
    pin: 'None',
    mode: 'end',
    rollingBack: false,
    partitions: ['100%'],
    retriedAt: 0,
    hooks: {},
    unresponsiveNodes: [],
    vacated: [],
    unconfirmed: [],
    versions: {},
    ...changes,
    options: options.parse(changes.options ?? {}),
  };
}
