import { setTimeout as sleep } from 'node:timers/promises';
import type {
  EndpointSlice,
  KubeObject,
  Node,
  Pod,
  ReplicaSet,
  Workload,
} from '../../core/objects/objects.js';
import { type Resource, path } from '../../core/objects/paths.js';
import { unless } from '../../kube/errors.js';
import { Watch } from '../../kube/watch.js';
import { annotationsFor, nodeManifest } from '../../sandbox/index.js';
import type { Cluster } from '../harness/cluster.js';
import { AGENTS, OWNER } from './manifest.js';

/** Enough for most pods to have a node of their own, so that a lost node costs both sides the same. */
const NODES = 6;
const WITH_AGENT = 3;
const WORKLOADS = ['statefulsets', 'daemonsets', 'deployments'] as const;

/** One side's namespace, with nodes that nothing else runs on. It is used by one trial after another. */
export class Site {
  onWorkload?: (workload: Workload) => void;
  onSlice?: (slice: EndpointSlice) => void;
  onReplicaSet?: () => void;
  readonly dead = new Set<string>();
  pods!: Watch<Pod>;
  roles!: Watch<KubeObject>;
  replicaSets!: Watch<ReplicaSet>;
  private readonly watches: { stop(): void }[] = [];
  private readonly changed = new Set<string>();

  private constructor(
    readonly cluster: Cluster,
    readonly isManaged: boolean,
  ) {}

  static async open(cluster: Cluster, isManaged: boolean): Promise<Site> {
    const site = new Site(cluster, isManaged);
    await Promise.all(
      site.nodeNames.map((name, index) => site.createNode(name, index < WITH_AGENT)),
    );
    [site.pods, site.roles, site.replicaSets] = await Promise.all([
      site.watch<Pod>('pods'),
      site.watch('roles'),
      site.watch<ReplicaSet>('replicasets', () => site.onReplicaSet?.()),
      site.watch<EndpointSlice>('endpointslices', (slice) => site.onSlice?.(slice)),
      ...WORKLOADS.map((each) =>
        site.watch<Workload>(each, (workload) => site.onWorkload?.(workload)),
      ),
    ]);
    return site;
  }

  get namespace(): string {
    return this.cluster.namespace;
  }

  async addNode(): Promise<void> {
    const name = `${this.namespace}-new`;
    await this.createNode(name, true);
    this.cluster.afterwards(() => this.deleteNode(name));
  }

  cordon(node: string): Promise<void> {
    return this.patchNode(node, { spec: { unschedulable: true } });
  }

  async kill(node: string): Promise<void> {
    this.dead.add(node);
    await this.patchNode(node, { metadata: { annotations: annotationsFor({ dead: true }) } });
    await this.untilTainted(node, true);
  }

  /** Brings every node back, and lets pods onto it again. */
  async restoreNodes(): Promise<void> {
    const healthy = {
      metadata: { annotations: annotationsFor({ dead: false }) },
      spec: { unschedulable: null },
    };
    await Promise.all([...this.changed].map((node) => this.patchNode(node, healthy)));
    for (const node of this.dead) await this.untilTainted(node, false);
    this.changed.clear();
    this.dead.clear();
  }

  async close(): Promise<void> {
    for (const watch of this.watches) watch.stop();
    await Promise.all(this.nodeNames.map((name) => this.deleteNode(name)));
    await this.cluster.close();
  }

  private get nodeNames(): string[] {
    return Array.from({ length: NODES }, (_, index) => `${this.namespace}-${index}`);
  }

  private async createNode(name: string, hasAgent: boolean): Promise<void> {
    const manifest = nodeManifest({
      name,
      labels: { [OWNER]: this.namespace, ...(hasAgent && { [AGENTS]: 'true' }) },
      taints: [{ key: OWNER, effect: 'NoSchedule' }],
      knobs: { address: 'unroutable' },
    });
    await this.cluster.kube.create(path('nodes'), manifest);
  }

  private async patchNode(name: string, patch: object): Promise<void> {
    this.changed.add(name);
    await unless([404], this.cluster.kube.patch(path('nodes', undefined, name), patch));
  }

  /** A DaemonSet's controller does not count anew for a taint alone, so its DaemonSets are touched then. */
  private async untilTainted(name: string, isTainted: boolean): Promise<void> {
    const { kube } = this.cluster;
    const hasTaint = (node?: Node) =>
      node?.spec?.taints?.some(({ effect }) => effect === 'NoExecute') ?? false;
    while (hasTaint(await kube.find<Node>(path('nodes', undefined, name))) !== isTainted) {
      await sleep(200);
    }
    // Its watch of nodes is not the one that brings it the touch.
    await sleep(500);
    for (const { metadata } of await kube.list<KubeObject>(path('daemonsets', this.namespace))) {
      const touch = { metadata: { annotations: { touched: `${Date.now()}` } } };
      await unless([404], kube.patch(path('daemonsets', this.namespace, metadata.name), touch));
    }
  }

  private async deleteNode(name: string): Promise<void> {
    await unless([404], this.cluster.kube.delete(path('nodes', undefined, name)));
  }

  private async watch<T extends KubeObject>(
    resource: Resource,
    changed?: (object: T) => void,
  ): Promise<Watch<T>> {
    const onChange = (object: T | undefined) => object && changed?.(object);
    const watch = new Watch<T>(this.cluster.kube, path(resource, this.namespace), { onChange });
    this.watches.push(watch);
    await watch.ready;
    return watch;
  }
}
