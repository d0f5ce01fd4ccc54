import fc from 'fast-check';
import { KEYS } from '../../../core/api/keys.js';
import type { Slot } from '../../../core/kinds/layout.js';
import type { Pod } from '../../../core/objects/objects.js';
import type { PlannerOutput } from '../../../core/planner/plan-pods.js';
import { plan } from '../../../core/planner/plan.js';
import { updatePatch } from '../../../core/planner/pod-patch.js';
import { podActionOf } from '../../../core/planner/result.js';
import { methodFor } from '../../../core/planner/slot-method.js';
import type { DesiredState, Mode } from '../../../core/progress/desired-state.js';
import type { PodAction } from '../../../core/progress/reconcile-result.js';
import { type PodObservation, observePod } from '../../../core/update/pod-observation.js';
import { NEW, NEW_ENV, NOW, RUN, clusterOf, desiredOf } from '../planner/builders.js';

/** Fixed, so that a run in CI is the run on your machine. PROPERTY_SEED tries others. */
export const SEEDED = { seed: Number(process.env.PROPERTY_SEED ?? 1), numRuns: 500 };

const ZONE = 'topology.kubernetes.io/zone';
const NODES = Object.fromEntries(
  ['a', 'b', 'c'].map((zone) => [zone, { labels: { [ZONE]: zone } }]),
);

/** A pod as it really is. The planner gets only what its object would show. */
export interface Replica {
  ordinal: number;
  zone: string;
  skipped: boolean;
  updated: boolean;
  /** `patched`: the node has not acted yet, so the pod still says that it is ready. */
  state: 'serving' | 'unready' | 'missing' | 'patched' | 'starting';
  instance: number;
  record?: string;
  observation?: PodObservation;
}

export const setups = fc.record({
  pods: fc.array(
    fc.record({
      zone: fc.constantFrom('a', 'b', 'c'),
      skipped: fc.nat(9).map((roll) => roll === 9),
      state: fc.nat(9).map((roll) => (roll < 9 ? ('serving' as const) : ('unready' as const))),
    }),
    { minLength: 1, maxLength: 9, size: 'max' },
  ),
  recreates: fc.boolean(),
  maxUnavailable: fc.integer({ min: 1, max: 4 }),
  partition: fc.nat(12),
  /** The maxUnavailable of a PodDisruptionBudget. */
  allowed: fc.option(fc.integer({ min: 1, max: 3 }), { nil: undefined, freq: 2 }),
  byZone: fc.boolean(),
  last: fc.option(fc.nat(8), { nil: undefined, freq: 2 }),
});

export type Setup = typeof setups extends fc.Arbitrary<infer T> ? T : never;

/** A StatefulSet in memory: it shows the planner a cluster, and applies the writes that it plans. */
export class Model {
  readonly replicas: Replica[];
  mode: Mode = 'move';
  private now = NOW;
  private readonly desired: DesiredState;

  constructor(readonly setup: Setup) {
    this.replicas = setup.pods.map((pod, ordinal) => ({
      ...pod,
      ordinal,
      updated: false,
      instance: 0,
    }));
    const options = {
      maxUnavailable: setup.maxUnavailable,
      skip: this.replicas.filter(({ skipped }) => skipped).map(nameOf),
      order: {
        by: setup.byZone ? ZONE : undefined,
        last: setup.last === undefined ? [] : [`app-${setup.last}`],
      },
    };
    const partitions = [setup.partition];
    this.desired = desiredOf('StatefulSet', { options, partitions }, this.template);
  }

  get down(): Replica[] {
    return this.replicas.filter(({ state }) => state !== 'serving');
  }

  /** Whether the planner is done with the pods, and has turned to the workload itself. */
  get finished(): boolean {
    return this.plan().request !== undefined;
  }

  replicaOf({ pod }: PodAction): Replica {
    return this.replicas.find((replica) => nameOf(replica) === pod) as Replica;
  }

  /** The next batch's writes that update a pod. */
  updates(): PodAction[] {
    return this.plan()
      .podWrites.map(podActionOf)
      .filter(({ method }) => method);
  }

  write(action: PodAction): void {
    const replica = this.replicaOf(action);
    if (action.verb === 'evict') {
      Object.assign(replica, { state: 'missing', updated: true });
      return;
    }
    const { input } = this.plan();
    const slot = input.layout.slots[replica.ordinal] as Slot & { pod: Pod };
    const { metadata } = updatePatch(input, slot.pod, methodFor(input, slot, slot.pod), []);
    replica.record = (metadata as Pod['metadata']).annotations?.[KEYS.record];
    Object.assign(replica, { state: 'patched', updated: true });
  }

  /** Its node takes one step toward a serving pod. */
  progress(replica: Replica): void {
    this.now += 100;
    if (replica.state === 'patched' || replica.state === 'missing') {
      replica.instance++;
      replica.state = 'starting';
    } else replica.state = 'serving';
  }

  /** A new worker has only the cluster to go by. */
  crash(): void {
    for (const replica of this.replicas) replica.observation = undefined;
  }

  private get template() {
    return this.setup.recreates ? NEW_ENV : NEW;
  }

  private plan(): PlannerOutput {
    const { setup, replicas, now } = this;
    const cluster = clusterOf('StatefulSet', {
      now,
      new: this.template,
      spec: { podManagementPolicy: 'Parallel' },
      nodes: NODES,
      disruptionsAllowed: setup.allowed && Math.max(0, setup.allowed - this.down.length),
      pods: replicas.map(({ state, updated, instance, record, zone }) => {
        if (state === 'missing') return undefined;
        const ready = state === 'serving' || state === 'patched';
        const recreated = setup.recreates && updated;
        return { updated, recreated, ready, record, restarts: instance, node: zone };
      }),
    });
    const observations = new Map<Pod, PodObservation>();
    for (const pod of cluster.pods) {
      const replica = replicas.find((each) => nameOf(each) === pod.metadata.name) as Replica;
      replica.observation = observePod(replica.observation, pod, now);
      observations.set(pod, replica.observation);
    }
    const observationOf = (pod: Pod) => observations.get(pod) as PodObservation;
    return plan({ ...cluster, observationOf }, { ...this.desired, mode: this.mode }, RUN);
  }
}

function nameOf({ ordinal }: Replica): string {
  return `app-${ordinal}`;
}
