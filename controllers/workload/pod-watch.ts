import type { Target } from '../../core/api/target.js';
import type { ClusterState } from '../../core/kinds/cluster-state.js';
import type { Informers } from '../../kube/informers/informers.js';
import type { WorkloadInformer } from '../../kube/informers/workload-informer.js';

/** Follows one workload's pods while its decisions need them. Most workloads at rest do not. */
export class PodWatch {
  private opened?: { close(): void };
  private informer?: WorkloadInformer;
  /** Why the last attempt to list them failed. */
  error?: Error;

  constructor(
    private readonly informers: Informers,
    private readonly target: Target,
    private readonly changed: () => void,
  ) {}

  get isOpen(): boolean {
    return this.opened !== undefined;
  }

  get count(): number {
    return this.informer?.pods.items.size ?? 0;
  }

  /** Undefined until the pods have been listed. */
  cluster(): ClusterState | undefined {
    return this.informer?.cluster();
  }

  /** Does not wait for the list. After a failure, each call tries again. */
  open(): void {
    if (this.opened) return;
    const opened = (this.opened = this.informers.open(this.target, this.changed));
    const settle = (informer?: WorkloadInformer, failure?: Error): void => {
      if (this.opened !== opened) return;
      // The reconciler backs off from a failure, and must not be woken by each repeat of it.
      if (!failure || !this.error) this.changed();
      this.informer = informer;
      this.error = failure;
      if (failure) this.opened = undefined;
    };
    opened.informer.then(settle, (failure: Error) => settle(undefined, failure));
  }

  close(): void {
    this.opened?.close();
    this.opened = this.informer = this.error = undefined;
  }
}
