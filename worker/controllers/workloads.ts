import type { Logger } from 'pino';
import type { Runtime } from '../../activities/runtime.js';
import { KINDS, type Kind, type Target } from '../../core/api/target.js';
import { adapterFor } from '../../core/kinds/index.js';
import type { KubeObject, Workload } from '../../core/kube/objects.js';
import { path } from '../../core/kube/paths.js';
import { hasGate } from '../../core/kube/pod.js';
import { without } from '../../core/kube/template.js';
import { KEYS } from '../../core/stored/keys.js';
import { Watch } from '../../kube/watch.js';

const LAST_APPLIED = 'kubectl.kubernetes.io/last-applied-configuration';

/** `workload` is undefined once it is gone, or has neither the gate nor the annotation. */
export type Listener = (target: Target, workload: Workload | undefined) => void;

/** While a rollout removes the gate, a lost pod can still come back with it. */
export function isGated({ metadata, spec }: Workload): boolean {
  return (
    hasGate(spec.template.spec) || Boolean(metadata.annotations?.[KEYS.hold]?.includes(KEYS.gate))
  );
}

/** The workloads that need the worker between rollouts, watched once for all who ask. */
export class Workloads {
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

  /** The listener first hears of every workload that is known already. */
  subscribe(listener: Listener): void {
    this.listeners.push(listener);
    for (const { kind, watch } of this.watches) {
      for (const known of watch.values().filter(isKept)) this.tell(listener, kind, known, known);
    }
  }

  stop(): void {
    for (const { watch } of this.watches) watch.stop();
  }

  private watch(kind: Kind, namespace: string | undefined): Watch<KubeObject> {
    let broken = false;
    return new Watch<KubeObject>(this.runtime.kube, path(adapterFor(kind).resource, namespace), {
      trim: (object) => trim(object as Workload),
      onChange: (object, before) => {
        const workload = isKept(object) ? object : undefined;
        const subject = workload ?? (isKept(before) ? before : undefined);
        if (!subject) return;
        for (const listener of this.listeners) this.tell(listener, kind, subject, workload);
      },
      onState: (error) => {
        if (error && !broken)
          this.log.warn({ namespace }, `Cannot watch ${kind}s: ${error.message}`);
        broken = error !== undefined;
      },
    });
  }

  /** One listener's mistake must not break the watch for the others. */
  private tell(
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

function isKept(object: KubeObject | undefined): object is Workload {
  return object !== undefined && 'spec' in object;
}

function trim(workload: Workload): KubeObject {
  const { metadata, spec, status } = workload;
  if (!isGated(workload) && metadata.annotations?.[KEYS.watch] === undefined) {
    const { name, uid, resourceVersion, creationTimestamp } = metadata;
    return { metadata: { name, uid, resourceVersion, creationTimestamp } };
  }
  const { selector, template } = spec;
  const strategy = 'updateStrategy' in spec ? { updateStrategy: spec.updateStrategy } : {};
  return {
    metadata: { ...metadata, annotations: without(metadata.annotations, LAST_APPLIED) },
    spec: { selector, template, ...strategy },
    status,
  } as Workload;
}
