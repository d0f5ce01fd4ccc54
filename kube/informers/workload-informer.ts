import type { Target } from '../../core/api/target.js';
import { guardName, guardOf } from '../../core/guard/role.js';
import { adapterFor } from '../../core/kinds/index.js';
import type {
  DisruptionBudget,
  KubeObject,
  Pod,
  Role,
  Workload,
} from '../../core/objects/objects.js';
import { type Resource, path } from '../../core/objects/paths.js';
import { selectorQuery } from '../../core/objects/selector.js';
import type { ClusterState } from '../../core/planner/cluster-state.js';
import type { DesiredState } from '../../core/progress/desired-state.js';
import { type PodObservation, observePod } from '../../core/update/pod-observation.js';
import type { Kube } from '../client.js';
import { Unreachable } from '../errors.js';
import { Watch, type WatchOptions } from '../watch.js';
import type { Nodes } from './nodes.js';
import type { Server } from './server.js';
import { trimPod } from './trim.js';

/** If a write has not shown in the watch after this time, the watch is lagging. */
const LAG_MS = 3000;

/** The watches on one workload, shared by every activity that works on it. */
export class WorkloadInformer {
  readonly workloads: Watch<Workload>;
  readonly pods: Watch<Pod>;
  readonly revisions: Watch<KubeObject>;
  readonly budgets: Watch<DisruptionBudget>;
  /** By `patchKey`: whether Events showed that its node acted. */
  readonly actedOnPatch = new Map<string, boolean>();
  /** By slot: since when its pod has been unavailable for an update. */
  readonly downSince = new Map<string, number>();
  private readonly watches: Watch<KubeObject>[] = [];
  private readonly extras = new Map<string, Watch<KubeObject>>();
  private readonly observations = new Map<string, PodObservation>();
  private readonly waiters = new Set<() => void>();
  private podsVersion?: string;
  private guards?: Watch<Role>;

  constructor(
    private readonly kube: Kube,
    readonly target: Target,
    readonly labelSelector: string,
    private readonly nodes: Nodes,
    readonly server: Server,
  ) {
    const { resource, revisionResource } = adapterFor(target.kind);
    this.workloads = this.watch(resource, {
      query: { fieldSelector: `metadata.name=${target.name}` },
    });
    this.revisions = this.watch(revisionResource, { query: { labelSelector } });
    this.budgets = this.watch('poddisruptionbudgets');
    this.pods = this.watch<Pod>('pods', {
      query: { labelSelector },
      trim: trimPod,
      onChange: (pod, before) => {
        const uid = (pod ?? before)?.metadata.uid ?? '';
        if (pod) {
          this.observations.set(uid, observePod(this.observations.get(uid), pod, Date.now()));
        } else this.observations.delete(uid);
        if (pod && this.pods.live) this.podsVersion = pod.metadata.resourceVersion;
      },
    });
  }

  get ready(): Promise<unknown> {
    return Promise.all(this.all().map(({ ready }) => ready));
  }

  get live(): boolean {
    return this.all().every(({ live }) => live);
  }

  get error(): Error | undefined {
    return this.all().find(({ error }) => error)?.error;
  }

  /** The workload was created anew with another selector, so the pod watch is the wrong one. */
  get outdated(): boolean {
    const [workload] = this.workloads.values();
    return workload !== undefined && selectorQuery(workload.spec.selector) !== this.labelSelector;
  }

  get versions(): DesiredState['versions'] {
    const guard = this.guards?.values()[0];
    return {
      workload: this.workloads.values()[0]?.metadata.resourceVersion,
      pods: this.podsVersion,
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
      nodes: this.nodes.facts,
      budgets: this.budgets.values(),
      server: this.server.facts,
      observationOf: (pod) => this.observationOf(pod),
      actedOnPatch: this.actedOnPatch,
    };
  }

  observationOf(pod: Pod): PodObservation {
    return this.observations.get(pod.metadata.uid) ?? observePod(undefined, pod, Date.now());
  }

  /** From now on the workload comes with its guard, which only a guarded run needs. */
  followGuard(): Watch<Role> {
    const query = { fieldSelector: `metadata.name=${guardName(this.target)}` };
    return (this.guards ??= this.watch<Role>('roles', { query }));
  }

  /** A watch that only some rollouts need, started when first asked for. */
  also<T extends KubeObject>(
    resource: Resource,
    name?: string,
    options?: WatchOptions<KubeObject>,
  ): T[] {
    const query = { fieldSelector: name && `metadata.name=${name}` };
    const key = `${resource}/${name}`;
    if (!this.extras.has(key)) this.extras.set(key, this.watch(resource, { query, ...options }));
    return this.extras.get(key)?.values() as T[];
  }

  /** Lists everything again, for a decision that cannot be undone. */
  async refresh(): Promise<void> {
    await Promise.all([this.relist(this.watches), this.server.read()]);
  }

  async refreshExtras(): Promise<void> {
    await this.relist([...this.extras.values()]);
  }

  async catchUp(versions: DesiredState['versions'] & { budgets?: string }): Promise<void> {
    const { workloads: workload, pods, revisions, budgets } = this;
    const guard = versions.guard === undefined ? undefined : this.followGuard();
    await Promise.all(
      Object.entries({ workload, pods, revisions, budgets, guard }).map(([name, watch]) => {
        const version = versions[name as keyof typeof versions];
        return version && watch ? this.expect(watch, () => watch.hasSeen(version)) : undefined;
      }),
    );
  }

  /**
   * Waits until the watch shows a change that is known to have happened. If it lags, it lists
   * again.
   */
  async expect(
    watch: Pick<Watch<KubeObject>, 'relist' | 'live' | 'error'>,
    shown: () => boolean,
  ): Promise<void> {
    if (!(await this.until(() => watch.live && shown(), LAG_MS))) await this.relist([watch]);
  }

  /** Resolves at the next change of anything watched, or after `ms`. */
  changed(ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        signal?.removeEventListener('abort', wake);
        this.waiters.delete(wake);
        resolve();
      };
      const timer = setTimeout(wake, Math.min(ms, 2 ** 31 - 1));
      signal?.addEventListener('abort', wake);
      this.waiters.add(wake);
      if (signal?.aborted) wake();
    });
  }

  /** False if the condition does not hold after `ms`. */
  async until(condition: () => boolean, ms: number): Promise<boolean> {
    const end = Date.now() + ms;
    while (!condition() && Date.now() < end) await this.changed(end - Date.now());
    return condition();
  }

  wake(): void {
    for (const waiter of this.waiters) waiter();
  }

  stop(): void {
    for (const watch of this.watches) watch.stop();
  }

  private all(): Watch<KubeObject>[] {
    return [...this.watches, this.nodes.watch as Watch<KubeObject>];
  }

  private async relist(
    watches: Pick<Watch<KubeObject>, 'relist' | 'live' | 'error'>[],
  ): Promise<void> {
    // An earlier error says nothing about this list: the server may be back.
    const earlier = watches.map(({ error }) => error);
    const failed = (): Error | undefined =>
      watches.find(({ error }, index) => error && error !== earlier[index])?.error;
    for (const watch of watches) watch.relist();
    const over = await this.until(() => watches.every(({ live }) => live) || !!failed(), 60_000);
    const error = failed();
    if (error) throw error;
    if (!over) throw new Unreachable('Kubernetes did not answer a list in time.');
  }

  private watch<T extends KubeObject>(resource: Resource, options: WatchOptions<T> = {}): Watch<T> {
    const watch = new Watch<T>(this.kube, path(resource, this.target.namespace), {
      ...options,
      onState: () => this.wake(),
      onChange: (object, before) => {
        options.onChange?.(object, before);
        this.wake();
      },
    });
    this.watches.push(watch as unknown as Watch<KubeObject>);
    return watch;
  }
}
