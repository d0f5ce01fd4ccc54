import { same } from '../../core/api/fingerprint.js';
import type { Target } from '../../core/api/target.js';
import { guardName, guardOf } from '../../core/guard/role.js';
import type { ClusterState } from '../../core/kinds/cluster-state.js';
import { adapterFor } from '../../core/kinds/index.js';
import type {
  DisruptionBudget,
  KubeObject,
  LabelSelector,
  Pod,
  Role,
  Workload,
} from '../../core/objects/objects.js';
import type { Resource } from '../../core/objects/paths.js';
import { selects } from '../../core/objects/selector.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { type PodObservation, observePod } from '../../core/update/pod-observation.js';
import { Changes } from '../changes.js';
import type { Kube } from '../client.js';
import { readWorkload } from '../workloads.js';
import { hasAllPods, hasAllRevisions } from './completeness.js';
import type { Nodes } from './nodes.js';
import type { Select, Selection, SelectionFilter } from './selection.js';
import type { Use } from './shared.js';
import { TrafficWatch } from './traffic.js';

/** One workload's part of the shared informers, and what this worker has learned by watching it. */
export class WorkloadInformer extends Changes {
  /** Rejects if there is no such workload, or if it cannot be watched. */
  readonly ready: Promise<void>;
  workloads!: Selection<Workload>;
  pods!: Selection<Pod>;
  revisions!: Selection<KubeObject>;
  budgets!: Selection<DisruptionBudget>;
  /** By `patchKey`: whether Events showed that its node acted. */
  readonly actedOnPatch = new Map<string, boolean>();
  /** By slot: since when its pod has been unavailable for an update. */
  readonly downSince = new Map<string, number>();
  private guards?: Selection<Role>;
  private traffic?: TrafficWatch;
  private readonly extras = new Map<string, Selection<KubeObject>>();
  private readonly observations = new Map<string, PodObservation>();
  /** The resourceVersions of the latest changes that were seen. */
  private readonly seen: { pods?: string; revisions?: string } = {};
  private readonly stopListeningToNodes: () => void;
  private stopped = false;

  constructor(
    kube: Kube,
    readonly target: Target,
    private readonly nodes: Use<Nodes>,
    private readonly select: Select,
  ) {
    super();
    this.stopListeningToNodes = nodes.value.listen(this.notify);
    this.ready = readWorkload(kube, target).then((workload) => this.start(workload));
  }

  get live(): boolean {
    return this.nodes.value.watch.live && this.selections().every(({ live }) => live);
  }

  get error(): Error | undefined {
    return [...this.selections(), this.nodes.value.watch].find(({ error }) => error)?.error;
  }

  get versions(): DesiredState['versions'] {
    const guard = this.guards?.values()[0];
    return {
      workload: this.workloads.values()[0]?.metadata.resourceVersion,
      ...this.seen,
      ...(guard && { guard: guard.metadata.resourceVersion }),
    };
  }

  cluster(): ClusterState | undefined {
    const [workload] = this.workloads.values();
    if (!workload || workload.metadata.deletionTimestamp) return undefined;
    return {
      now: Date.now(),
      workload,
      guard: guardOf(workload, this.guards?.values()[0]),
      pods: this.pods.values(),
      revisions: this.revisions.values(),
      nodes: this.nodes.value.facts,
      budgets: this.budgets.values(),
      traffic: this.traffic,
      server: this.nodes.value.server.facts,
      observationOf: (pod) => this.observationOf(pod),
      actedOnPatch: this.actedOnPatch,
    };
  }

  observationOf(pod: Pod): PodObservation {
    return this.observations.get(pod.metadata.uid) ?? observePod(undefined, pod, Date.now());
  }

  /** From now on the workload comes with its guard, which only a guarded run needs. */
  followGuard(): Selection<Role> {
    return (this.guards ??= this.select('roles', { name: guardName(this.target) }, this.notify));
  }

  /** Objects that only some rollouts need. They are followed from the first call on. */
  also<T extends KubeObject>(resource: Resource, filter: SelectionFilter = {}): T[] {
    const key = `${resource}/${filter.name}`;
    if (!this.extras.has(key)) this.extras.set(key, this.select(resource, filter, this.notify));
    return this.extras.get(key)?.values() as T[];
  }

  /** Waits until the workload, its guard, pods and revisions are as current as if read now. */
  async refresh(): Promise<void> {
    await Promise.all([
      this.refreshWorkload(),
      this.guards?.refresh({ isComplete: true }),
      // These two need only be connected. Budgets are listed before each disruption.
      ...[this.budgets, this.nodes.value.watch].map((watch) => watch.expect(() => true)),
    ]);
    const [workload] = this.workloads.values();
    if (!workload) return;
    const { pods, revisions } = this;
    await pods.refresh({ isComplete: hasAllPods(workload, pods.values()) });
    await revisions.refresh({ isComplete: hasAllRevisions(revisions.values(), pods.values()) });
  }

  /** The same for the workload alone, and for what `also` follows. */
  async refreshWorkload(): Promise<void> {
    const extras = [...this.extras.values()].map((selection) => selection.refresh());
    await Promise.all([this.workloads.refresh({ isComplete: true }), ...extras]);
  }

  async catchUp(versions: DesiredState['versions']): Promise<void> {
    await Promise.all([
      this.workloads.catchUp(versions.workload),
      this.pods.catchUp(versions.pods),
      this.revisions.catchUp(versions.revisions),
      versions.guard && this.followGuard().catchUp(versions.guard),
    ]);
  }

  stop(): void {
    this.stopped = true;
    for (const selection of this.selections()) selection.close();
    this.stopListeningToNodes();
    this.nodes.end({ linger: false });
  }

  private async start(workload: Workload): Promise<void> {
    if (this.stopped) return;
    const { kind, name } = this.target;
    this.workloads = this.select<Workload>(adapterFor(kind).resource, { name }, (changed) => {
      // A workload that was deleted and created again can have another selector.
      const selector = changed?.spec.selector;
      if (selector && !same(selector, this.pods.filter.selector)) this.followPods(selector);
      this.notify();
    });
    this.budgets = this.select<DisruptionBudget>('poddisruptionbudgets', {}, (budget, before) => {
      if (!(budget ?? before) || this.isUnder(budget) || this.isUnder(before)) this.notify();
    });
    this.followPods(workload.spec.selector);
    this.traffic = new TrafficWatch(this.select, (uid) => this.pods.items.get(uid), this.notify);
    await Promise.all([...this.selections(), this.nodes.value].map(({ ready }) => ready));
    await this.workloads.catchUp(workload.metadata.resourceVersion);
  }

  private followPods(selector: LabelSelector): void {
    const earlier = [this.pods, this.revisions];
    this.pods = this.select<Pod>('pods', { selector }, (pod, before) => {
      if (pod) this.observe(pod);
      else if (before) {
        this.observations.delete(before.metadata.uid);
        this.traffic?.forget(before);
      }
      this.saw('pods', pod);
    });
    this.revisions = this.select(
      adapterFor(this.target.kind).revisionResource,
      { selector },
      (revision) => this.saw('revisions', revision),
    );
    for (const selection of earlier) selection?.close();
    this.observations.clear();
    for (const pod of this.pods.values()) this.observe(pod);
  }

  private observe(pod: Pod): void {
    const { uid } = pod.metadata;
    this.observations.set(uid, observePod(this.observations.get(uid), pod, Date.now()));
  }

  private saw(what: 'pods' | 'revisions', object: KubeObject | undefined): void {
    // A list returns objects by name, so its last one need not be the latest.
    if (object && this[what].live) this.seen[what] = object.metadata.resourceVersion;
    this.notify();
  }

  private isUnder(budget: DisruptionBudget | undefined): boolean {
    return this.pods
      .values()
      .some(({ metadata }) => selects(budget?.spec.selector, metadata.labels));
  }

  private selections(): Pick<Selection<KubeObject>, 'live' | 'error' | 'ready' | 'close'>[] {
    const { workloads, pods, revisions, budgets, guards, extras } = this;
    const { services, slices } = this.traffic ?? {};
    return [
      workloads,
      pods,
      revisions,
      budgets,
      guards,
      services,
      slices,
      ...extras.values(),
    ].filter((selection) => selection !== undefined);
  }
}
