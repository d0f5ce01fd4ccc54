import type { Logger } from 'pino';
import type { Runtime } from '../activities/runtime.js';
import { KINDS, type Kind, type Target, nameOf } from '../core/api/target.js';
import { guardOf } from '../core/guard/role.js';
import { withTrueCounts } from '../core/holders/index.js';
import { adapterFor, fieldsOf, pathOf, strategyOf } from '../core/kinds/index.js';
import type { ObservedWorkload, ReplicaSet, Workload } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { hasGate } from '../core/objects/pod.js';
import { standingFor } from '../core/objects/template.js';
import { holdTextOf } from '../core/stored/hold.js';
import { KEYS } from '../core/stored/keys.js';
import { readAttachments } from '../kube/attachments.js';
import { Watch } from '../kube/watch.js';
import type { GuardWatches, Scope } from './guard-watches.js';
import type { ReplicaSetWatches } from './replicaset-watches.js';

/** A workload's own fields, beside its guard and policies. */
export type Summary = Workload & ObservedWorkload;

export function summarise(observed: ObservedWorkload): Summary {
  return { ...observed.workload, ...observed };
}

/** `workload` is only a summary, whose template has little but its key. It is undefined once it is gone. */
export type Listener = (target: Target, workload: Summary | undefined) => void;

/**
 * Whether its pods may have the readiness gate. The hold counts too: during a rollout that removes
 * the gate, a lost pod can be recreated from the earlier template.
 */
export function isGated(workload: Summary): boolean {
  return hasGate(workload.spec.template.spec) || Boolean(holdTextOf(workload)?.includes(KEYS.gate));
}

/** Watches every workload for all controllers, and attaches its guard and policies. */
export class WorkloadWatches {
  private readonly watches: Watch<Workload>[];
  private readonly known = new Map<string, { target: Target; workload: Workload }>();
  private readonly listeners: Listener[] = [];

  constructor(
    private readonly runtime: Runtime,
    private readonly log: Logger,
    private readonly guards?: GuardWatches,
    private readonly replicaSets?: ReplicaSetWatches,
  ) {
    const { namespaces = [undefined], only } = runtime.policy;
    const kinds = only ? [only.kind] : KINDS;
    this.watches = kinds.flatMap((kind) => namespaces.map((each) => this.watch(kind, each)));
    guards?.subscribe((scope) => this.notifyAll(scope));
    replicaSets?.subscribe((scope) => this.notifyAll(scope));
  }

  get(target: Target): Summary | undefined {
    const workload = this.known.get(nameOf(target))?.workload;
    if (!workload) return undefined;
    const observed = {
      workload,
      guard: guardOf(workload, this.guards?.objectsOf(target).role),
      policies: this.guards?.policiesIn(target.namespace),
      policyQueues: this.runtime.policy.policyQueues,
    };
    const revisions = this.revisionsOf(target);
    return summarise(revisions ? withTrueCounts(target.kind, observed, () => revisions) : observed);
  }

  /** Summaries of a Deployment's ReplicaSets, for a worker that keeps guards. */
  revisionsOf(target: Target): ReplicaSet[] | undefined {
    return this.replicaSets?.of(target);
  }

  /** The workload as it is now. A rollout must start with all of its options, so none are cached. */
  async read(target: Target): Promise<Summary | undefined> {
    const { guards } = this;
    const { kube, policy } = this.runtime;
    await guards?.listed;
    const hasGuard = guards?.forbidden.length === 0;
    const [workload, { guard, policies }] = await Promise.all([
      kube.find<Workload>(pathOf(target)),
      hasGuard ? readAttachments(kube, target) : { guard: undefined, policies: [] },
    ]);
    const counted = guards?.policiesCount ? policies : [];
    return (
      workload &&
      summarise({
        workload,
        guard: guardOf(workload, guard),
        policies: counted,
        policyQueues: policy.policyQueues,
      })
    );
  }

  /** The listener is called at once for each workload that is known already. */
  subscribe(listener: Listener): void {
    this.listeners.push(listener);
    for (const { target } of this.known.values()) this.notify(target, [listener]);
  }

  /** Tells the listeners of workloads that have not changed themselves. */
  notifyAll({ target, namespace }: Scope = {}): void {
    if (target) return this.notify(target);
    for (const each of this.known.values()) {
      if (namespace === undefined || each.target.namespace === namespace) this.notify(each.target);
    }
  }

  stop(): void {
    for (const watch of this.watches) watch.stop();
  }

  private watch(kind: Kind, namespace: string | undefined): Watch<Workload> {
    const { only } = this.runtime.policy;
    let failing = false;
    return new Watch<Workload>(this.runtime.kube, path(adapterFor(kind).resource, namespace), {
      query: { fieldSelector: only && `metadata.name=${only.name}` },
      trim: (workload) => summaryOf(kind, workload),
      onChange: (workload, before) => {
        const { name, namespace: own = '' } = ((workload ?? before) as Workload).metadata;
        const target = { kind, name, namespace: own };
        if (workload) this.known.set(nameOf(target), { target, workload });
        else this.known.delete(nameOf(target));
        this.notify(target);
      },
      onState: (error) => {
        if (error && !failing) {
          this.log.warn({ namespace }, `Cannot watch ${kind}s: ${error.message}`);
        }
        failing = error !== undefined;
      },
    });
  }

  /** An error in one listener must not break the watch for the others. */
  private notify(target: Target, listeners: Listener[] = this.listeners): void {
    for (const listener of listeners) {
      try {
        listener(target, this.get(target));
      } catch (err) {
        this.log.error({ err, target }, 'A change of a workload was not handled');
      }
    }
  }
}

/** Saves memory: only what tells a controller whether to look closer is kept. */
function summaryOf(kind: Kind, workload: Workload): Workload {
  const { metadata, spec, status } = workload;
  const { replicas, paused } = fieldsOf(workload);
  const { readinessGates } = spec.template.spec ?? {};
  const own = Object.entries(metadata.annotations ?? {}).filter(([key]) =>
    key.startsWith('stayput.dev/'),
  );
  return {
    metadata: { ...metadata, annotations: Object.fromEntries(own) },
    spec: {
      replicas,
      paused,
      selector: spec.selector,
      template: standingFor(spec.template, { spec: { containers: [], readinessGates } }),
      [adapterFor(kind).strategyField]: strategyOf(kind, workload),
    },
    status: { ...status, conditions: undefined },
  } as Workload;
}
