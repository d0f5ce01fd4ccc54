import type { Logger } from 'pino';
import type { Runtime } from '../activities/runtime.js';
import { type Target, nameOf } from '../core/api/target.js';
import { DESIRED_REPLICAS } from '../core/kinds/replicaset-metadata.js';
import type { ReplicaSet } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { standingFor } from '../core/objects/template.js';
import { Watch } from '../kube/watch.js';

const NONE: ReplicaSet[] = [];

/** Watches every Deployment's ReplicaSets, since a guarded Deployment's status does not show them. */
export class ReplicaSetWatches {
  private readonly watches: Watch<ReplicaSet>[];
  private readonly byOwner = new Map<string, ReplicaSet[]>();
  private readonly listed = new Set<string | undefined>();
  private listener?: (scope: { target?: Target; namespace?: string }) => void;

  constructor({ kube, policy }: Runtime, log: Logger) {
    this.watches = (policy.namespaces ?? [undefined]).map((namespace) => {
      let failing = false;
      return new Watch<ReplicaSet>(kube, path('replicasets', namespace), {
        trim: summaryOf,
        onChange: (set, before) => this.changed(set, before),
        onState: (error) => {
          if (error && !failing) {
            log.warn({ namespace }, `Cannot watch ReplicaSets: ${error.message}`);
          }
          failing = error !== undefined;
          if (error || this.listed.has(namespace)) return;
          this.listed.add(namespace);
          this.listener?.({ namespace });
        },
      });
    });
  }

  /** Summaries, in an array that stays the same until one changes. Undefined until they are listed. */
  of(target: Target): ReplicaSet[] | undefined {
    const isListed = this.listed.has(undefined) || this.listed.has(target.namespace);
    if (target.kind !== 'Deployment' || !isListed) return undefined;
    return this.byOwner.get(nameOf(target)) ?? NONE;
  }

  subscribe(listener: NonNullable<ReplicaSetWatches['listener']>): void {
    this.listener = listener;
  }

  stop(): void {
    for (const watch of this.watches) watch.stop();
  }

  private changed(set: ReplicaSet | undefined, before: ReplicaSet | undefined): void {
    const [from, to] = [ownerOf(before), ownerOf(set)];
    if (from) this.replace(from, (sets) => sets.filter((each) => each !== before));
    if (to && set) this.replace(to, (sets) => [...sets, set]);
    for (const target of [from, to]) if (target && this.of(target)) this.listener?.({ target });
  }

  private replace(owner: Target, change: (sets: ReplicaSet[]) => ReplicaSet[]): void {
    const sets = change(this.byOwner.get(nameOf(owner)) ?? NONE);
    if (sets.length > 0) this.byOwner.set(nameOf(owner), sets);
    else this.byOwner.delete(nameOf(owner));
  }
}

function ownerOf(set: ReplicaSet | undefined): Target | undefined {
  const { ownerReferences = [], namespace = '' } = set?.metadata ?? {};
  const owner = ownerReferences.find(({ controller, kind }) => controller && kind === 'Deployment');
  return owner && { kind: 'Deployment', namespace, name: owner.name };
}

/** Saves memory, since a cluster keeps up to ten old ReplicaSets for each Deployment. */
function summaryOf({ metadata, spec, status }: ReplicaSet): ReplicaSet {
  const { name, namespace, uid, resourceVersion, generation, ownerReferences } = metadata;
  const { creationTimestamp, deletionTimestamp, annotations = {} } = metadata;
  return {
    metadata: {
      ...{ name, namespace, uid, resourceVersion, generation, ownerReferences },
      ...{ creationTimestamp, deletionTimestamp },
      annotations: { [DESIRED_REPLICAS]: annotations[DESIRED_REPLICAS] ?? '' },
    },
    spec: { replicas: spec.replicas, selector: {}, template: standingFor(spec.template ?? {}, {}) },
    status: { replicas: status?.replicas ?? 0, readyReplicas: status?.readyReplicas },
  };
}
