import { Refusal } from '../api/refusal.js';
import type { Options } from '../api/spec.js';
import { API_VERSIONS } from '../api/target.js';
import type { Deployment, Pod, ReplicaSet } from '../kube/objects.js';
import { hasGate, isControlledBy, isLeaving } from '../kube/pod.js';
import { templateKey, withoutRevisionMarks } from '../kube/template.js';
import type { ClusterState } from '../planner/cluster-state.js';
import { countOf } from '../progress/steps.js';
import { type SurgeReason, describeSurgeReason } from '../reasons/method.js';
import type { Hold } from '../stored/hold.js';
import { KEYS } from '../stored/keys.js';
import { readRecord } from '../stored/pod-record.js';
import { type Method, disrupts } from '../update/method.js';
import type { Adapter, Aim, HoldChanges, TemplateRevision } from './adapter.js';
import { liveSurge, ownStrategy, surgeOf, userStrategy } from './deployment-strategy.js';
import { keepFromController, removal } from './deployment-surge.js';
import { beforeHandBack, beforePods, cleanUp } from './deployment-writes.js';
import type { Layout, Slot } from './layout.js';
import {
  HASH_LABEL,
  REVISION,
  isMarked,
  nameFor,
  podsOf,
  replicaSetsOf,
  replicasOf,
  revisionOf,
  templateKeyOf,
} from './replicasets.js';
import { controllerReference, hasObserved } from './revisions.js';

export const deployment: Adapter<Deployment> = {
  apiVersion: API_VERSIONS.Deployment,
  kind: 'Deployment',
  resource: 'deployments',
  revisionResource: 'replicasets',
  writesRevisions: true,
  strategyField: 'strategy',
  immutable: ['selector'],
  operatorFields: ['replicas', 'paused'],
  controllerAnnotations: [REVISION],
  podOwner: { apiVersion: 'apps/v1', kind: 'ReplicaSet' },
  scales: true,
  versions,
  layout,
  podMetadata(cluster) {
    const set = replicaSetsOf(cluster).at(-1);
    return {
      labels: { [HASH_LABEL]: set?.metadata.labels?.[HASH_LABEL] ?? 'unknown' },
      ownerReferences: set && [controllerReference('ReplicaSet', set)],
    };
  },
  podSpec: (_workload, template) => template.spec,
  isFullyReady: (workload) =>
    hasObserved(workload) && (workload.status?.readyReplicas ?? 0) >= replicasOf(workload),
  hasOutdatedPods: ({ status }) => (status?.updatedReplicas ?? 0) < (status?.replicas ?? 0),
  isHeld: ({ spec }) => spec.paused === true,
  showsHold: ({ spec }) => spec.paused === true,
  holdField: ['paused'],
  userStrategy,
  hold,
  beforePods,
  removal,
  wouldReplace: ({ workload }, slots) =>
    slots.filter(
      ({ pod, runs, retires }) => pod && (retires || runs !== templateKey(workload.spec.template)),
    ),
  beforeHandBack,
  lift: (strategy) => ({ strategy, paused: null }),
  cleanUp,
};

function versions(cluster: ClusterState<Deployment>): TemplateRevision[] {
  return replicaSetsOf(cluster).map((set) => ({
    key: templateKeyOf(set),
    template: withoutRevisionMarks(set.spec.template ?? {}),
    number: revisionOf(set),
    label: set.metadata.labels?.[HASH_LABEL] ?? '',
    createdAt: set.metadata.creationTimestamp,
  }));
}

function layout(cluster: ClusterState<Deployment>, { hold }: Aim): Layout {
  const { workload } = cluster;
  const sets = replicaSetsOf(cluster);
  const held = hold?.replicaSets;
  const surgeReason: SurgeReason = held?.why
    ? { kind: 'stored', text: held.why }
    : { kind: 'otherReplicaSet' };
  const slots: Slot[] = [];
  let behind = !hasObserved(workload) || (held !== undefined && !isBalanced(workload, sets));
  const vacant = (runs: string, retires?: SurgeReason): void => {
    const id = `(new ${slots.filter(({ pod }) => !pod).length})`;
    slots.push({ id, name: 'a new pod', runs, retires, labelled: true });
  };
  for (const set of sets) {
    const retires = held && held.home !== set.metadata.name ? surgeReason : undefined;
    const base = held?.bases[set.metadata.name] ?? templateKeyOf(set);
    const pods = podsOf(cluster, set);
    for (const pod of pods) {
      const { name } = pod.metadata;
      slots.push({
        id: name,
        name,
        node: pod.spec.nodeName,
        pod,
        runs: templateOfPod(pod, workload, base),
        retires,
        labelled: true,
      });
    }
    for (let count = pods.length; count < replicasOf(set); count++)
      vacant(templateKeyOf(set), retires);
    behind ||= !hasObserved(set) || pods.length > replicasOf(set);
  }
  const size = replicasOf(workload);
  // Replicas that no ReplicaSet has been given yet are down too.
  behind ||= slots.length < size;
  while (slots.length < size) vacant(templateKey(workload.spec.template));
  const own = ownStrategy(workload, hold);
  const surges = slots.some(({ retires }) => retires);
  return {
    size,
    slots,
    departing: cluster.pods.filter(
      (pod) =>
        pod.metadata.deletionTimestamp &&
        isLeaving(pod) &&
        sets.some((set) => isControlledBy(pod, set)),
    ),
    labels: {},
    maxUnavailable: own.rollingUpdate?.maxUnavailable ?? 1,
    surges,
    surge: surges ? surgeOf(workload, hold) : undefined,
    creationFailure: sets
      .flatMap((set) => (replicasOf(set) > 0 && set.status?.conditions) || [])
      .find(({ type, status }) => type === 'ReplicaFailure' && status === 'True')?.message,
    recreationBan: own.type === 'Recreate' ? { kind: 'podsMustNotOverlap' } : undefined,
    lagging: behind ? { kind: 'controller', of: 'Deployment' } : undefined,
  };
}

/** Undefined when the pod's record is damaged, since only that tells a patched pod from others. */
function templateOfPod(pod: Pod, { spec }: Deployment, base: string): string | undefined {
  const { value, damage } = readRecord(pod);
  if (damage) return undefined;
  // `kubectl rollout undo` can copy a record into the Deployment's template, where it goes stale.
  const copied = spec.template.metadata?.annotations?.[KEYS.record];
  return copied === pod.metadata.annotations?.[KEYS.record] ? base : (value?.runs ?? base);
}

/** Whether the controller has shared replicas + maxSurge among the ReplicaSets, and noted it. */
function isBalanced(workload: Deployment, sets: ReplicaSet[]): boolean {
  const active = sets.filter((set) => replicasOf(set) > 0);
  const total = active.reduce((sum, set) => sum + replicasOf(set), 0);
  const surge = liveSurge(workload);
  if (active.length < 2 || surge === undefined) return total <= replicasOf(workload);
  const wanted = replicasOf(workload) + surge;
  const noted = ({ metadata }: ReplicaSet): boolean =>
    metadata.annotations?.['deployment.kubernetes.io/max-replicas'] === String(wanted);
  return total === wanted && active.every(noted);
}

function needsCare({ pods }: ClusterState<Deployment>, { hooks }: Options): boolean {
  return hooks.beforeUpdate.length > 0 || pods.some(({ spec }) => hasGate(spec));
}

function hold(
  cluster: ClusterState<Deployment>,
  draft: Hold,
  options: Options,
  methods: (hold: Hold) => Method[],
): HoldChanges {
  const { workload } = cluster;
  const earlier = draft.replicaSets;
  if (workload.spec.paused && !earlier && !draft.rollingBack) {
    throw new Refusal(
      `Deployment ${workload.metadata.name} is paused. First: kubectl rollout resume.`,
    );
  }
  const sets = replicaSetsOf(cluster);
  const active = sets.filter((set) => replicasOf(set) > 0);
  const baseOf = (set: ReplicaSet): string =>
    earlier?.bases[set.metadata.name] ?? templateKeyOf(set);
  const having = (key: string): string | undefined =>
    [...active, ...sets].find((set) => templateKeyOf(set) === key)?.metadata.name;
  const goodHome = earlier ? earlier.goodHome : having(templateKey(draft.good));
  const templates = {
    ...earlier?.templates,
    [templateKey(workload.spec.template)]: withoutRevisionMarks(workload.spec.template),
  };
  for (const set of active)
    templates[templateKeyOf(set)] = withoutRevisionMarks(set.spec.template ?? {});
  delete templates[templateKey(draft.good)];
  const size = replicasOf(workload);
  const wroteRecreate = earlier?.shifting === true && !earlier.keepsRollingUpdate;
  const holding = (home: string, reason?: SurgeReason): HoldChanges => {
    const known = sets.filter((set) => active.includes(set) || set.metadata.name === home);
    const bases = Object.fromEntries(known.map((set) => [set.metadata.name, baseOf(set)]));
    const shifting = active.some((set) => set.metadata.name !== home);
    const replicaSets = {
      home,
      goodHome,
      shifting,
      // A Recreate that an earlier release wrote stays known as the hold's until it is replaced.
      keepsRollingUpdate: !wroteRecreate || undefined,
      strategy: earlier?.strategy,
      why: reason && describeSurgeReason(reason),
      bases,
      templates,
    };
    const fields = {
      paused: true,
      ...(wroteRecreate && !shifting && { strategy: draft.strategy }),
    };
    const full = active.find((set) => set.metadata.name === home && replicasOf(set) >= size);
    // As when a canary is rolled back: the controller would remove it with no hook or drain.
    const atRisk = full && shifting && !isMarked(full) && needsCare(cluster, options);
    const first = atRisk ? keepFromController(full, full.spec.template ?? {}) : undefined;
    return { hold: { ...draft, replicaSets }, fields, first };
  };

  const newHome = having(draft.template) ?? nameFor(workload, draft.template, draft.rollout);
  if (draft.rollingBack)
    return holding(sets.find((set) => set.metadata.name === goodHome)?.metadata.name ?? newHome);
  const [only] = active;
  if (!only || active.length > 1) return holding(newHome);
  const inPlace = holding(only.metadata.name);
  if (surgeOf(workload, draft) === 0) return inPlace;
  const needed = methods(inPlace.hold);
  if (needed.some(({ kind }) => kind === 'Recreate')) {
    return holding(newHome, { kind: 'othersNeedRecreation' });
  }
  const own = ownStrategy(workload, draft).rollingUpdate?.maxUnavailable ?? 1;
  const mayGoDown =
    options.maxUnavailable !== undefined ||
    options.strategy === 'InPlaceOnly' ||
    countOf(own, size, Math.floor) > 0;
  if (mayGoDown || !needed.some(disrupts)) return inPlace;
  return holding(newHome, { kind: 'noneMayBeUnavailable' });
}
