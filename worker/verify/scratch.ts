import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatDuration } from '../../core/api/duration.js';
import { Refusal } from '../../core/api/refusal.js';
import type { KubeObject, Node, Pod } from '../../core/objects/objects.js';
import { type Resource, path } from '../../core/objects/paths.js';
import { type PodObservation, observePod } from '../../core/update/pod-observation.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { Watch } from '../../kube/watch.js';
import { Unmet } from './errors.js';

/** For a namespace that someone else has just made, as `helm test` does. */
const ACCOUNT_WITHIN_MS = 3000;
const RUN_LABEL = 'app.kubernetes.io/instance';

export interface ScratchSettings {
  node: Node;
  /** The minor version of the API server. */
  minor?: number;
  fromImage: string;
  toImage: string;
  /** For each thing that a check waits for. */
  timeoutMs: number;
  execMs: number;
  signal: AbortSignal;
}

/** The objects of one run of `verify`. It makes them, watches them, and removes them at the end. */
export class Scratch {
  readonly id = `stayput-verify-${randomBytes(3).toString('hex')}`;
  readonly namespace: string;
  private readonly created: string[] = [];
  private readonly watches = new Map<Resource, Watch<KubeObject>>();
  private readonly observations = new Map<string, PodObservation>();

  /** With no `namespace`, it has one of its own. */
  constructor(
    readonly kube: Kube,
    readonly settings: ScratchSettings,
    namespace?: string,
  ) {
    this.namespace = namespace ?? this.id;
  }

  async open(): Promise<void> {
    const isNew = this.namespace === this.id;
    if (isNew) {
      this.created.push(path('namespaces', undefined, this.id));
      await this.kube.create(path('namespaces'), { metadata: { name: this.id } });
    }
    // No pod is admitted before its namespace has a service account.
    const patience = isNew ? this.settings.timeoutMs : ACCOUNT_WITHIN_MS;
    const account = await this.find('serviceaccounts', 'default', () => true, patience);
    if (account) return;
    throw new Refusal(`There is no namespace "${this.namespace}" with a service account default.`);
  }

  nameOf(part: string): string {
    return `${this.id}-${part}`;
  }

  labelsOf(name: string): Record<string, string> {
    return { [RUN_LABEL]: this.id, 'app.kubernetes.io/name': name };
  }

  async create<T>(resource: Resource, name: string, { metadata, ...rest }: Manifest): Promise<T> {
    this.settings.signal.throwIfAborted();
    // Noted first, since the object may be made although no answer comes.
    this.created.push(path(resource, this.namespace, name));
    const labels = { ...metadata?.labels, ...this.labelsOf(name) };
    const object = { ...rest, metadata: { ...metadata, name, labels } };
    return this.kube.create<T>(path(resource, this.namespace), object);
  }

  all<T extends KubeObject>(resource: Resource): T[] {
    return this.watchOf(resource).values() as T[];
  }

  get<T extends KubeObject>(resource: Resource, name: string): T | undefined {
    return this.all<T>(resource).find(({ metadata }) => metadata.name === name);
  }

  /** Whether the condition came to hold in time. It is tested at each change of that resource. */
  async holds(
    resource: Resource,
    condition: () => boolean,
    ms = this.settings.timeoutMs,
  ): Promise<boolean> {
    const watch = this.watchOf(resource);
    await watch.ready;
    return watch.until(condition, ms, this.settings.signal);
  }

  /** The object once it passes the test, or undefined if it does not in time. */
  async find<T extends KubeObject>(
    resource: Resource,
    name: string,
    test: (object: T) => boolean,
    ms?: number,
  ): Promise<T | undefined> {
    let object: T | undefined;
    const passes = (): boolean =>
      (object = this.get<T>(resource, name)) !== undefined && test(object);
    return (await this.holds(resource, passes, ms)) ? object : undefined;
  }

  /** For an assumption that did not come true within the timeout. */
  overdue(what: string, remedy?: string): Unmet {
    return new Unmet(`after ${formatDuration(this.settings.timeoutMs)}, ${what}`, remedy);
  }

  observationOf(pod: Pod): PodObservation {
    return this.observations.get(pod.metadata.uid) ?? observePod(undefined, pod, Date.now());
  }

  sleep(ms: number): Promise<void> {
    return sleep(ms, undefined, { signal: this.settings.signal });
  }

  /** Kubernetes removes what those objects own, such as a StatefulSet's pods and its guard. */
  async close(): Promise<void> {
    for (const watch of this.watches.values()) watch.stop();
    await Promise.all(this.created.map((at) => unless([403, 404], this.kube.delete(at))));
  }

  private watchOf(resource: Resource): Watch<KubeObject> {
    const watch =
      this.watches.get(resource) ??
      new Watch<KubeObject>(
        this.kube,
        path(resource, this.namespace),
        resource === 'pods'
          ? {
              query: { labelSelector: `${RUN_LABEL}=${this.id}` },
              onChange: (pod) => pod && this.observe(pod as Pod),
            }
          : {},
      );
    this.watches.set(resource, watch);
    return watch;
  }

  private observe(pod: Pod): void {
    const { uid } = pod.metadata;
    this.observations.set(uid, observePod(this.observations.get(uid), pod, Date.now()));
  }
}

interface Manifest {
  metadata?: { labels?: Record<string, string>; annotations?: Record<string, string> };
  spec?: object;
  data?: object;
}
