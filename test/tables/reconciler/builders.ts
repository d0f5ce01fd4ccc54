import { KEYS } from '../../../core/api/keys.js';
import { specFingerprint, options as optionsSchema } from '../../../core/api/spec.js';
import { blankStatus } from '../../../core/api/status.js';
import { guardOf } from '../../../core/guard/role.js';
import { type Observed, specVersionOf } from '../../../core/managed/observed.js';
import { templateKey } from '../../../core/objects/template.js';
import { formatHold } from '../../../core/stored/hold-annotation.js';
import {
  type ClusterOptions,
  NEW,
  NOW,
  OWN_STRATEGY,
  RUN,
  clusterOf,
  holdOf,
  metadataOf,
  old,
} from '../planner/builders.js';

export const time = (secondsAgo: number) => new Date(NOW - secondsAgo * 1000).toISOString();
export const WORKER = {
  installation: 'ours',
  taskQueue: 'q',
  startsRuns: true,
  keepsObjects: true,
};
const OURS = { [KEYS.guard]: 'ours' };

export interface Given extends Omit<ClusterOptions, 'hold'> {
  kind?: 'StatefulSet' | 'DaemonSet' | 'Deployment';
  /** `none`: it has no Role, and its own strategy. */
  holder?: 'guard' | 'OnDelete' | 'lifted' | 'none';
  /** The text of its annotation, or null if it is not managed. */
  options?: string | null;
  hold?: object | string;
  /** Its latest run. Null: Temporal has not been asked. */
  run?: object | null;
  /** The status of its Rollout object. */
  shown?: object;
  /** Changes to its first pod's metadata. */
  firstPod?: object;
  observed?: Partial<Observed>;
}

/** By default a guarded StatefulSet whose three pods are behind its template, and that has had no run. */
export function observedOf(given: Given = {}): Observed {
  const { kind = 'StatefulSet', holder = 'guard', options = '{}', pods = [old, old, old] } = given;
  const isGuard = holder === 'guard';
  const hold =
    typeof given.hold === 'object'
      ? formatHold({
          ...holdOf(kind, given.old, given.new),
          holder: isGuard ? { kind: 'guard', writesSpec: false } : { kind: 'OnDelete' },
          ...given.hold,
        })
      : given.hold;
  const strategy = holder === 'OnDelete' ? { type: 'OnDelete' } : OWN_STRATEGY[kind];
  const count = pods.length;
  const ready = pods.filter((pod) => pod && pod.ready !== false).length;
  const cluster = clusterOf(kind, {
    ...given,
    hold: isGuard ? null : (hold ?? null),
    annotations: { ...(options && { [KEYS.rollout]: options }), ...given.annotations },
    spec: {
      ...(kind === 'Deployment' ? { paused: false } : { updateStrategy: strategy }),
      ...given.spec,
    },
    status: {
      ...{
        replicas: count,
        readyReplicas: ready,
        currentNumberScheduled: count,
        numberReady: ready,
      },
      ...given.status,
    },
  });
  Object.assign(cluster.pods[0]?.metadata ?? {}, given.firstPod);
  const annotations = isGuard ? hold && { [KEYS.hold]: hold } : { [KEYS.lifted]: 'true' };
  const binding = { metadata: metadataOf('guard', 'app', { labels: OURS }) };
  const role = {
    metadata: { ...binding.metadata, annotations },
    rules: isGuard ? [{ verbs: ['guard'] }] : [],
  };
  const objects = isGuard || holder === 'lifted' ? { role, binding } : {};
  const { workload } = cluster;
  const guard = guardOf(workload, objects.role);
  const target = { kind, name: 'app', namespace: 'default' };
  const latest = given.run && runOf(given.run, target, specVersionOf({ workload }));
  const lastRollout = latest?.type === 'rollout' ? latest : undefined;
  const isOpen = given.shown?.workflow?.state === 'Running';
  return {
    ...{ target, workload, guard, ...objects, now: NOW, worker: WORKER, forbidden: [] },
    admission: { kind: 'works' },
    replicaSets: kind === 'Deployment' ? cluster.revisions : [],
    cluster: { ...cluster, guard },
    labelledSince: new Map(),
    object: given.shown && {
      metadata: metadataOf('stay', 'app', { labels: OURS, generation: 1 }),
      status: { taskQueue: 'q', observedGeneration: 1, ...given.shown },
    },
    runs: given.run === null ? undefined : { latest, lastRollout, reported: latest },
    mayHaveOpenRun: given.run === null && isOpen,
    mayStart: true,
    ...given.observed,
  };
}

/** A run that a worker started for the present spec. With no `state` it closed a second ago. */
function runOf({ phase = 'Succeeded', step = 1, memo = {}, ...rest }, target, trigger: string) {
  const request = specFingerprint({ ...optionsSchema.parse({}), target });
  const counts = { total: 3, updated: phase === 'Succeeded' ? 3 : 1 };
  const status = { ...blankStatus(phase, 'as the run says'), step, ...counts };
  return {
    ...{ id: 'id', runId: RUN, firstRunId: RUN, type: 'rollout', state: 'Completed' },
    startedAt: time(30),
    closedAt: rest.state === 'Running' ? undefined : time(1),
    memo: { template: templateKey(NEW), request, trigger, status, ...memo },
    ...rest,
  };
}

export const open = (phase: string, more = {}) => ({ state: 'Running', phase, ...more });
export const BY_COMMAND = { memo: { trigger: undefined } };
