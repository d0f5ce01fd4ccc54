import { same } from '../api/fingerprint.js';
import { Refusal } from '../api/refusal.js';
import type { Options } from '../api/spec.js';
import { API_VERSIONS } from '../api/target.js';
import type { Deployment, Pod, ReplicaSet } from '../objects/objects.js';
import { hasGate, isControlledBy, isLeaving } from '../objects/pod.js';
import { templateKey, withoutRevisionMarks } from '../objects/template.js';
import type { ClusterState } from '../planner/cluster-state.js';
import { type SurgeReason, describeSurgeReason } from '../reasons/method.js';
import { type Hold, storedHold } from '../stored/hold.js';
import { KEYS } from '../stored/keys.js';
import { readRecord } from '../stored/pod-record.js';
import { type Method, disrupts } from '../update/method.js';
import type {
  Adapter,
  LayoutTarget,
  HoldChanges,
  RevisionHistory,
  TemplateRevision,
} from './adapter.js';
import {
  liveSurge,
  ownMaxUnavailable,
  ownStrategy,
  surgeOf,
  userStrategy,
  withLiveSurge,
} from './deployment-strategy.js';
import { hideFromController, removal } from './deployment-surge.js';
import { beforeHandBack, beforePods, cleanUp } from './deployment-writes.js';
import type { Layout, Slot } from './layout.js';
import { MAX_REPLICAS, REVISION } from './replicaset-metadata.js';
import {
  HASH_LABEL,
  isMarked,
  nameFor,
  podsOf,
  recordIn,
  replicaSetsOf,
  replicasOf,
  revisionOf,
  templateKeyOf,
} from './replicasets.js';
import { controllerReference, hasObserved } from './revisions.js';

/** Stands for the template of a ReplicaSet's unpatched pods, once nothing remembers it. */
const FORGOTTEN = 'unknown';

export const deployment: Adapter<Deployment> = {
  apiVersion: API_VERSIONS.Deployment,
  kind: 'Deployment',
  resource: 'deployments',
  revisionResource: 'replicasets',
  writesRevisions: true,
  controller: 'deployment-controller',
  strategyField: 'strategy',
  immutable: ['selector'],
  operatorFields: ['replicas', 'paused'],
  controllerAnnotations: [REVISION],
  podOwner: { apiVersion: 'apps/v1', kind: 'ReplicaSet' },
  scales: true,
  surgesByDefault(observed) {
    const { workload } = observed;
    const hold = storedHold(observed);
    const mayGoDown = ownMaxUnavailable(workload, hold, replicasOf(workload)) > 0;
    return surgeOf(workload, hold) > 0 && !mayGoDown;
  },
  revisions: templateRevisions,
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
  withLaterWrites: withLiveSurge,
  hold,
  beforePods,
  removal,
  wouldReplace: ({ workload }, slots) =>
    slots.filter(
      ({ pod, runs, surgeReason }) =>
        pod && (surgeReason || runs !== templateKey(workload.spec.template)),
    ),
  beforeHandBack,
  lift: (strategy) => ({ strategy, paused: null }),
  cleanUp,
};

function templateRevisions(cluster: RevisionHistory<Deployment>): TemplateRevision[] {
  return replicaSetsOf(cluster).map((set) => ({
    key: templateKeyOf(set),
    template: withoutRevisionMarks(set.spec.template ?? {}),
    number: revisionOf(set),
    label: set.metadata.labels?.[HASH_LABEL] ?? '',
    createdAt: set.metadata.creationTimestamp,
  }));
}

function layout(cluster: ClusterState<Deployment>, { hold }: LayoutTarget): Layout {
  const { workload } = cluster;
  const sets = replicaSetsOf(cluster);
  const held = hold?.replicaSets;
  const storedReason: SurgeReason = held?.why
    ? { kind: 'stored', text: held.why }
    : { kind: 'otherReplicaSet' };
  const slots: Slot[] = [];
  let isLagging = !hasObserved(workload) || (held !== undefined && !isBalanced(workload, sets));
  const addEmptySlot = (runs: string, surgeReason?: SurgeReason): void => {
    const id = `(new ${slots.filter(({ pod }) => !pod).length})`;
    slots.push({ id, name: 'a new pod', runs, surgeReason, labelled: true });
  };
  for (const set of sets) {
    const surgeReason = held && held.destination !== set.metadata.name ? storedReason : undefined;
    const base = baseOf(cluster, set, held);
    const pods = podsOf(cluster, set);
    for (const pod of pods) {
      const { name } = pod.metadata;
      slots.push({
        id: name,
        name,
        node: pod.spec.nodeName,
        pod,
        runs: templateOfPod(pod, workload, base),
        surgeReason,
        labelled: true,
      });
    }
    for (let count = pods.length; count < replicasOf(set); count++) {
      addEmptySlot(templateKeyOf(set), surgeReason);
    }
    isLagging ||= !hasObserved(set) || pods.length > replicasOf(set);
  }
  const size = replicasOf(workload);
  // Replicas that no ReplicaSet has been given yet are down too.
  isLagging ||= slots.length < size;
  while (slots.length < size) addEmptySlot(templateKey(workload.spec.template));
  const own = ownStrategy(workload, hold);
  const surges = slots.some(({ surgeReason }) => surgeReason);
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
    controllerLag: isLagging ? { kind: 'controller', of: 'Deployment' } : undefined,
  };
}

/** Undefined when the pod's record is damaged, since only that tells a patched pod from others. */
function templateOfPod(pod: Pod, workload: Deployment, base: string): string | undefined {
  const { value, damage } = readRecord(pod);
  if (damage) return undefined;
  if (base === FORGOTTEN) return value?.runs;
  // `kubectl rollout undo` can copy a record into the Deployment's template, where it no longer
  // holds true.
  const copied = recordIn(workload);
  return copied === pod.metadata.annotations?.[KEYS.record] ? base : (value?.runs ?? base);
}

/**
 * Whether the controller has shared replicas + maxSurge among the ReplicaSets, and recorded that on
 * them.
 */
function isBalanced(workload: Deployment, sets: ReplicaSet[]): boolean {
  const active = sets.filter((set) => replicasOf(set) > 0);
  const total = active.reduce((sum, set) => sum + replicasOf(set), 0);
  const surge = liveSurge(workload);
  if (active.length < 2 || surge === undefined) return total <= replicasOf(workload);
  const wanted = replicasOf(workload) + surge;
  const isRecorded = ({ metadata }: ReplicaSet): boolean =>
    metadata.annotations?.[MAX_REPLICAS] === String(wanted);
  return total === wanted && active.every(isRecorded);
}

/** The key of the template that the ReplicaSet's pods run, unless their record says otherwise. */
function baseOf(
  cluster: ClusterState<Deployment>,
  set: ReplicaSet,
  held: Hold['replicaSets'],
): string {
  if (held) return held.bases[set.metadata.name] ?? templateKeyOf(set);
  // A ReplicaSet that Stayput gave another template makes pods with a record, so a pod with none is
  // from before. A hidden one, with revision 0, was only marked and kept its template.
  const hasNoRecord = ({ metadata }: Pod): boolean => !metadata.annotations?.[KEYS.record];
  const forgotten = isMarked(set) && revisionOf(set) > 0 && podsOf(cluster, set).some(hasNoRecord);
  return forgotten ? FORGOTTEN : templateKeyOf(set);
}

function needsHookOrDrain({ pods }: ClusterState<Deployment>, { hooks }: Options): boolean {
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
  const nameOfSetWith = (key: string): string | undefined =>
    [...active, ...sets].find((set) => templateKeyOf(set) === key)?.metadata.name;
  const rollbackDestination = earlier
    ? earlier.goodDestination
    : nameOfSetWith(templateKey(draft.good));
  const templates = {
    ...earlier?.templates,
    [templateKey(workload.spec.template)]: withoutRevisionMarks(workload.spec.template),
  };
  for (const set of active) {
    templates[templateKeyOf(set)] = withoutRevisionMarks(set.spec.template ?? {});
  }
  delete templates[templateKey(draft.good)];
  const size = replicasOf(workload);
  const wroteRecreate = same(earlier?.strategy, { type: 'Recreate' });
  const { strategy: live } = workload.spec;
  const leftByLiftedHold = same(live, draft.strategy) ? undefined : live;
  const holdWith = (destination: string, reason?: SurgeReason): HoldChanges => {
    const known = sets.filter((set) => active.includes(set) || set.metadata.name === destination);
    const bases = Object.fromEntries(
      known.map((set) => [set.metadata.name, baseOf(cluster, set, earlier)]),
    );
    const spansSets = active.some((set) => set.metadata.name !== destination);
    const replicaSets = {
      destination: destination,
      goodDestination: rollbackDestination,
      spansSets: spansSets,
      strategy: earlier ? earlier.strategy : leftByLiftedHold,
      why: reason && describeSurgeReason(reason),
      bases,
      templates,
    };
    const fields = {
      paused: true,
      ...(wroteRecreate && !spansSets && { strategy: draft.strategy }),
    };
    const full = active.find((set) => set.metadata.name === destination && replicasOf(set) >= size);
    // If the destination is full, as when a canary is rolled back, the controller would remove the
    // other pods with no hook or drain.
    const atRisk = full && spansSets && !isMarked(full) && needsHookOrDrain(cluster, options);
    const first = atRisk ? hideFromController(full, full.spec.template ?? {}) : undefined;
    return { hold: { ...draft, replicaSets }, fields, first };
  };

  const newDestination =
    nameOfSetWith(draft.template) ?? nameFor(workload, draft.template, draft.rollout);
  if (draft.rollingBack) {
    const original = sets.find((set) => set.metadata.name === rollbackDestination);
    return holdWith(original?.metadata.name ?? newDestination);
  }
  const [only] = active;
  if (!only || active.length > 1) return holdWith(newDestination);
  const inPlace = holdWith(only.metadata.name);
  // With no surge a paused Deployment's pods are evicted. Under the guard they can always be moved.
  if (surgeOf(workload, draft) === 0 && draft.holder.kind !== 'guard') return inPlace;
  const needed = methods(inPlace.hold);
  if (needed.some(({ kind }) => kind === 'Recreate')) {
    return holdWith(newDestination, { kind: 'othersNeedRecreation' });
  }
  const mayGoDown =
    options.maxUnavailable !== undefined ||
    options.strategy === 'InPlaceOnly' ||
    ownMaxUnavailable(workload, draft, size) > 0 ||
    // With no surge, Kubernetes lets one pod go even if maxUnavailable comes to 0.
    surgeOf(workload, draft) === 0;
  if (mayGoDown || !needed.some(disrupts)) return inPlace;
  return holdWith(newDestination, { kind: 'noneMayBeUnavailable' });
}
