// Workloads in the middle of a rollout, as a worker's watches would show them.
import { options } from '../../../core/api/spec.js';
import type { Kind } from '../../../core/api/target.js';
import type { ClusterState } from '../../../core/kinds/adapter.js';
import { adapterFor } from '../../../core/kinds/index.js';
import type { Pod, Template } from '../../../core/kube/objects.js';
import { templateKey } from '../../../core/kube/template.js';
import { viewOf } from '../../../core/planner/plan.js';
import type { DesiredState, Mode } from '../../../core/progress/desired-state.js';
import type { Hold } from '../../../core/stored/hold.js';
import { KEYS } from '../../../core/stored/keys.js';
import type { PodRecord } from '../../../core/stored/pod-record.js';
import { observePod } from '../../../core/update/pod-observation.js';
import { carriedRecord, settledRecord, updatePatch } from '../../../core/update/pod-patch.js';
import type { WorkloadInformer } from '../../../kube/informers/workload-informer.js';

const SINCE = Date.UTC(2020, 0);
const NODES = ['n0', 'n1', 'n2'];
const resources = { requests: { cpu: '1', memory: '1Gi' }, limits: { memory: '1Gi' } };
const digest = `sha256:${'a'.repeat(64)}`;

function templateOf(version: number): Template {
  const fieldRef = { fieldPath: "metadata.labels['version']" };
  const app = {
    name: 'app',
    image: `app:${version}`,
    resources,
    env: [{ name: 'NODE', valueFrom: { fieldRef: { fieldPath: 'spec.nodeName' } } }],
    envFrom: [{ configMapRef: { name: 'settings' } }],
    ports: [{ name: 'http', containerPort: 8080 }],
    startupProbe: { periodSeconds: 5, tcpSocket: { port: 8080 } },
    resizePolicy: [{ resourceName: 'memory', restartPolicy: 'RestartContainer' }],
    volumeMounts: [{ name: 'info', mountPath: '/info' }],
  };
  return {
    metadata: { labels: { app: 'app', version: `${version}` }, annotations: { note: 'a' } },
    spec: {
      containers: [app],
      initContainers: [{ name: 'proxy', image: 'proxy:1', restartPolicy: 'Always' }],
      nodeSelector: { disk: 'fast' },
      readinessGates: [{ conditionType: KEYS.gate }],
      terminationGracePeriodSeconds: 30,
      tolerations: [{ key: 'spot', operator: 'Exists' }],
      volumes: [
        { name: 'scratch', emptyDir: { sizeLimit: '1Gi' } },
        { name: 'info', downwardAPI: { items: [{ path: 'version', fieldRef }] } },
      ],
    },
  };
}

const [OLD, NEW] = [templateOf(1), templateOf(2)];

export function holdOf(kind: Kind, rollingBack: boolean): Hold {
  const limits = kind === 'StatefulSet' ? { partition: 0 } : { maxSurge: 1 };
  const strategy = { type: 'RollingUpdate', rollingUpdate: { maxUnavailable: '50%', ...limits } };
  const replicaSets = {
    home: 'app-old',
    goodHome: 'app-old',
    shifting: false,
    bases: { 'app-old': templateKey(OLD) },
    templates: { [templateKey(NEW)]: NEW },
  };
  return {
    format: 1,
    rollout: 'run',
    writer: 'run',
    lineage: { id: 'run', since: SINCE, elders: ['elder'] },
    strategy,
    nextStrategy: strategy,
    good: OLD,
    goodRevision: 'old',
    goodFields: { minReadySeconds: 0 },
    template: templateKey(NEW),
    abandoned: rollingBack ? [templateKey(NEW)] : [],
    rollingBack,
    // A watched workload is rolled back to the hold's own copy of the template.
    podsOnly: rollingBack && kind !== 'Deployment',
    admitted: { app: { image: 'app:2', resources } },
    injectorLabels: ['sidecar.istio.io/inject'],
    replicaSets: kind === 'Deployment' ? replicaSets : undefined,
  };
}

const instance = { id: 'containerd://0', digest, image: 'app:1', restarts: 0 };

export function recordsAt(at: number): PodRecord[] {
  const replaced = {
    ...instance,
    at,
    generation: 2,
    running: true,
    unsure: true,
    origin: instance,
  };
  const resize = { for: templateKey(NEW), at, generation: 2, resources: { app: resources } };
  return [
    {
      runs: templateKey(NEW),
      by: 'run',
      containers: { app: replaced },
      disrupted: true,
      open: true,
    },
    { by: 'run', resize: { ...resize, restarts: { app: 'containerd://0' } }, budgets: ['quorum'] },
    { by: 'run', resize: { ...resize, restarts: {}, refused: 'no room' } },
    { runs: templateKey(NEW), by: 'run', disrupted: true, settled: true },
  ];
}

export interface Situation {
  kind: Kind;
  mode: Mode;
  rollingBack: boolean;
  /** Whether the pod with the record has the new template. */
  patched: boolean;
  hold: string;
  record: string;
}

function snapshotOf({ kind, hold, record, patched }: Situation): ClusterState {
  const metadata = (name: string, owner?: string, more = {}) => ({
    name,
    uid: name,
    namespace: 'default',
    generation: 2,
    creationTimestamp: new Date(SINCE - 60_000).toISOString(),
    ownerReferences: owner ? [{ uid: owner, controller: true }] : [],
    ...more,
  });
  const revisionOf = (label: string, template: Template, revision: number) => ({
    metadata: metadata(label, 'app', { labels: { 'controller-revision-hash': label } }),
    revision,
    data: { spec: { template } },
  });
  const selector = { matchLabels: { app: 'app' } };
  const replicaSet = {
    metadata: metadata('app-old', 'app'),
    spec: { replicas: 3, selector, template: OLD },
    status: { observedGeneration: 2 },
  };
  const pods = NODES.map((nodeName, index) => {
    const isNew = index === 2 && patched;
    const template = isNew ? NEW : OLD;
    const statusOf = (name: string) => ({
      ...{ name, ready: true, restartCount: 0, state: { running: {} }, resources },
      ...{ containerID: 'containerd://0', imageID: `${name}@${digest}` },
    });
    return {
      metadata: metadata(`app-${index}`, kind === 'Deployment' ? 'app-old' : 'app', {
        labels: { ...template.metadata?.labels, 'controller-revision-hash': isNew ? 'new' : 'old' },
        annotations: index === 2 ? { [KEYS.record]: record } : {},
      }),
      spec: { ...template.spec, nodeName },
      status: {
        observedGeneration: 2,
        conditions: ['Ready', KEYS.gate].map((type) => ({ type, status: 'True' })),
        containerStatuses: [statusOf('app')],
        initContainerStatuses: [statusOf('proxy')],
      },
    };
  });
  const held =
    kind === 'Deployment'
      ? { paused: true, strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1 } } }
      : { updateStrategy: { type: 'OnDelete' } };
  return {
    workload: {
      kind,
      metadata: metadata('app', undefined, { annotations: { [KEYS.hold]: hold } }),
      spec: { replicas: 3, selector, template: NEW, ...held },
      status: {
        observedGeneration: 2,
        currentRevision: 'old',
        updateRevision: 'new',
        updatedReplicas: Number(patched),
        desiredNumberScheduled: 3,
      },
    },
    pods,
    // The old revision has been pruned, so the hold's copy is all that tells what those pods run.
    revisions: kind === 'Deployment' ? [replicaSet] : [revisionOf('new', NEW, 2)],
    nodes: new Map(NODES.map((name) => [name, { labels: {}, ready: true, cordoned: false }])),
  } as unknown as ClusterState;
}

/** Decides what comes next, and works out every write that could follow from it. */
export function decideIn(situation: Situation) {
  const { kind, mode, rollingBack } = situation;
  const snapshot = snapshotOf(situation);
  const informer = {
    snapshot: () => snapshot,
    budgets: { values: () => [] },
    seenOf: (pod: Pod) => observePod(undefined, pod, Date.now()),
    also: () => [],
    acted: new Map(),
    server: { facts: {} },
  } as unknown as WorkloadInformer;
  const goal: DesiredState = {
    target: { kind, name: 'app', namespace: 'default' },
    purpose: { kind: 'rollout' },
    options: options.parse({ maxUnavailable: 2 }),
    rollout: 'run',
    lineage: { id: 'run', since: SINCE, elders: [] },
    template: templateKey(NEW),
    pin: 'None',
    mode,
    rollingBack,
    partitions: ['100%'],
    retriedAt: 0,
    hooks: {},
    deafNodes: [],
    vacated: [],
    unconfirmed: [],
    versions: {},
  };
  const { next, scene, hold } = viewOf(informer, goal, 'run');
  const { context } = scene!;
  const writes = context.world.slots.map((slot) => {
    if (!slot.pod) return undefined;
    const patch = updatePatch(context, slot.pod, context.methodFor(slot, slot.pod), []);
    const { annotations = {} } = patch.metadata as Pod['metadata'];
    const others = [carriedRecord(context, slot.pod), settledRecord(context, slot.pod)];
    return [annotations[KEYS.record] as string, ...others.map((each) => JSON.stringify(each))];
  });
  const heldAgain = hold && (() => adapterFor(kind).hold(snapshot, hold, goal.options, () => []));
  return { next, records: writes.flatMap((each) => each ?? []), heldAgain };
}
