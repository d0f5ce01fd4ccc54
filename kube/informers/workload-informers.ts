import { type Target, nameOf } from '../../core/api/target.js';
import { selectorQuery } from '../../core/objects/selector.js';
import type { Kube } from '../client.js';
import { readWorkload } from '../workloads.js';
import { Nodes } from './nodes.js';
import { Server } from './server.js';
import { WorkloadInformer } from './workload-informer.js';

/** Long enough to span the gap between two activities, also when another worker takes a few. */
const LINGER_MS = 20_000;

interface Entry {
  informer: Promise<WorkloadInformer>;
  users: number;
  timer?: NodeJS.Timeout;
}

/** One informer per workload, for as long as activities use it. */
export class WorkloadInformers {
  private readonly entries = new Map<string, Entry>();
  private readonly started = new Set<WorkloadInformer>();
  private nodes?: Nodes;
  private server?: Server;

  constructor(private readonly kube: Kube) {}

  /** `isNew`: the informer was started for this call, so its lists are fresh. */
  async use<T>(
    target: Target,
    work: (informer: WorkloadInformer, isNew: boolean) => Promise<T>,
  ): Promise<T> {
    const key = nameOf(target);
    const known = this.entries.get(key);
    const entry = known ?? { informer: this.start(target), users: 0 };
    this.entries.set(key, entry);
    clearTimeout(entry.timer);
    entry.users++;
    try {
      const informer = await entry.informer.catch((error: unknown) => {
        this.forget(key, entry);
        throw error;
      });
      if (!informer.outdated) return await work(informer, !known);
      this.forget(key, entry);
      return await this.use(target, work);
    } finally {
      if (--entry.users === 0) {
        entry.timer = setTimeout(() => this.retire(key, entry), LINGER_MS).unref();
      }
    }
  }

  stop(): void {
    for (const informer of this.started) this.end(informer);
  }

  private async start(target: Target): Promise<WorkloadInformer> {
    const workload = await readWorkload(this.kube, target);
    const wake = (): void => this.started.forEach((each) => each.wake());
    this.nodes ??= new Nodes(this.kube, wake);
    this.server ??= new Server(this.kube, wake);
    const informer = new WorkloadInformer(
      this.kube,
      target,
      selectorQuery(workload.spec.selector),
      this.nodes,
      this.server,
    );
    this.started.add(informer);
    await Promise.all([informer.ready, this.server.read()]).catch((error: unknown) => {
      this.end(informer);
      throw error;
    });
    return informer;
  }

  private forget(key: string, entry: Entry): void {
    if (this.entries.get(key) === entry) this.entries.delete(key);
  }

  private retire(key: string, entry: Entry): void {
    this.forget(key, entry);
    entry.informer.then((informer) => this.end(informer)).catch(() => undefined);
  }

  private end(informer: WorkloadInformer): void {
    informer.stop();
    this.started.delete(informer);
    if (this.started.size > 0) return;
    this.nodes?.watch.stop();
    this.server?.stop();
    this.nodes = this.server = undefined;
  }
}
