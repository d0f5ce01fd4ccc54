import { KEYS } from '../../core/api/keys.js';
import { KINDS, type Target, nameOf } from '../../core/api/target.js';
import { adapterFor } from '../../core/kinds/index.js';
import type { KubeObject, Workload } from '../../core/objects/objects.js';
import type { Resource } from '../../core/objects/paths.js';
import { selectorQuery } from '../../core/objects/selector.js';
import type { Kube, Query } from '../client.js';
import { type Filter, Informer, type InformerOptions, type Listener } from './informer.js';
import { Nodes } from './nodes.js';
import { type OnChange, Selection, type SelectionFilter } from './selection.js';
import { Shared } from './shared.js';
import {
  summaryOfReplicaSet,
  summaryOfWorkload,
  trimPod,
  trimService,
  trimSlice,
  trimUnlessGuard,
} from './trim.js';
import { WorkloadInformer } from './workload-informer.js';

export interface InformersOptions {
  /** Absent: every namespace. */
  namespaces?: string[];
  /** With `--local`: the one workload that the worker serves. */
  only?: Target;
  /** For a user's command, which only reads. */
  mayLackNodes?: boolean;
  log?: InformerOptions<KubeObject>['log'];
}

type OptionsByResource = Partial<Record<Resource, object>>;

const OPTIONAL = { optional: true };
const OF_GUARDS = { optional: true, query: { labelSelector: KEYS.guard } };

/** What is kept of the objects of every served namespace. Most belong to no managed workload. */
const SERVED: OptionsByResource = {
  ...Object.fromEntries(
    KINDS.map((kind) => [
      adapterFor(kind).resource,
      { trim: (workload: Workload) => summaryOfWorkload(kind, workload) },
    ]),
  ),
  replicasets: { trim: summaryOfReplicaSet },
  roles: { optional: true, trim: trimUnlessGuard },
  rolebindings: { optional: true, trim: trimUnlessGuard },
  validatingadmissionpolicies: OF_GUARDS,
  validatingadmissionpolicybindings: OF_GUARDS,
  rolloutpolicies: OPTIONAL,
  rollouts: OPTIONAL,
  persistentpodstates: OPTIONAL,
};

/** What is kept of the objects of a namespace while something there needs them. */
const SELECTED: OptionsByResource = {
  pods: { trim: trimPod },
  services: { optional: true, trim: trimService },
  endpointslices: { optional: true, trim: trimSlice },
  roles: { optional: true, trim: trimUnlessGuard },
  rolloutpolicies: OPTIONAL,
};

const CLUSTER_SCOPED: Resource[] = [
  'validatingadmissionpolicies',
  'validatingadmissionpolicybindings',
];

/** A worker's informers. Their number does not depend on the number of workloads. */
export class Informers {
  private readonly ofServed = new Map<string, Informer<KubeObject>>();
  private readonly ofNamespaces = new Shared<Informer<KubeObject>>();
  private readonly ofNodes = new Shared<Nodes>();
  private readonly ofWorkloads = new Shared<WorkloadInformer>();

  constructor(
    private readonly kube: Kube,
    private readonly options: InformersOptions = {},
  ) {}

  /**
   * The informer that covers a served namespace, for as long as the worker runs. It keeps only
   * summaries of workloads and ReplicaSets.
   */
  served<T extends KubeObject>(resource: Resource, namespace?: string): Informer<T> {
    const { namespaces, only, log } = this.options;
    const scope = namespaces && !CLUSTER_SCOPED.includes(resource) ? namespace : undefined;
    const key = `${resource}/${scope ?? ''}`;
    if (!this.ofServed.has(key)) {
      const isOnly = only && resource === adapterFor(only.kind).resource;
      const options = { ...SERVED[resource], ...(isOnly && { query: queryOf(only) }), log };
      this.ofServed.set(key, new Informer(this.kube, resource, scope, options));
    }
    return this.ofServed.get(key) as unknown as Informer<T>;
  }

  /** Listens in every served namespace. The listener first hears of the objects that are known. */
  subscribe<T extends KubeObject>(
    resource: Resource,
    listener: Pick<Listener<T>, 'onChange'> & { onState?(namespace: string | undefined): void },
  ): () => void {
    const namespaces = CLUSTER_SCOPED.includes(resource) ? undefined : this.options.namespaces;
    const stops = (namespaces ?? [undefined]).map((namespace) => {
      const informer = this.served<T>(resource, namespace);
      for (const object of informer.list()) listener.onChange(object, undefined);
      return informer.listen({
        onChange: (object, before) => listener.onChange(object, before),
        onState: () => listener.onState?.(namespace),
      });
    });
    return () => stops.forEach((stop) => stop());
  }

  /** Follows some objects of one namespace, until the selection is closed. */
  select<T extends KubeObject>(
    resource: Resource,
    namespace: string,
    filter: SelectionFilter,
    onChange: OnChange<T>,
  ): Selection<T> {
    // A user's rights may be for one name only, and a laptop has no use for the whole namespace.
    const query = this.options.only ? queryOf(filter) : {};
    const options = { ...SELECTED[resource], query, log: this.options.log };
    const use = this.ofNamespaces.use(
      JSON.stringify([resource, namespace, query]),
      () => new Informer(this.kube, resource, namespace, options),
    );
    return new Selection<T>(use as never, filter, onChange);
  }

  async withSelection<T extends KubeObject, Result>(
    resource: Resource,
    namespace: string,
    filter: SelectionFilter,
    work: (selection: Selection<T>) => Promise<Result>,
  ): Promise<Result> {
    const selection = this.select<T>(resource, namespace, filter, () => undefined);
    try {
      await selection.ready;
      return await work(selection);
    } finally {
      selection.close();
    }
  }

  /** Follows one workload until `close`. `informer` rejects if there is no such workload. */
  open(
    target: Target,
    onChange: () => void = () => undefined,
  ): { informer: Promise<WorkloadInformer>; close(): void } {
    const use = this.ofWorkloads.use(nameOf(target), () => {
      const nodes = this.ofNodes.use('', () => new Nodes(this.kube, this.options.mayLackNodes));
      return new WorkloadInformer(this.kube, target, nodes, (resource, filter, changed) =>
        this.select(resource, target.namespace, filter, changed),
      );
    });
    const stopListening = use.value.listen(onChange);
    const close = (linger = true): void => {
      stopListening();
      use.end({ linger });
    };
    const informer = use.value.ready.then(() => use.value);
    informer.catch(() => close(false));
    return { informer, close: () => close() };
  }

  async use<T>(target: Target, work: (informer: WorkloadInformer) => Promise<T>): Promise<T> {
    const opened = this.open(target);
    try {
      return await work(await opened.informer);
    } finally {
      opened.close();
    }
  }

  stop(): void {
    for (const shared of [this.ofWorkloads, this.ofNodes, this.ofNamespaces]) shared.stop();
    for (const informer of this.ofServed.values()) informer.stop();
  }
}

function queryOf({ name, selector }: Filter): Query {
  return {
    fieldSelector: name && `metadata.name=${name}`,
    labelSelector: selector && selectorQuery(selector),
  };
}
