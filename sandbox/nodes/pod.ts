import type { Pod } from '../../core/objects/objects.js';
import { Allocation } from './allocation.js';
import type { SimulatedCluster } from './cluster.js';
import { ConfigFiles } from './config-files.js';
import type { Faults } from './faults.js';
import type { PodEvent } from './journal.js';
import { type Knobs, isAtLeast, knobsOf } from './knobs.js';
import { type PodContext, ignoreAbort, waitAtHolds } from './pod-context.js';
import type { ProgramHost } from './programs/host.js';
import { Publisher } from './publisher.js';
import { Runtime } from './runtime.js';
import { closedGates, isKeptUnready, longRunning } from './spec.js';
import { type Condition, type Status, readiness, statusOf, withProbes } from './status.js';
import { writesBetween } from './writes.js';

/** The kubelet's loop for one pod: take the newest spec, publish status, then act. */
export class SimulatedPod implements PodContext {
  knobs: Knobs;
  readonly faults: Faults;
  readonly programs: ProgramHost;
  readonly runtime: Runtime;
  readonly allocation: Allocation;
  readonly files: ConfigFiles;
  private readonly publisher: Publisher;
  private published?: { pod: Pod; status: Status };
  private syncRequested = false;
  private syncing = false;
  private retry?: NodeJS.Timeout;
  private statusSync?: NodeJS.Timeout;
  private readonly deleted = new AbortController();
  private readonly gone = new AbortController();

  constructor(
    public pod: Pod,
    private readonly cluster: SimulatedCluster,
  ) {
    this.knobs = cluster.knobs;
    this.faults = cluster.faults(pod.metadata.namespace ?? '');
    this.programs = cluster.programs;
    this.runtime = new Runtime(this, cluster.api);
    this.allocation = new Allocation(cluster);
    this.files = new ConfigFiles(cluster);
    this.files.refresh(pod, 0);
    this.publisher = new Publisher(cluster.api, pod);
    this.record({ type: 'added' });
    this.reloadKnobs();
  }

  update(pod: Pod): void {
    const writes = writesBetween(this.pod, pod);
    this.pod = pod;
    for (const write of writes) this.record(write);
    if (pod.metadata.deletionTimestamp) this.deleted.abort();
    if (writes.some(({ type }) => type !== 'drain')) this.reloadKnobs();
    if (writes.some(({ type }) => type === 'patched')) this.files.refresh(pod, this.knobs.refresh);
    this.restoreReadiness();
  }

  /** Reads the knobs from the node's and the pod's annotations, and requests a sync. */
  reloadKnobs(): void {
    const node = this.cluster.node(this.pod.spec.nodeName);
    const wasDead = this.knobs.dead;
    this.knobs = knobsOf(node ? knobsOf(this.cluster.knobs, node) : this.cluster.knobs, this.pod);
    if (this.knobs.dead !== wasDead && this.published) {
      this.record({ type: this.knobs.dead ? 'unready' : 'ready' });
      // The node lifecycle controller does this, and leaves the containers' statuses alone.
      if (this.knobs.dead) this.publishAsLost(this.published.pod, this.published.status);
    }
    this.requestSync();
  }

  remove(): void {
    this.deleted.abort();
    this.gone.abort();
    clearTimeout(this.retry);
    clearTimeout(this.statusSync);
    this.record({ type: 'gone' });
    for (const run of this.runtime.current.values()) run.program?.kill();
    this.programs.forget(this.pod);
    this.cluster.resourcesFreed(this.pod);
  }

  requestSync(): void {
    this.syncRequested = true;
    if (!this.syncing) void this.loop();
  }

  onProbeChange(): void {
    // A probe's result sets the conditions' observedGeneration to the newest, ahead of any sync.
    if (this.published) {
      this.publish(
        this.published.pod,
        this.published.status,
        this.knobs.inert ? this.published.pod : this.pod,
      );
    }
  }

  record(event: PodEvent): void {
    if (this.gone.signal.aborted && event.type !== 'gone') return;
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
    this.cluster.journal.add({
      ...event,
      namespace,
      pod: name,
      uid,
      node: this.pod.spec.nodeName,
      resourceVersion,
      labels,
      owner: owner && { kind: owner.kind, name: owner.name },
      ready:
        !this.knobs.dead && containers.every((one) => this.runtime.current.get(one.name)?.serving),
      open: closedGates(this.pod).length === 0 && !isKeptUnready(this.pod),
      settled: !leaving && !containers.some((one) => this.runtime.isOutdated(one)),
    });
  }

  /** At its next tick a kubelet undoes another's write of Ready, and repeats a write that was denied. */
  private restoreReadiness(): void {
    if (this.statusSync || !this.publisher.differsFrom(this.pod)) return;
    const period = this.knobs.statusSync;
    this.statusSync = setTimeout(
      () => {
        this.statusSync = undefined;
        if (!this.knobs.dead && this.publisher.differsFrom(this.pod)) this.publisher.publishAgain();
        this.restoreReadiness();
      },
      period - (Date.now() % period),
    );
  }

  private async loop(): Promise<void> {
    this.syncing = true;
    // Lets the caller finish first: it may be the constructor, or halfway through a change.
    await Promise.resolve();
    while (this.syncRequested && !this.gone.signal.aborted) {
      this.syncRequested = false;
      clearTimeout(this.retry);
      if (this.knobs.dead || !this.cluster.node(this.pod.spec.nodeName)) break;
      await (this.pod.metadata.deletionTimestamp ? this.terminate() : this.sync()).catch(
        ignoreAbort,
      );
    }
    this.syncing = false;
  }

  private async sync(): Promise<void> {
    const { signal } = this.deleted;
    for (const { image = '' } of longRunning(this.pod)) {
      await waitAtHolds(this, 'sync', image, signal);
    }
    signal.throwIfAborted();
    const pod = this.allocation.admit(this.podAsSeen(), this.knobs);
    const actions = this.runtime.plan(pod);
    const status = statusOf(pod, this.runtime, this.allocation.pending, this.knobs);
    if (!this.knobs.mergedStatus || actions.stop.length === 0) this.publish(pod, status);
    for (const run of this.runtime.current.values()) run.probe();
    if (!this.runtime.ip && !this.cluster.hasVolumes(pod)) return;
    await this.runtime.act(pod, actions, signal, this.gone.signal);
    if (this.runtime.reasons.size > 0) {
      this.retry = setTimeout(() => this.requestSync(), this.knobs.backOff);
    }
  }

  /** The newest pod, which on an inert node keeps the spec that it started with. */
  private podAsSeen(): Pod {
    const first = this.knobs.inert && this.published?.pod;
    if (!first) return this.pod;
    const metadata = { ...this.pod.metadata, generation: first.metadata.generation };
    return { ...this.pod, metadata, spec: first.spec };
  }

  private async terminate(): Promise<void> {
    await this.runtime.stopAll(this.pod, this.gone.signal);
    this.publish(this.pod, statusOf(this.pod, this.runtime, undefined, this.knobs));
    await this.publisher.written;
    await this.cluster.api.remove(this.pod);
    this.syncRequested = false;
  }

  private publish(pod: Pod, status: Status, newest: Pod = pod): void {
    if (this.knobs.dead || this.gone.signal.aborted) return;
    const probed = withProbes(status, this.runtime);
    const ready = readiness(pod, probed);
    // If a probe changed nothing there is no write, so observedGeneration stays as it was.
    if (
      newest !== pod &&
      this.published &&
      JSON.stringify(probed) === JSON.stringify(this.published.status)
    ) {
      return;
    }
    this.published = { pod, status: probed };
    this.write(pod, probed, this.withGeneration(ready, newest));
  }

  private publishAsLost(pod: Pod, status: Status): void {
    const lost = readiness(pod, status).map((one) =>
      one.type === 'Ready' ? { ...one, status: 'False' } : one,
    );
    this.write(pod, status, this.withGeneration(lost, pod));
  }

  private write(pod: Pod, status: Status, ready: Condition[]): void {
    const conditions = [...this.withGeneration(status.conditions ?? [], pod), ...ready];
    const observedGeneration = this.generationOf(pod);
    this.publisher.publish({ ...status, conditions, observedGeneration }, this.knobs.lateStatus);
    this.restoreReadiness();
  }

  private withGeneration(conditions: Condition[], pod: Pod): Condition[] {
    return conditions.map((one) => ({ ...one, observedGeneration: this.generationOf(pod) }));
  }

  private generationOf(pod: Pod): number | undefined {
    const reports = this.knobs.observedGeneration && isAtLeast(this.knobs, 34);
    return reports ? pod.metadata.generation : undefined;
  }
}
