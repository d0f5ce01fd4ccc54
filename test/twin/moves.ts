import { setTimeout as sleep } from 'node:timers/promises';
import type { Pod, ReplicaSet } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { templateKey } from '../../core/objects/template.js';
import { hasCode, unless } from '../../kube/errors.js';
import { strategyOf, versionAfter } from './manifest.js';
import { type Move, type MoveName, STRATEGIES } from './scenario.js';
import type { Side } from './side.js';

const ZERO_WITHIN_MS = 8000;

export interface Table {
  sides: [Side, Side];
  loads: Map<string, number>;
  /** Counted from 2, for the tag of a release. */
  number: number;
  isLast: boolean;
  /** Resolves once the condition holds. */
  until(what: string, holds: () => unknown): Promise<void>;
}

/** Resolves with false if the two sides do not both allow it, and nothing was done. */
type Play = (table: Table, move: Move) => Promise<unknown>;

const onBoth =
  (play: (side: Side, move: Move, table: Table) => Promise<unknown>): Play =>
  (table, move) =>
    Promise.all(table.sides.map((side) => play(side, move, table)));

/** Plays on a serving pod of each side that has its node to itself: for a StatefulSet, the same one. */
const onVictims =
  (play: (side: Side, pod: Pod, move: Move) => Promise<unknown>): Play =>
  async ({ sides }, move) => {
    const [own, other] = sides.map((side) =>
      side.serving.filter((pod) =>
        side.allPods.every((each) => each === pod || each.spec.nodeName !== pod.spec.nodeName),
      ),
    ) as [Pod[], Pod[]];
    const likeness = ({ metadata, spec }: Pod) =>
      `${spec.hostname ?? ''} ${spec.containers[0]?.image} ${metadata.labels?.version}`;
    const pairs = own.flatMap((pod) => {
      const match = other.find((each) => likeness(each) === likeness(pod));
      return match ? [[pod, match]] : [];
    });
    const pair = pairs[move.roll % pairs.length];
    if (!pair) return false;
    return Promise.all(
      sides.map((side, index) => {
        side.loses([pair[index]!]);
        side.note(`the victim is ${pair[index]!.metadata.name}`);
        return play(side, pair[index]!, move);
      }),
    );
  };

const otherCount = ({ wanted: { replicas } }: Side, roll: number) =>
  replicas > 1 && roll % 2 === 0 ? replicas - 1 : replicas + 1;

export const PLAY: Record<MoveName, Play> = {
  release: onBoth(async (side, { release, slow }, { number, isLast, until }) => {
    const version = versionAfter(side.wanted.version, release!, number);
    side.wanted = { ...side.wanted, version };
    if (slow || release === 'late') side.held.add(version.image);
    if (slow) await side.site.cluster.nodes.hold('ready', version.image);
    if (!side.scenario.helm) return side.patch({ spec: { template: side.manifest.spec.template } });
    if (!isLast) return side.succeeds(side.helmUpgrade());
    const { generation = 0 } = side.workload!.metadata;
    const waiting: Side['waiting'] = { command: side.helmUpgrade('--wait', '--timeout=10m') };
    side.waiting = waiting;
    void waiting.command.then(({ code }) => (waiting.ended = { code, at: Date.now() }));
    return until('Helm to write', () => side.workload!.metadata.generation! > generation);
  }),

  async 'roll back'({ sides, until }) {
    const [twin, managed] = sides.toReversed() as [Side, Side];
    const undo = (side: Side) =>
      side.scenario.helm
        ? side.helm(['rollback', side.name])
        : side.kubectl('rollout', 'undo', side.ref);
    // With no earlier revision, as after the workload has been created again, there is nothing to compare.
    if ((await undo(twin)).code !== 0) return false;
    // Only a worker can put a guarded Deployment's template into its history, as the README says.
    if (managed.scenario.kind === 'Deployment' && !managed.scenario.helm) {
      await until('a revision', () => hasRevision(managed));
    }
    return managed.succeeds(undo(managed));
  },

  'kubectl rollout restart': onBoth((side) =>
    side.succeeds(side.kubectl('rollout', 'restart', side.ref)),
  ),

  'kubectl rollout pause': onBoth(async (side, { roll }) => {
    await side.patch({ spec: { paused: true } });
    await sleep(roll);
    await side.patch({ spec: { paused: null } });
  }),

  'change the strategy': onBoth((side, { roll }) => {
    const others = Object.keys(STRATEGIES[side.scenario.kind]).filter(
      (name) => name !== side.wanted.strategy,
    );
    const strategy = others[roll % others.length]!;
    side.wanted = { ...side.wanted, strategy };
    side.note(`the strategy is now ${strategy}`);
    const [field, value] = Object.entries(strategyOf(side.scenario, strategy))[0]!;
    return side.patch({ spec: { [field]: { rollingUpdate: null, ...value } } });
  }),

  scale: onBoth((side, { roll }) => {
    const replicas = otherCount(side, roll);
    side.wanted = { ...side.wanted, replicas };
    return side.patch({ spec: { replicas } }, `${side.path}/scale`);
  }),

  'scale to zero and back': onBoth(async (side, _, { until }) => {
    side.loses(side.pods);
    await side.patch({ spec: { replicas: 0 } }, `${side.path}/scale`);
    // A StatefulSet does not scale in past a pod that is not ready.
    const soon = Date.now() + ZERO_WITHIN_MS;
    await until('its pods to go', () => side.allPods.length === 0 || Date.now() > soon);
    await side.patch({ spec: { replicas: side.wanted.replicas } }, `${side.path}/scale`);
  }),

  'change the load': onBoth(async (side, { roll }, { loads, until }) => {
    const replicas = otherCount(side, roll);
    side.wanted = { ...side.wanted, replicas };
    loads.set(side.site.namespace, replicas);
    if (!side.site.isManaged) await until('the autoscaler', () => side.replicas === replicas);
  }),

  'delete a pod': onVictims(({ site }, { metadata }) =>
    unless([404], site.cluster.kube.delete(path('pods', site.namespace, metadata.name))),
  ),

  /** As `kubectl drain --disable-eviction` does it, since a budget could refuse on one side only. */
  'drain a node': onVictims(async ({ site, scenario }, { metadata: { name }, spec }) => {
    await site.cordon(spec.nodeName!);
    if (scenario.kind === 'DaemonSet') return;
    const at = path('pods', site.namespace, name);
    const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } };
    const { kube } = site.cluster;
    await unless(
      [404],
      scenario.budget ? kube.delete(at) : kube.create(`${at}/eviction`, eviction),
    );
  }),

  'kill a node': onVictims(({ site }, { spec }) => site.kill(spec.nodeName!)),

  'add a node': onBoth(({ site }) => site.addNode()),

  'fail a probe': onVictims(async (side, { metadata }) => {
    side.failing.add(metadata.uid);
    await side.site.cluster.nodes.makeUnready(metadata.name);
  }),

  'delete a ReplicaSet': onBoth((side) =>
    withLargestSet(side, (at) => side.site.cluster.kube.delete(at)),
  ),

  'scale a ReplicaSet': onBoth((side) =>
    withLargestSet(side, (at) => side.patch({ spec: { replicas: 0 } }, at)),
  ),

  'orphan and create again': onBoth(async (side, _, { until }) => {
    const { kube } = side.site.cluster;
    const { spec } = side.workload!;
    await kube.delete(side.path, { propagationPolicy: 'Orphan' });
    const again = () =>
      side.site.cluster
        .create(side.resource, { ...side.manifest, spec })
        .catch((error: unknown) => (hasCode(error, 409) ? undefined : Promise.reject(error)));
    await until('the workload to go', again);
  }),
};

function setsOf({ site: { cluster, namespace }, name }: Side): Promise<ReplicaSet[]> {
  return cluster.kube.list(path('replicasets', namespace), { labelSelector: `app=${name}` });
}

async function hasRevision(side: Side): Promise<boolean> {
  const key = templateKey(side.workload!.spec.template);
  return (await setsOf(side)).some(({ spec }) => templateKey(spec.template!) === key);
}

async function withLargestSet(side: Side, write: (at: string) => Promise<unknown>): Promise<void> {
  const { namespace } = side.site;
  const sets = await setsOf(side);
  const podsOf = ({ metadata }: ReplicaSet, pods: Pod[]) =>
    pods.filter((pod) => pod.metadata.ownerReferences?.[0]?.uid === metadata.uid);
  const weight = (set: ReplicaSet) =>
    podsOf(set, side.serving).length * 100 + podsOf(set, side.pods).length;
  const [largest] = sets.sort((a, b) => weight(b) - weight(a));
  side.loses(podsOf(largest!, side.pods));
  await write(path('replicasets', namespace, largest!.metadata.name));
}
