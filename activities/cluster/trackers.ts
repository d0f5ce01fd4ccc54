import type { Workload } from '../../core/objects.js';
import { Refusal } from '../../core/refusal.js';
import { selectorQuery } from '../../core/selector.js';
import { type Target, nameOf } from '../../core/target.js';
import { pathOf } from '../kinds/index.js';
import type { Kube } from '../kube/client.js';
import { Nodes } from './nodes.js';
import { Server } from './server.js';
import { Tracker } from './tracker.js';

/** Long enough to span the gap between two activities, also when another worker takes a few. */
const LINGER_MS = 20_000;

interface Entry {
  tracker: Promise<Tracker>;
  users: number;
  timer?: NodeJS.Timeout;
}

export class NoSuchWorkload extends Refusal {
  constructor(target: Target) {
    super(`There is no ${nameOf(target)}.`);
  }
}

/** One tracker per workload, for as long as activities use it. */
export class Trackers {
  private readonly entries = new Map<string, Entry>();
  private readonly started = new Set<Tracker>();
  private nodes?: Nodes;
  private server?: Server;

  constructor(private readonly kube: Kube) {}

  /** `isNew`: its lists were made for this very call. */
  async use<T>(target: Target, work: (tracker: Tracker, isNew: boolean) => Promise<T>): Promise<T> {
    const key = nameOf(target);
    const known = this.entries.get(key);
    const entry = known ?? { tracker: this.start(target), users: 0 };
    this.entries.set(key, entry);
    clearTimeout(entry.timer);
    entry.users++;
    try {
      const tracker = await entry.tracker.catch((error: unknown) => {
        this.forget(key, entry);
        throw error;
      });
      if (!tracker.outdated) return await work(tracker, !known);
      this.forget(key, entry);
      return await this.use(target, work);
    } finally {
      if (--entry.users === 0)
        entry.timer = setTimeout(() => this.retire(key, entry), LINGER_MS).unref();
    }
  }

  stop(): void {
    for (const tracker of this.started) this.end(tracker);
  }

  private async start(target: Target): Promise<Tracker> {
    const workload = await this.kube.find<Workload>(pathOf(target));
    if (!workload) throw new NoSuchWorkload(target);
    const wake = (): void => this.started.forEach((each) => each.wake());
    this.nodes ??= new Nodes(this.kube, wake);
    this.server ??= new Server(this.kube, wake);
    const tracker = new Tracker(
      this.kube,
      target,
      selectorQuery(workload.spec.selector),
      this.nodes,
      this.server,
    );
    this.started.add(tracker);
    await Promise.all([tracker.ready, this.server.read()]).catch((error: unknown) => {
      this.end(tracker);
      throw error;
    });
    return tracker;
  }

  private forget(key: string, entry: Entry): void {
    if (this.entries.get(key) === entry) this.entries.delete(key);
  }

  private retire(key: string, entry: Entry): void {
    this.forget(key, entry);
    entry.tracker.then((tracker) => this.end(tracker)).catch(() => undefined);
  }

  private end(tracker: Tracker): void {
    tracker.stop();
    this.started.delete(tracker);
    if (this.started.size > 0) return;
    this.nodes?.watch.stop();
    this.server?.stop();
    this.nodes = this.server = undefined;
  }
}
