import { nextOf } from '../../../core/planner/result.js';
import { methodFor } from '../../../core/planner/slot-method.js';
// Workloads in the middle of a rollout, as a worker's watches would show them.
import type { Kind } from '../../../core/api/target.js';
import type { Pod, Template } from '../../../core/objects/objects.js';
import { templateKey } from '../../../core/objects/template.js';
import { plan } from '../../../core/planner/plan.js';
import type { Mode } from '../../../core/progress/desired-state.js';
import type { Hold } from '../../../core/stored/hold.js';
import { KEYS } from '../../../core/api/keys.js';
import type { PodRecord } from '../../../core/stored/pod-record.js';
import { carriedRecord, settledRecord, updatePatch } from '../../../core/planner/pod-patch.js';
import { RUN, STARTED, clusterOf, desiredOf, old } from '../planner/builders.js';

const resources = { requests: { cpu: '1', memory: '1Gi' }, limits: { memory: '1Gi' } };
const digest = `sha256:${'0'.repeat(64)}`;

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
    destination: 'app-old',
    goodDestination: 'app-old',
    spansSets: false,
    bases: { 'app-old': templateKey(OLD) },
    templates: { [templateKey(NEW)]: NEW },
  };
  return {
    format: 2,
    rollout: RUN,
    writer: RUN,
    start: { id: RUN, since: STARTED, olderPods: ['elder'] },
    strategy,
    nextStrategy: strategy,
    good: OLD,
    goodRevision: 'old',
    goodFields: { minReadySeconds: 0 },
    template: templateKey(NEW),
    abandoned: rollingBack ? [templateKey(NEW)] : [],
    rollingBack,
    // A managed workload is rolled back to the hold's own copy of the template.
    holder: { kind: rollingBack && kind !== 'Deployment' ? 'OnDelete' : 'spec' },
    admitted: { app: { image: 'app:2', resources } },
    drift: {
      newest: '2030-01-01T00:00:00Z',
      usual: [],
      exceptions: [{ pods: ['uid'], differences: [{ what: 'env of app', restarts: 'app' }] }],
      labels: { tier: null },
      annotations: { port: '15020' },
    },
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
      by: RUN,
      containers: { app: replaced },
      disrupted: true,
      open: true,
    },
    { by: RUN, resize: { ...resize, restarts: { app: 'containerd://0' } }, budgets: ['quorum'] },
    { by: RUN, resize: { ...resize, restarts: {}, refused: 'no room' } },
    { runs: templateKey(NEW), by: RUN, disrupted: true, settled: true },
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

/** Plans what comes next, and works out every write that could follow from it. */
export function decideIn({ kind, mode, rollingBack, patched, hold, record }: Situation) {
  const pods = [old, old, { updated: patched, record }];
  const cluster = clusterOf(kind, { old: OLD, new: NEW, hold, pods });
  // The old revision has been pruned, so the hold's copy is all that tells what those pods run.
  cluster.revisions = cluster.revisions.filter(({ metadata }) => metadata.name !== 'old');
  const desired = desiredOf(kind, { mode, rollingBack, options: { maxUnavailable: 2 } }, NEW);
  const planned = plan(cluster, desired, RUN);
  const { input } = planned;
  const records = input.layout.slots.flatMap((slot) => {
    if (!slot.pod) return [];
    const patch = updatePatch(input, slot.pod, methodFor(input, slot, slot.pod), []);
    const { annotations = {} } = patch.metadata as Pod['metadata'];
    const others = [carriedRecord(input, slot.pod), settledRecord(input, slot.pod)];
    return [annotations[KEYS.record] as string, ...others.map((each) => JSON.stringify(each))];
  });
  const active = input.hold;
  const heldAgain =
    active &&
    (() =>
      input.holder.hold(cluster, {
        hold: active,
        options: desired.options,
        methodsUnder: () => [],
      }));
  return { next: nextOf(planned), records, heldAgain };
}
