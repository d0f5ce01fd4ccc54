import type { Pod } from '../../core/kube/objects.js';
import { Allocation } from './allocation.js';
import type { Faults } from './faults.js';
import type { Happening } from './journal.js';
import { type Knobs, isAtLeast, knobsOf } from './knobs.js';
import { Publisher } from './publisher.js';
import { Runtime } from './runtime.js';
import { closedGates, longRunning } from './spec.js';
import { type Condition, type Status, readiness, statusOf, withProbes } from './status.js';
import { type Subject, ignoreAbort, passHolds } from './subject.js';
import type { Surroundings } from './surroundings.js';
import { writesBetween } from './writes.js';

/** The kubelet's loop for one pod: take the newest spec, publish status, then act. */
export class SimulatedPod implements Subject {
  knobs: Knobs;
  readonly faults: Faults;
  readonly runtime: Runtime;
  readonly allocation: Allocation;
  private readonly publisher: Publisher;
  private shown?: { pod: Pod; status: Status };
  private wanted = false;
  private syncing = false;
  private retry?: NodeJS.Timeout;
  private readonly deleted = new AbortController();
  private readonly gone = new AbortController();

  constructor(
    public pod: Pod,
    private readonly surroundings: Surroundings,
  ) {
    this.knobs = surroundings.knobs;
    this.faults = surroundings.faults(pod.metadata.namespace ?? '');
    this.runtime = new Runtime(this, surroundings.api);
    this.allocation = new Allocation(surroundings);
    this.publisher = new Publisher(surroundings.api, pod);
    this.record({ type: 'added' });
    this.reconsider();
  }

  update(pod: Pod): void {
    const writes = writesBetween(this.pod, pod);
    this.pod = pod;
    for (const write of writes) this.record(write);
    if (pod.metadata.deletionTimestamp) this.deleted.abort();
    if (writes.length > 0) this.reconsider();
  }

  /** Reads the knobs again, and syncs. */
  reconsider(): void {
    const node = this.surroundings.node(this.pod.spec.nodeName);
    const wasDead = this.knobs.dead;
    this.knobs = knobsOf(
      node ? knobsOf(this.surroundings.knobs, node) : this.surroundings.knobs,
      this.pod,
    );
    if (this.knobs.dead !== wasDead && this.shown) {
      this.record({ type: this.knobs.dead ? 'unready' : 'ready' });
      // The node lifecycle controller does this, and leaves the containers' statuses alone.
      if (this.knobs.dead) this.publishAsLost(this.shown.pod, this.shown.status);
    }
    this.wake();
  }

  remove(): void {
    this.deleted.abort();
    this.gone.abort();
    clearTimeout(this.retry);
    this.record({ type: 'gone' });
    this.surroundings.freed(this.pod);
  }

  wake(): void {
    this.wanted = true;
    if (!this.syncing) void this.loop();
  }

  probed(): void {
    // A probe stamps the conditions with the newest generation, ahead of any sync.
    if (this.shown)
      this.publish(this.shown.pod, this.shown.status, this.knobs.inert ? this.shown.pod : this.pod);
  }

  record(happening: Happening): void {
    if (this.gone.signal.aborted && happening.type !== 'gone') return;
    const {
      namespace = '',
      name,
      uid,
      resourceVersion,
      labels = {},
      ownerReferences,
    } = this.pod.metadata;
    const owner = ownerReferences?.find(({ controller }) => controller);
    const containers = longRunning(this.pod);
    const leaving = this.gone.signal.aborted || !!this.pod.metadata.deletionTimestamp;
    this.surroundings.journal.add({
      ...happening,
      namespace,
      pod: name,
      uid,
      node: this.pod.spec.nodeName,
      resourceVersion,
      labels,
      owner: owner && { kind: owner.kind, name: owner.name },
      ready:
        !this.knobs.dead && containers.every((one) => this.runtime.current.get(one.name)?.serving),
      open: closedGates(this.pod).length === 0,
      settled: !leaving && !containers.some((one) => this.runtime.isOutdated(one)),
    });
  }

  private async loop(): Promise<void> {
    this.syncing = true;
    // Lets the caller finish first: it may be the constructor, or halfway through a change.
    await Promise.resolve();
    while (this.wanted && !this.gone.signal.aborted) {
      this.wanted = false;
      clearTimeout(this.retry);
      if (this.knobs.dead || !this.surroundings.node(this.pod.spec.nodeName)) break;
      await (this.pod.metadata.deletionTimestamp ? this.terminate() : this.sync()).catch(
        ignoreAbort,
      );
    }
    this.syncing = false;
  }

  private async sync(): Promise<void> {
    const { signal } = this.deleted;
    for (const { image = '' } of longRunning(this.pod))
      await passHolds(this, 'sync', image, signal);
    signal.throwIfAborted();
    const pod = this.allocation.admit(this.seen(), this.knobs);
    const actions = this.runtime.plan(pod);
    const status = statusOf(pod, this.runtime, this.allocation.refusal, this.knobs);
    if (!this.knobs.mergedStatus || actions.stop.length === 0) this.publish(pod, status);
    for (const run of this.runtime.current.values()) run.probe();
    if (!this.runtime.ip && !this.surroundings.hasVolumes(pod)) return;
    await this.runtime.act(pod, actions, signal, this.gone.signal);
    if (this.runtime.reasons.size > 0)
      this.retry = setTimeout(() => this.wake(), this.knobs.backOff);
  }

  /** The newest pod, which on an inert node keeps the spec that it started with. */
  private seen(): Pod {
    const first = this.knobs.inert && this.shown?.pod;
    if (!first) return this.pod;
    const metadata = { ...this.pod.metadata, generation: first.metadata.generation };
    return { ...this.pod, metadata, spec: first.spec };
  }

  private async terminate(): Promise<void> {
    await this.runtime.stopAll(this.pod, this.gone.signal);
    this.publish(this.pod, statusOf(this.pod, this.runtime, undefined, this.knobs));
    await this.publisher.written;
    await this.surroundings.api.remove(this.pod);
    this.wanted = false;
  }

  private publish(pod: Pod, status: Status, newest: Pod = pod): void {
    if (this.knobs.dead || this.gone.signal.aborted) return;
    const probed = withProbes(status, this.runtime);
    const ready = readiness(pod, probed);
    // With nothing new from a probe there is no write, and so no new stamp.
    if (
      newest !== pod &&
      this.shown &&
      JSON.stringify(probed) === JSON.stringify(this.shown.status)
    )
      return;
    this.shown = { pod, status: probed };
    this.write(pod, probed, this.stamped(ready, newest));
  }

  private publishAsLost(pod: Pod, status: Status): void {
    const lost = readiness(pod, status).map((one) =>
      one.type === 'Ready' ? { ...one, status: 'False' } : one,
    );
    this.write(pod, status, this.stamped(lost, pod));
  }

  private write(pod: Pod, status: Status, ready: Condition[]): void {
    const conditions = [...this.stamped(status.conditions ?? [], pod), ...ready];
    const observedGeneration = this.generationOf(pod);
    this.publisher.publish({ ...status, conditions, observedGeneration }, this.knobs.lateStatus);
  }

  private stamped(conditions: Condition[], pod: Pod): Condition[] {
    return conditions.map((one) => ({ ...one, observedGeneration: this.generationOf(pod) }));
  }

  private generationOf(pod: Pod): number | undefined {
    const reports = this.knobs.observedGeneration && isAtLeast(this.knobs, 34);
    return reports ? pod.metadata.generation : undefined;
  }
}
