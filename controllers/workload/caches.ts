import type { PersistentPodState } from '../../activities/pins/state.js';
import { KINDS, type Kind, type Target } from '../../core/api/target.js';
import { markedBy } from '../../core/disruption/role.js';
import { rolloutName, workloadOfRollout } from '../../core/guard/objects.js';
import { guardName, guardOf, guardedBy } from '../../core/guard/role.js';
import { PINNED_KIND, adapterFor } from '../../core/kinds/index.js';
import { policyProblemOf } from '../../core/managed/admission.js';
import type { Cached } from '../../core/managed/observed.js';
import type { KubeObject, Pod, ReplicaSet } from '../../core/objects/objects.js';
import { type Resource, path } from '../../core/objects/paths.js';
import type { RolloutObject } from '../../core/objects/rollout-object.js';
import { selects } from '../../core/objects/selector.js';
import { readManaged } from '../../core/options/managed.js';
import type { Informer } from '../../kube/informers/informer.js';
import type { WorkloadSummary } from '../../kube/informers/trim.js';
import type { ClusterContext } from '../context.js';
import { ADMISSION, GuardCaches } from './guard-caches.js';
import { LabelledPods } from './labelled-pods.js';
import type { Settings } from './settings.js';

/** `lost` is set if the change was the deletion of a ReplicaSet that had pods, or of the Rollout object. */
export type Listener = (target: Target, lost?: 'ReplicaSet' | 'Rollout') => void;

/** Reads what the shared informers have of each workload, and tells which ones a change concerns. */
export class Caches {
  readonly guards?: GuardCaches;
  private readonly labelledPods?: LabelledPods;
  private readonly kinds: readonly Kind[];
  private readonly keepsGuards: boolean;
  /** A worker of `--local` serves one command, and has only its user's rights. */
  private readonly isLocal: boolean;
  private readonly subscriptions: (() => void)[] = [];

  constructor(
    private readonly context: ClusterContext,
    private readonly settings: Settings,
    private readonly listener: Listener,
  ) {
    const { only } = context.runtime.policy;
    this.isLocal = only !== undefined;
    this.kinds = only ? [only.kind] : KINDS;
    this.keepsGuards = settings.startsRuns && settings.readsGuards;
    if (settings.readsGuards) {
      this.guards = new GuardCaches(context, settings.probeNamespace, () => this.tellOfAll());
    }
    if (settings.startsRuns) {
      this.labelledPods = new LabelledPods(context, (pod) => this.tellOfSelectors(pod));
    }
    this.subscribe();
  }

  /** False if the cluster lacks their CRD, or the worker may not watch them. */
  get mayHaveRolloutObjects(): boolean {
    const [namespace] = this.context.runtime.policy.namespaces ?? [];
    return !this.informer('rollouts', namespace).absent;
  }

  /** Undefined if there is no such workload, or it has not been listed yet. */
  read(target: Target): Cached | undefined {
    const { namespace } = target;
    const { runtime, taskQueue } = this.context;
    const { guardName: installation, policyQueues } = runtime.policy;
    const workload = this.workloads(target.kind, namespace).get(namespace, target.name);
    if (!workload) return undefined;
    const isListed = this.isListed(namespace);
    const guards = isListed ? this.guards : undefined;
    const { role, binding, members, object } = this.ownedBy(target);
    const policies = guards?.policiesIn(namespace) ?? { all: [], count: false };
    const forbidden = guards?.forbidden(namespace) ?? [];
    const startsRuns = isListed && this.settings.startsRuns;
    const keepsObjects = isListed && this.rollouts(namespace) !== undefined;
    const cached: Cached = {
      ...{ target, workload, role, binding, members, object, policyQueues, forbidden },
      worker: { installation, taskQueue, startsRuns, keepsObjects },
      origin: workload.origin,
      pins: this.pinsOf(target),
      guard: guardOf(workload, role),
      policies: policies.count ? policies.all : [],
      policyProblem: policyProblemOf(workload, policies, installation),
      replicaSets: this.replicaSets(namespace)?.ownedBy(target) ?? [],
      labelledSince: this.labelledPods?.of(workload) ?? new Map<string, number>(),
    };
    if (!guards || !this.keepsGuards) return cached;
    if (forbidden.length === 0 && readManaged(cached)?.holder === 'guard') guards.prove();
    return { ...cached, admission: guards.admission };
  }

  /** By name alone, since whoever may steer one workload could edit its Rollout object's owner. */
  ownedBy(target: Target): Pick<Cached, 'role' | 'binding' | 'members' | 'object'> {
    const { namespace } = target;
    const object = this.rollouts(namespace)?.get(namespace, rolloutName(target));
    return { ...this.guards?.objectsOf(target), object };
  }

  /** Waits until the workload, its guard and its policies are as current as if they were read now. */
  async refresh(target: Target): Promise<void> {
    const { kind, namespace, name } = target;
    const refreshGuard = async (): Promise<void> => {
      // A Role has rules only after it has a binding. In this order, a new guard never looks lifted.
      await this.refreshOne('roles', namespace, guardName(target));
      await this.refreshOne('rolebindings', namespace, guardName(target));
      const policies = this.informer('rolloutpolicies', namespace);
      if (!policies.absent) await policies.refresh(namespace);
    };
    await Promise.all([
      this.refreshOne(adapterFor(kind).resource, namespace, name),
      this.guards && refreshGuard(),
    ]);
  }

  stop(): void {
    for (const unsubscribe of this.subscriptions) unsubscribe();
    this.labelledPods?.stop();
    this.guards?.probe.stop();
  }

  private pinsOf({ kind, namespace, name }: Target): Cached['pins'] {
    if (kind !== PINNED_KIND || this.isLocal) return undefined;
    const states = this.informer<PersistentPodState>('persistentpodstates', namespace);
    const state = states.get(namespace, name);
    return state?.spec?.policy && state;
  }

  private async refreshOne(resource: Resource, namespace: string, name: string): Promise<void> {
    const informer = this.informer(resource, namespace);
    if (informer.absent) return;
    const asList = (object?: KubeObject): KubeObject[] => (object ? [object] : []);
    const reading = this.context.runtime.kube.find<KubeObject>(path(resource, namespace, name));
    await informer.catchUpWith(
      asList(informer.get(namespace, name)),
      { name },
      reading.then(asList),
    );
  }

  private subscribe(): void {
    for (const kind of this.kinds) {
      this.on(adapterFor(kind).resource, ({ metadata: { name, namespace = '' } }) =>
        this.tell({ kind, name, namespace }),
      );
    }
    if (!this.isLocal) {
      this.on('persistentpodstates', ({ metadata: { name, namespace = '' } }) =>
        this.tell({ kind: PINNED_KIND, name, namespace }),
      );
      this.on('rollouts', (object, isGone) =>
        this.tell(workloadOfRollout(object), isGone ? 'Rollout' : undefined),
      );
    }
    if (!this.guards) return;
    for (const resource of ['roles', 'rolebindings'] as const) {
      this.on(resource, (object) => this.tell(guardedBy(object) ?? markedBy(object)));
    }
    this.on('rolloutpolicies', ({ metadata }) => this.tellOfAll(metadata.namespace));
    for (const resource of ADMISSION) {
      this.on(resource, () => {
        this.guards?.admissionChanged();
        this.tellOfAll();
      });
    }
    if (!this.keepsGuards) return;
    this.on<ReplicaSet>('replicasets', (set, isGone) =>
      this.tell(deploymentOf(set), isGone && set.spec.replicas ? 'ReplicaSet' : undefined),
    );
  }

  private on<T extends KubeObject>(
    resource: Resource,
    changed: (object: T, isGone: boolean) => void,
  ): void {
    const states = new Map<string | undefined, string>();
    const unsubscribe = this.context.runtime.informers.subscribe<T>(resource, {
      onChange: (object, before) => {
        // An object that changes hands, as a ReplicaSet that is orphaned does, concerns two workloads.
        if (before) changed(before, object === undefined);
        if (object) changed(object, false);
      },
      onState: (namespace) => {
        const { listed, absent } = this.informer(resource, namespace);
        const state = `${listed} ${absent?.code}`;
        if (states.get(namespace) !== state) this.tellOfAll(namespace);
        states.set(namespace, state);
      },
    });
    this.subscriptions.push(unsubscribe);
  }

  private tell(target: Target | undefined, lost?: Parameters<Listener>[1]): void {
    if (target) this.listener(target, lost);
  }

  private tellOfAll(namespace?: string): void {
    for (const target of this.targets(namespace)) this.tell(target);
  }

  private tellOfSelectors({ metadata: { namespace, labels } }: Pod): void {
    for (const target of this.targets(namespace)) {
      const workload = this.workloads(target.kind, namespace).get(namespace, target.name);
      if (selects(workload?.spec.selector, labels)) this.tell(target);
    }
  }

  private targets(only?: string): Target[] {
    const namespaces = only ? [only] : (this.context.runtime.policy.namespaces ?? [undefined]);
    return namespaces.flatMap((each) =>
      this.kinds.flatMap((kind) =>
        this.workloads(kind, each)
          .list(each)
          .map(({ metadata: { name, namespace = '' } }) => ({ kind, name, namespace })),
      ),
    );
  }

  /** Before an informer's first list, a Role, policy or ReplicaSet only seems to be missing. */
  private isListed(namespace: string): boolean {
    const others = [this.rollouts(namespace), this.replicaSets(namespace)];
    return (
      (this.guards?.areListed(namespace) ?? true) && others.every((each) => each?.listed ?? true)
    );
  }

  private workloads(kind: Kind, namespace: string | undefined): Informer<WorkloadSummary> {
    return this.informer(adapterFor(kind).resource, namespace);
  }

  private rollouts(namespace: string): Informer<RolloutObject> | undefined {
    if (this.isLocal) return undefined;
    const informer = this.informer<RolloutObject>('rollouts', namespace);
    return informer.absent ? undefined : informer;
  }

  private replicaSets(namespace: string): Informer<ReplicaSet> | undefined {
    return this.keepsGuards ? this.informer('replicasets', namespace) : undefined;
  }

  private informer<T extends KubeObject>(resource: Resource, namespace?: string): Informer<T> {
    return this.context.runtime.informers.served<T>(resource, namespace);
  }
}

function deploymentOf({ metadata }: ReplicaSet): Target | undefined {
  const { ownerReferences = [], namespace = '' } = metadata;
  const owner = ownerReferences.find(({ controller, kind }) => controller && kind === 'Deployment');
  return owner && { kind: 'Deployment', namespace, name: owner.name };
}
