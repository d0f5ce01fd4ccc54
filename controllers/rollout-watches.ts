import type { Logger } from 'pino';
import type { Runtime } from '../activities/runtime.js';
import type { RolloutObject } from '../core/api/rollout-object.js';
import { KINDS, type Target } from '../core/api/target.js';
import { rolloutName } from '../core/guard/objects.js';
import type { KubeObject } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { Watch } from '../kube/watch.js';

/** Watches the Rollout objects. `changed` gets no target when the watches' own state has changed. */
export class RolloutWatches {
  private readonly watches: Watch<RolloutObject>[];
  private readonly objects = new Map<string, RolloutObject>();
  private wasUsable = false;

  constructor(
    private readonly runtime: Runtime,
    private readonly log: Logger,
    private readonly changed: (target?: Target) => void,
  ) {
    this.watches = (runtime.policy.namespaces ?? [undefined]).map((each) => this.watch(each));
  }

  /** False while a watch is broken, and if the CRD or the right to watch it is missing. */
  get isUsable(): boolean {
    return this.watches.every(({ live, absent }) => live && !absent);
  }

  get isAbsent(): boolean {
    return this.watches.some(({ absent }) => absent);
  }

  /** By name alone, since whoever may steer one workload could edit its object's owner. */
  get(target: Target): RolloutObject | undefined {
    return this.objects.get(`${target.namespace}/${rolloutName(target)}`);
  }

  stop(): void {
    for (const watch of this.watches) watch.stop();
  }

  private watch(namespace: string | undefined): Watch<RolloutObject> {
    let failing = false;
    return new Watch<RolloutObject>(this.runtime.kube, path('rollouts', namespace), {
      optional: true,
      onChange: (object, before) => {
        const either = (object ?? before) as RolloutObject;
        const key = `${either.metadata.namespace}/${either.metadata.name}`;
        if (object) this.objects.set(key, object);
        else this.objects.delete(key);
        const target = targetOf(either);
        if (target) this.changed(target);
      },
      onState: (error) => {
        if (error && !failing) {
          this.log.warn({ namespace }, `Cannot watch rollouts: ${error.message}`);
        }
        failing = error !== undefined;
        if (this.wasUsable === this.isUsable) return;
        this.wasUsable = this.isUsable;
        this.changed();
      },
    });
  }
}

/** A long name is cut short, and only then does the owner have to say it. */
function targetOf({ metadata }: KubeObject): Target | undefined {
  const { name, namespace = '', ownerReferences } = metadata;
  const kind = KINDS.find((each) => name.startsWith(`${each.toLowerCase()}-`));
  if (!kind) return undefined;
  const owner = { kind, namespace, name: ownerReferences?.[0]?.name ?? '' };
  return rolloutName(owner) === name
    ? owner
    : { kind, namespace, name: name.slice(kind.length + 1) };
}
