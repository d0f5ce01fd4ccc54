import fc from 'fast-check';
import { options } from '../../../core/api/spec.js';
import type { Slot } from '../../../core/kinds/layout.js';
import type { DisruptionBudget, Pod, Template } from '../../../core/kube/objects.js';
import type { World } from '../../../core/planner/cluster-state.js';
import { type PodPlan, planPods } from '../../../core/planner/plan-pods.js';
import { PlannerInput } from '../../../core/planner/planner-input.js';
import type { DesiredState, Mode } from '../../../core/progress/desired-state.js';
import type { PodAction } from '../../../core/progress/reconcile-result.js';
import { KEYS } from '../../../core/stored/keys.js';
import { type PodObservation, observePod } from '../../../core/update/pod-observation.js';
import { updatePatch } from '../../../core/update/pod-patch.js';

/** Fixed, so that a run in CI is the run on your machine. PROPERTY_SEED tries others. */
export const SEEDED = { seed: Number(process.env.PROPERTY_SEED ?? 1), numRuns: 500 };

export const ZONE = 'topology.kubernetes.io/zone';
const LINEAGE = { id: 'run', since: Date.UTC(2030, 0), elders: [] };
const CREATED = '2029-01-01T00:00:00Z';

/** A pod as it really is. The decisions get only what its object would show. */
export interface Replica {
  ordinal: number;
  zone: string;
  skipped: boolean;
  updated: boolean;
  /** `patched`: the node has not acted yet, so the pod still says that it is ready. */
  state: 'serving' | 'unready' | 'missing' | 'patched' | 'starting';
  instance: number;
  record?: string;
  seen?: PodObservation;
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

/** A StatefulSet in memory: it shows the core a world, and applies the writes that it decides. */
export class Model {
  readonly replicas: Replica[];
  mode: Mode = 'move';
  private now = LINEAGE.since + 60_000;

  constructor(readonly setup: Setup) {
    this.replicas = setup.pods.map((pod, ordinal) => ({
      ...pod,
      ...{ ordinal, updated: false, instance: 0 },
    }));
  }

  get down(): Replica[] {
    return this.replicas.filter(({ state }) => state !== 'serving');
  }

  replicaOf({ pod }: PodAction): Replica {
    return this.replicas.find((replica) => nameOf(replica) === pod) as Replica;
  }

  podPlan(): PodPlan {
    return planPods(this.context());
  }

  /** The next wave's writes that update a pod. */
  updates(): PodAction[] {
    return this.podPlan().actions.filter(({ method }) => method);
  }

  write(action: PodAction): void {
    const replica = this.replicaOf(action);
    if (action.verb === 'evict')
      return void Object.assign(replica, { state: 'missing', updated: true });
    const context = this.context();
    const slot = context.world.slots[replica.ordinal] as Slot & { pod: Pod };
    const { metadata } = updatePatch(context, slot.pod, context.methodFor(slot, slot.pod), []);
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
    for (const replica of this.replicas) replica.seen = undefined;
  }

  private context(): PlannerInput {
    const { setup, replicas, now } = this;
    const [old, next] = [this.template(false), this.template(true)];
    const slots = replicas.map((replica): Slot => {
      const pod = replica.state === 'missing' ? undefined : this.podOf(replica);
      if (pod) replica.seen = observePod(replica.seen, pod, now);
      const { ordinal, zone, updated } = replica;
      const name = nameOf(replica);
      const runs = updated ? 'new' : 'old';
      return { id: name, name, ordinal, node: pod && zone, pod, runs, labelled: updated };
    });
    const world: World = {
      ...{ now, size: slots.length, slots, departing: [], labels: {}, maxUnavailable: 1 },
      ...{ injectorLabels: [], minReadySeconds: 0, pins: {}, acted: new Map() },
      target: { key: 'new', template: next, admitted: {} },
      templates: new Map(Object.entries({ old, new: next })),
      nodes: new Map(
        ['a', 'b', 'c'].map((zone) => [
          zone,
          { labels: { [ZONE]: zone }, ready: true, cordoned: false },
        ]),
      ),
      budgets: this.budgets(),
      seen: (pod) => replicas[slots.findIndex((slot) => slot.pod === pod)]?.seen as PodObservation,
    };
    const desired: DesiredState = {
      target: { kind: 'StatefulSet', name: 'app', namespace: 'default' },
      purpose: { kind: 'rollout' },
      options: options.parse({
        maxUnavailable: setup.maxUnavailable,
        skip: replicas.filter(({ skipped }) => skipped).map(nameOf),
        order: {
          by: setup.byZone ? ZONE : undefined,
          last: setup.last === undefined ? [] : [`app-${setup.last}`],
        },
      }),
      ...{ rollout: 'run', lineage: LINEAGE, template: 'new', pin: 'None', mode: this.mode },
      ...{ rollingBack: false, partitions: [setup.partition], retriedAt: 0, hooks: {} },
      ...{ deafNodes: [], vacated: [], unconfirmed: [], versions: {} },
    };
    return new PlannerInput(world, desired);
  }

  private budgets(): DisruptionBudget[] {
    if (this.setup.allowed === undefined) return [];
    const disruptionsAllowed = Math.max(0, this.setup.allowed - this.down.length);
    const budget = { metadata: { name: 'app' }, spec: { selector: {} } };
    return [{ ...budget, status: { disruptionsAllowed } } as unknown as DisruptionBudget];
  }

  private template(updated: boolean): Template {
    const version = updated ? '2' : '1';
    const env = [{ name: 'MODE', value: this.setup.recreates ? version : '' }];
    return { metadata: {}, spec: { containers: [{ name: 'app', image: `app:${version}`, env }] } };
  }

  private podOf(replica: Replica): Pod {
    const { state, instance, updated, record, zone } = replica;
    const ready = state === 'serving' || state === 'patched';
    const reborn = this.setup.recreates && updated;
    const status = {
      ...{ name: 'app', ready, restartCount: instance, state: { running: {} } },
      containerID: `containerd://${instance}`,
      imageID: `app@sha256:${`${instance}`.repeat(64)}`,
    };
    return {
      metadata: {
        name: nameOf(replica),
        uid: `${nameOf(replica)}/${reborn}`,
        creationTimestamp: reborn ? new Date(LINEAGE.since).toISOString() : CREATED,
        annotations: record && { [KEYS.record]: record },
      },
      spec: { ...this.template(updated).spec, nodeName: zone },
      status: {
        conditions: [{ type: 'Ready', status: ready ? 'True' : 'False' }],
        containerStatuses: [status],
      },
    } as unknown as Pod;
  }
}

function nameOf({ ordinal }: Replica): string {
  return `app-${ordinal}`;
}
