import type { Target } from '../../core/api/target.js';
import type { KubeObject, LabelSelector } from '../../core/objects/objects.js';
import { type Resource, path } from '../../core/objects/paths.js';
import { selects } from '../../core/objects/selector.js';
import type { Kube, Query, Versioned } from '../client.js';
import type { KubeError } from '../errors.js';
import { Watch, type WatchOptions } from '../watch.js';
import { ObjectIndex, indexKeys, keysOf } from './object-index.js';

export interface Listener<T> {
  onChange(object: T | undefined, before: T | undefined): void;
  /** The watch has become live, or has broken. */
  onState?(): void;
}

/** Some objects of a namespace: the one with that name, those that a selector selects, or all. */
export interface Filter {
  name?: string;
  selector?: LabelSelector;
}

export interface InformerOptions<T> extends Pick<WatchOptions<T>, 'trim' | 'optional'> {
  query?: Query;
  /** Hears when the watch breaks, and of errors that listeners throw. */
  log?: { warn(fields: object, message: string): void };
}

export function matches({ name, selector }: Filter, { metadata }: KubeObject): boolean {
  if (name !== undefined) return metadata.name === name;
  return !selector || selects(selector, metadata.labels);
}

/** One watch of a resource, with indexed lookups, for any number of listeners. */
export class Informer<T extends KubeObject> {
  readonly watch: Watch<T>;
  private readonly index = new ObjectIndex<T>();
  /** By index key, so that a change reaches only the listeners that it may concern. */
  private readonly listeners = new Map<string, Set<Listener<T>>>();
  private isFailing = false;

  constructor(
    readonly kube: Kube,
    readonly resource: Resource,
    readonly namespace: string | undefined,
    readonly options: InformerOptions<T> = {},
  ) {
    this.watch = new Watch<T>(kube, path(resource, namespace), {
      ...options,
      onChange: (object, before) => this.changed(object, before),
      onState: (error) => this.stateChanged(error),
    });
  }

  get live(): boolean {
    return this.watch.live;
  }

  /** Whether the first list has been answered. */
  get listed(): boolean {
    return this.watch.lastList !== undefined || this.absent !== undefined;
  }

  get error(): Error | undefined {
    return this.watch.error;
  }

  get absent(): KubeError | undefined {
    return this.watch.absent;
  }

  get ready(): Promise<void> {
    return this.watch.ready;
  }

  hasSeen(resourceVersion: string): boolean {
    return this.watch.hasSeen(resourceVersion);
  }

  get(namespace: string | undefined, name: string): T | undefined {
    return this.index.get(indexKeys.name(namespace, name))[0];
  }

  /** Like `ownedBy`, it returns the same array until one of its objects changes. */
  list(namespace?: string): T[] {
    return this.index.get(namespace === undefined ? indexKeys.all : indexKeys.namespace(namespace));
  }

  ownedBy(owner: Target): T[] {
    return this.index.get(indexKeys.owner(owner));
  }

  matching(filter: Filter): T[] {
    return this.index.get(this.narrowestKey(filter)).filter((object) => matches(filter, object));
  }

  /** The listener hears of every object that matches the filter, and may hear of others. */
  listen(listener: Listener<T>, filter: Filter = {}): () => void {
    const key = this.narrowestKey(filter);
    const listeners = this.listeners.get(key) ?? new Set();
    this.listeners.set(key, listeners.add(listener));
    return () => {
      if (listeners.delete(listener) && listeners.size === 0) this.listeners.delete(key);
    };
  }

  /** Waits until the copy of a namespace is as current as a list made now. Callers share that list. */
  refresh(namespace = this.namespace): Promise<void> {
    const listing = this.kube.listVersionsShared(
      path(this.resource, namespace),
      this.options.query,
    );
    return this.catchUpWith(this.list(namespace), {}, listing);
  }

  /** Waits until the watch has delivered what a fresh read shows, and the loss of what it lacks. */
  async catchUpWith(known: T[], filter: Filter, reading: Promise<Versioned[]>): Promise<void> {
    const gone = new Set(known.map(({ metadata }) => metadata.uid));
    let newest = 0n;
    for (const { metadata } of await reading) {
      gone.delete(metadata.uid);
      if (BigInt(metadata.resourceVersion) > newest) newest = BigInt(metadata.resourceVersion);
    }
    const isStillShown = (uid: string): boolean => {
      const object = this.watch.items.get(uid);
      return object !== undefined && matches(filter, object);
    };
    await this.watch.expect(() => this.hasSeen(String(newest)) && ![...gone].some(isStillShown));
  }

  stop(): void {
    this.watch.stop();
  }

  /** All workloads of a Helm release share some labels, and those would tell none of them apart. */
  private narrowestKey({ name, selector }: Filter): string {
    if (name !== undefined) return indexKeys.name(this.namespace, name);
    const uses = (key: string): number =>
      this.index.count(key) + (this.listeners.get(key)?.size ?? 0);
    const labels = Object.entries(selector?.matchLabels ?? {}).map(indexKeys.label);
    return labels.sort((a, b) => uses(a) - uses(b))[0] ?? indexKeys.all;
  }

  private changed(object: T | undefined, before: T | undefined): void {
    this.index.update(object, before);
    for (const key of new Set([...keysOf(object), ...keysOf(before)])) {
      this.tell(this.listeners.get(key) ?? [], (listener) => listener.onChange(object, before));
    }
  }

  private stateChanged(error: Error | undefined): void {
    const { resource, namespace } = this;
    if (error && !this.isFailing) {
      this.options.log?.warn({ namespace }, `Cannot watch ${resource}: ${error.message}`);
    }
    this.isFailing = error !== undefined;
    for (const listeners of [...this.listeners.values()]) {
      this.tell(listeners, (listener) => listener.onState?.());
    }
  }

  /** An error in one listener must not break the watch for the others. */
  private tell(listeners: Iterable<Listener<T>>, call: (listener: Listener<T>) => void): void {
    for (const listener of [...listeners]) {
      try {
        call(listener);
      } catch (err) {
        this.options.log?.warn({ err }, `A change of ${this.resource} was not handled`);
      }
    }
  }
}
