import { same } from '../../core/api/fingerprint.js';
import type { NodeInfo } from '../../core/kinds/cluster-state.js';
import { minorOf } from '../../core/objects/features.js';
import { isNodeReady } from '../../core/objects/node-fit.js';
import type { Node } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { Changes } from '../changes.js';
import type { Kube } from '../client.js';
import { Watch } from '../watch.js';
import { Server } from './server.js';
import { trimNode } from './trim.js';

function nodeInfoOf(node: Node): NodeInfo {
  const { metadata, spec, status } = node;
  const kubelet = minorOf(status?.nodeInfo?.kubeletVersion);
  const { unschedulable: cordoned = false, taints } = spec ?? {};
  return { labels: metadata.labels ?? {}, ready: isNodeReady(node), cordoned, taints, kubelet };
}

/** The cluster's nodes and its API server, followed once for all rollouts of a worker. */
export class Nodes extends Changes {
  readonly facts = new Map<string, NodeInfo>();
  readonly watch: Watch<Node>;
  readonly server: Server;
  private firstRead?: Promise<unknown>;

  /** `optional`: without the right to watch nodes, there are none. */
  constructor(kube: Kube, optional = false) {
    super();
    this.server = new Server(kube, this.notify);
    this.watch = new Watch<Node>(kube, path('nodes'), {
      trim: trimNode,
      optional,
      onState: this.notify,
      onChange: (node, before) => {
        const name = (node ?? before)?.metadata.name ?? '';
        const facts = node && nodeInfoOf(node);
        if (same(facts, this.facts.get(name))) return;
        if (facts) this.facts.set(name, facts);
        else this.facts.delete(name);
        this.notify();
      },
    });
  }

  get ready(): Promise<unknown> {
    const listed = this.watch.lastList ? undefined : this.watch.ready;
    this.firstRead ??= this.server.read().catch((error: unknown) => {
      this.firstRead = undefined;
      throw error;
    });
    return Promise.all([listed, this.firstRead]);
  }

  stop(): void {
    this.watch.stop();
    this.server.stop();
  }
}
