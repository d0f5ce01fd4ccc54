// Workloads in the middle of a rollout, as a worker's watches would show them.
import type { Tracker } from '../../../activities/cluster/tracker.js';
import { viewOf } from '../../../activities/engine/view.js';
import type { Snapshot } from '../../../activities/kinds/adapter.js';
import { adapterFor } from '../../../activities/kinds/index.js';
import type { Goal, Mode } from '../../../core/goal.js';
import type { Hold } from '../../../core/hold.js';
import { KEYS } from '../../../core/keys.js';
import type { Pod, Template } from '../../../core/objects.js';
import { carriedRecord, settledRecord, updatePatch } from '../../../core/patch.js';
import type { PodRecord } from '../../../core/record.js';
import { see } from '../../../core/seen.js';
import { options } from '../../../core/spec.js';
import type { Kind } from '../../../core/target.js';
import { keyOf } from '../../../core/template.js';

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
    bases: { 'app-old': keyOf(OLD) },
    templates: { [keyOf(NEW)]: NEW },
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
    template: keyOf(NEW),
    abandoned: rollingBack ? [keyOf(NEW)] : [],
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
  const resize = { for: keyOf(NEW), at, generation: 2, resources: { app: resources } };
  return [
    { runs: keyOf(NEW), by: 'run', containers: { app: replaced }, disrupted: true, open: true },
    { by: 'run', resize: { ...resize, restarts: { app: 'containerd://0' } }, budgets: ['quorum'] },
    { by: 'run', resize: { ...resize, restarts: {}, refused: 'no room' } },
    { runs: keyOf(NEW), by: 'run', disrupted: true, settled: true },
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

function snapshotOf({ kind, hold, record, patched }: Situation): Snapshot {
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
  } as unknown as Snapshot;
}

/** Decides what comes next, and works out every write that could follow from it. */
export function decideIn(situation: Situation) {
  const { kind, mode, rollingBack } = situation;
  const snapshot = snapshotOf(situation);
  const tracker = {
    snapshot: () => snapshot,
    budgets: { values: () => [] },
    seenOf: (pod: Pod) => see(undefined, pod, Date.now()),
    also: () => [],
    acted: new Map(),
    server: { facts: {} },
  } as unknown as Tracker;
  const goal: Goal = {
    target: { kind, name: 'app', namespace: 'default' },
    purpose: { kind: 'rollout' },
    options: options.parse({ maxUnavailable: 2 }),
    rollout: 'run',
    lineage: { id: 'run', since: SINCE, elders: [] },
    template: keyOf(NEW),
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
  const { next, scene, hold } = viewOf(tracker, goal, 'run');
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
