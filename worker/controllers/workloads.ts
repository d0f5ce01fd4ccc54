import type { Logger } from 'pino';
import type { Runtime } from '../../activities/runtime.js';
import { KINDS, type Kind, type Target } from '../../core/api/target.js';
import { adapterFor, strategyOf } from '../../core/kinds/index.js';
import type { KubeObject, Workload } from '../../core/kube/objects.js';
import { path } from '../../core/kube/paths.js';
import { hasGate } from '../../core/kube/pod.js';
import { without } from '../../core/kube/template.js';
import { KEYS } from '../../core/stored/keys.js';
import { Watch } from '../../kube/watch.js';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** `workload` is undefined once it is gone, or has neither the gate nor the annotation. */
export type Listener = (target: Target, workload: Workload | undefined) => void;

/**
 * Whether its pods may have the readiness gate. The hold counts too: during a rollout that removes
 * the gate, a lost pod can be recreated from the earlier template.
 */
export function isGated({ metadata, spec }: Workload): boolean {
  return (
    hasGate(spec.template.spec) || Boolean(metadata.annotations?.[KEYS.hold]?.includes(KEYS.gate))
  );
}

/**
 * Watches, for all controllers, the workloads with the readiness gate or the rollout annotation.
 */
export class WorkloadWatches {
  private readonly watches: { kind: Kind; watch: Watch<KubeObject> }[];
  private readonly listeners: Listener[] = [];

  constructor(
    private readonly runtime: Runtime,
    private readonly log: Logger,
  ) {
    const namespaces = runtime.policy.namespaces ?? [undefined];
    this.watches = KINDS.flatMap((kind) =>
      namespaces.map((namespace) => ({ kind, watch: this.watch(kind, namespace) })),
    );
  }

  /** The listener is called at once for each workload that is known already. */
  subscribe(listener: Listener): void {
    this.listeners.push(listener);
    for (const { kind, watch } of this.watches) {
      for (const known of watch.values().filter(isTracked)) {
        this.notify(listener, kind, known, known);
      }
    }
  }

  stop(): void {
    for (const { watch } of this.watches) watch.stop();
  }

  private watch(kind: Kind, namespace: string | undefined): Watch<KubeObject> {
    let failing = false;
    return new Watch<KubeObject>(this.runtime.kube, path(adapterFor(kind).resource, namespace), {
      trim: (object) => trim(kind, object as Workload),
      onChange: (object, before) => {
        const workload = isTracked(object) ? object : undefined;
        const identity = workload ?? (isTracked(before) ? before : undefined);
        if (!identity) return;
        for (const listener of this.listeners) this.notify(listener, kind, identity, workload);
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
  private notify(
    listener: Listener,
    kind: Kind,
    { metadata }: KubeObject,
    workload?: Workload,
  ): void {
    const target = { kind, name: metadata.name, namespace: metadata.namespace ?? '' };
    try {
      listener(target, workload);
    } catch (err) {
      this.log.error({ err, target }, 'A change of a workload was not handled');
    }
  }
}

function isTracked(object: KubeObject | undefined): object is Workload {
  return object !== undefined && 'spec' in object;
}

/** Saves memory: of a workload that no controller needs, only the identity is kept. */
function trim(kind: Kind, workload: Workload): KubeObject {
  const { metadata, spec, status } = workload;
  if (!isGated(workload) && metadata.annotations?.[KEYS.watch] === undefined) {
    const { name, uid, resourceVersion, creationTimestamp } = metadata;
    return { metadata: { name, uid, resourceVersion, creationTimestamp } };
  }
  const { selector, template } = spec;
  const { strategyField } = adapterFor(kind);
  return {
    metadata: { ...metadata, annotations: without(metadata.annotations, LAST_APPLIED) },
    spec: { selector, template, [strategyField]: strategyOf(kind, workload) },
    status,
  } as Workload;
}
