import { strategyToHandBack } from '../../core/hold.js';
import type { DaemonSet, Pod } from '../../core/objects.js';
import { isControlledBy, isLeaving } from '../../core/pod.js';
import { countOf } from '../../core/steps.js';
import { keyOf } from '../../core/template.js';
import type { Layout, Slot } from '../../core/world.js';
import type { Adapter, Aim, Snapshot, Version } from './adapter.js';
import { ON_DELETE, REVISION_LABEL, controllerRevisions } from './revisions.js';
import { controllerReference, hasObserved, templateFinder } from './revisions.js';

type Strategy = NonNullable<DaemonSet['spec']['updateStrategy']>;

const CONTROLLER = 'the DaemonSet controller to catch up';
const NO_SURGE =
  "The DaemonSet's own strategy starts a node's new pod before it stops the old one (maxSurge). " +
  'Stayput does not, so each node is without a ready pod for a while. If no gap is allowed, ' +
  'update it with its own rolling update.';
const GENERATION_LABEL = 'pod-template-generation';
const GENERATION = 'deprecated.daemonset.template.generation';

export const daemonSet: Adapter<DaemonSet> = {
  resource: 'daemonsets',
  revisionResource: 'controllerrevisions',
  strategyField: 'updateStrategy',
  immutable: ['selector'],
  versions,
  layout,
  followsNodes: true,
  podMetadata: (snapshot) => ({
    labels: { [REVISION_LABEL]: presentLabel(snapshot) ?? 'unknown' },
    ownerReferences: [controllerReference('DaemonSet', snapshot.workload)],
  }),
  podSpec: (_workload, template) => template.spec,
  showsHold: ({ spec }, own: Strategy) =>
    spec.updateStrategy?.type === 'OnDelete' && own.type !== 'OnDelete',
  holdField: ['updateStrategy'],
  isHeld: ({ spec }) => spec.updateStrategy?.type === 'OnDelete',
  hold: (_snapshot, hold) => ({ hold, fields: hold.podsOnly ? {} : { updateStrategy: ON_DELETE } }),

  warnings(hold) {
    const { maxUnavailable = 1 } = (strategyToHandBack(hold) as Strategy).rollingUpdate ?? {};
    return countOf(maxUnavailable, 100, Math.ceil) === 0 ? [NO_SURGE] : [];
  },

  wouldReplace(snapshot, slots, strategy: Strategy) {
    return strategy.type === 'OnDelete' ? [] : behind(snapshot, slots);
  },

  // Until the controller counts every updated pod, it may delete one for its old label.
  beforeHandBack({ snapshot, context }) {
    const { slots } = context.world;
    const updated = slots.filter(({ pod }) => pod).length - behind(snapshot, slots).length;
    const { updatedNumberScheduled: counted = 0 } = snapshot.workload.status ?? {};
    return counted + uncounted(snapshot.workload) >= updated ? undefined : { wait: CONTROLLER };
  },

  lift: (updateStrategy) => ({ updateStrategy }),
};

function versions(snapshot: Snapshot<DaemonSet>): Version[] {
  return controllerRevisions(snapshot, ({ metadata }) => metadata.labels?.[REVISION_LABEL] ?? '');
}

function presentLabel(snapshot: Snapshot<DaemonSet>): string | undefined {
  const key = keyOf(snapshot.workload.spec.template);
  const matching = versions(snapshot).filter((version) => version.key === key);
  return matching.sort((a, b) => b.number - a.number)[0]?.label;
}

function behind(snapshot: Snapshot<DaemonSet>, slots: Slot[]): Slot[] {
  const label = presentLabel(snapshot);
  return slots.filter(({ pod }) => pod && pod.metadata.labels?.[REVISION_LABEL] !== label);
}

/** Pods on nodes that have since been tainted NoSchedule run on, outside all other counts. */
function uncounted({ status }: DaemonSet): number {
  return status?.numberMisscheduled ?? 0;
}

function nodeOf({ spec }: Pod): string {
  const required = spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution;
  return spec.nodeName ?? required?.nodeSelectorTerms[0]?.matchFields?.[0]?.values?.[0] ?? '';
}

function layout(snapshot: Snapshot<DaemonSet>, { key, hold, vacated }: Aim): Layout {
  const { workload, nodes } = snapshot;
  const present = keyOf(workload.spec.template);
  const find = templateFinder(versions(snapshot), hold);
  const label = key === present ? presentLabel(snapshot) : hold?.goodRevision;
  const byNode = new Map<string, Slot>();
  const departing: Pod[] = [];
  const vacant = (id: string, node?: string): Slot => {
    const name = node ? `the pod on ${node}` : 'a new pod';
    return { id, name, node, runs: present, labelled: true, alone: true };
  };

  // A pod whose node has left the cluster is only waiting to be collected.
  for (const pod of snapshot.pods.filter(
    (each) => isControlledBy(each, workload) && nodes.has(nodeOf(each)),
  )) {
    const [node, name] = [nodeOf(pod), pod.metadata.name];
    const other = byNode.get(node);
    if (other?.pod) {
      departing.push(pod);
      continue;
    }
    if (other?.leaving) departing.push(other.leaving);
    const runs = find(pod);
    const labelled =
      label === undefined ? runs === key : pod.metadata.labels?.[REVISION_LABEL] === label;
    byNode.set(node, {
      ...vacant(node, node),
      name,
      ...(isLeaving(pod) ? { leaving: pod } : { pod, runs, labelled }),
    });
  }
  const slots = [...byNode.values()];
  const empty = vacated.filter((node) => nodes.has(node) && !byNode.has(node));
  const wanted = (workload.status?.desiredNumberScheduled ?? 0) + uncounted(workload);
  for (let index = 0; slots.length < wanted; index++) {
    slots.push(vacant(empty[index] ?? `(new ${index})`, empty[index]));
  }

  const own = ((hold && strategyToHandBack(hold)) ??
    workload.spec.updateStrategy ??
    {}) as Strategy;
  const generation = key === present ? workload.metadata.annotations?.[GENERATION] : undefined;
  return {
    size: slots.length,
    slots,
    departing,
    labels: { [REVISION_LABEL]: label ?? '', [GENERATION_LABEL]: generation ?? null },
    maxUnavailable: own.rollingUpdate?.maxUnavailable ?? 1,
    creationFailure: snapshot.creationFailure,
    lagging: hasObserved(workload) && label !== undefined ? undefined : CONTROLLER,
  };
}
