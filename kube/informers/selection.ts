import type { KubeObject } from '../../core/objects/objects.js';
import { type Resource, path } from '../../core/objects/paths.js';
import { selectorQuery } from '../../core/objects/selector.js';
import type { Versioned } from '../client.js';
import { type Filter, type Informer, matches } from './informer.js';
import type { Use } from './shared.js';

export interface SelectionFilter extends Filter {
  /** A resource that does not exist, or may not be read, then counts as having no objects. */
  optional?: boolean;
}

/** Called with no objects when the watch has become live, or has broken. */
export type OnChange<T> = (object?: T, before?: T) => void;

export type Select = <T extends KubeObject>(
  resource: Resource,
  filter: SelectionFilter,
  onChange: OnChange<T>,
) => Selection<T>;

/** Enough for a workload's revisions, of which Kubernetes keeps ten old ones by default. */
const FEW_OBJECTS = 12;
/** A GET costs the API server about as much as this many objects of a list. */
const LISTED_PER_GET = 20;

/** A live copy of some objects of a namespace, fed by that namespace's shared informer. */
export class Selection<T extends KubeObject> {
  /** By UID. */
  readonly items = new Map<string, T>();
  private readonly informer: Informer<T>;
  private readonly stopListening: () => void;

  constructor(
    private readonly use: Use<Informer<T>>,
    readonly filter: SelectionFilter,
    onChange: OnChange<T>,
  ) {
    this.informer = use.value;
    for (const object of this.informer.matching(filter)) {
      this.items.set(object.metadata.uid, object);
    }
    const changed = (changedObject: T | undefined, old: T | undefined): void => {
      const { uid } = ((changedObject ?? old) as T).metadata;
      const before = this.items.get(uid);
      const object = changedObject && matches(filter, changedObject) ? changedObject : undefined;
      if (object) this.items.set(uid, object);
      else this.items.delete(uid);
      if (object !== before) onChange(object, before);
    };
    const listener = { onChange: changed, onState: (): void => onChange() };
    this.stopListening = this.informer.listen(listener, filter);
  }

  get live(): boolean {
    return this.informer.live && !this.error;
  }

  get error(): Error | undefined {
    return this.informer.error ?? (this.filter.optional ? undefined : this.informer.absent);
  }

  /** The resource is optional, and may not be read. */
  get isHidden(): boolean {
    return this.informer.absent !== undefined;
  }

  /** Resolves once the informer has been listed, and rejects if its first list fails. */
  get ready(): Promise<void> {
    return this.informer.listed ? Promise.resolve() : this.informer.ready;
  }

  values(): T[] {
    return [...this.items.values()];
  }

  /** Waits until the watch shows a change that is known to have happened. */
  expect(isShown: () => boolean): Promise<void> {
    return this.informer.watch.expect(isShown);
  }

  async catchUp(resourceVersion: string | undefined): Promise<void> {
    if (resourceVersion) await this.expect(() => this.informer.hasSeen(resourceVersion));
  }

  /**
   * Waits until the copy is as current as a list made now. If the caller can tell that the copy
   * lacks no object, those that it has are read again, and the namespace is not listed.
   */
  async refresh({ isComplete = false } = {}): Promise<void> {
    if (this.informer.absent && this.filter.optional) return;
    if (!isComplete) return this.informer.refresh();
    await this.informer.catchUpWith(this.values(), this.filter, this.readKnown());
  }

  close(): void {
    this.stopListening();
    // A right that is granted later must count at once, so a denied informer is not kept.
    this.use.end({ linger: this.informer.watch.lastList !== undefined && !this.informer.absent });
  }

  private async readKnown(): Promise<Versioned[]> {
    const { kube, resource, namespace, watch } = this.informer;
    const { name, selector = {} } = this.filter;
    const names = name ? [name] : this.values().map(({ metadata }) => metadata.name);
    // Few selections can be this large a part of their namespace, so these lists stay few.
    if (names.length > Math.max(FEW_OBJECTS, watch.items.size / LISTED_PER_GET)) {
      return kube.listVersions(path(resource, namespace), {
        labelSelector: selectorQuery(selector),
      });
    }
    const reads = names.map((each) => kube.find<T>(path(resource, namespace, each)));
    return (await Promise.all(reads)).filter((object) => object !== undefined);
  }
}
