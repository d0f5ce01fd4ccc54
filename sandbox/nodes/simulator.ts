import type { Claim, Container, KubeObject, Node, Pod } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { Kube } from '../../kube/client.js';
import { Watch } from '../../kube/watch.js';
import { ApiWriter } from './api-writer.js';
import type { ConfigMap, SimulatedCluster, SimulatorSettings } from './cluster.js';
import { serveClaim } from './disks.js';
import { Faults } from './faults.js';
import { Journal } from './journal.js';
import { type Knobs, defaultKnobs, knobsOf } from './knobs.js';
import { serveNode } from './node-status.js';
import { SimulatedPod } from './pod.js';
import { ProgramHost } from './programs/host.js';

const keyOf = ({ metadata }: KubeObject): string => `${metadata.namespace}/${metadata.name}`;

/** Every node of the cluster, driven by four watches. */
export class Simulator implements SimulatedCluster {
  readonly api: ApiWriter;
  readonly journal = new Journal();
  readonly knobs: Knobs;
  readonly programs: ProgramHost;
  private readonly nodes = new Map<string, Node>();
  private readonly claims = new Map<string, Claim>();
  private readonly configMaps = new Map<string, ConfigMap>();
  private readonly pods = new Map<string, SimulatedPod>();
  private readonly faultsByNamespace = new Map<string, Faults>();
  private readonly awaitingVolumes = new Set<string>();
  private readonly awaitingRoom = new Set<string>();

  constructor(private readonly settings: SimulatorSettings) {
    this.api = new ApiWriter(new Kube({ kubeconfig: settings.kubeconfig }), settings.events);
    this.programs = new ProgramHost(this.api.kube);
    const kubeletVersion = `v${settings.kubernetesVersion}`;
    this.knobs = { ...defaultKnobs, kubeletVersion, ...settings.knobs };
  }

  async start(): Promise<void> {
    const { kube } = this.api;
    await new Watch<Node>(kube, path('nodes'), { onChange: this.onNode }).ready;
    await new Watch<Claim>(kube, path('persistentvolumeclaims'), { onChange: this.onClaim }).ready;
    await new Watch<ConfigMap>(kube, path('configmaps'), { onChange: this.onConfigMap }).ready;
    await new Watch<Pod>(kube, path('pods'), { onChange: this.onPod }).ready;
  }

  pod(namespace: string, name: string): SimulatedPod | undefined {
    return this.pods.get(`${namespace}/${name}`);
  }

  node(name: string | undefined): Node | undefined {
    return this.nodes.get(name ?? '');
  }

  configMap(namespace: string | undefined, name: string): ConfigMap | undefined {
    return this.configMaps.get(`${namespace}/${name}`);
  }

  faults(namespace: string): Faults {
    const faults = this.faultsByNamespace.get(namespace) ?? new Faults();
    this.faultsByNamespace.set(namespace, faults);
    return faults;
  }

  otherContainersOnNode(pod: Pod): Container[] {
    this.awaitingRoom.add(keyOf(pod));
    return this.podsOn(pod.spec.nodeName)
      .filter((other) => other.pod.metadata.uid !== pod.metadata.uid)
      .flatMap((other) => other.allocation.containers);
  }

  resourcesFreed(pod: Pod): void {
    for (const key of this.awaitingRoom) {
      const other = this.pods.get(key);
      if (other?.allocation.pending?.reason !== 'Deferred') this.awaitingRoom.delete(key);
      else if (other.pod.spec.nodeName === pod.spec.nodeName) other.requestSync();
    }
  }

  hasVolumes(pod: Pod): boolean {
    const usable = (pod.spec.volumes ?? []).every(({ persistentVolumeClaim: source }) => {
      const claim = source && this.claims.get(`${pod.metadata.namespace}/${source.claimName}`);
      return !source || (claim?.status?.phase === 'Bound' && !claim.metadata.deletionTimestamp);
    });
    if (!usable) this.awaitingVolumes.add(keyOf(pod));
    return usable;
  }

  private podsOn(node: string | undefined): SimulatedPod[] {
    return [...this.pods.values()].filter(({ pod }) => pod.spec.nodeName === node);
  }

  private readonly onNode = (node: Node | undefined, before: Node | undefined): void => {
    if (node) {
      this.nodes.set(node.metadata.name, node);
      void serveNode(this.api, this.settings, node, knobsOf(this.knobs, node));
      for (const pod of this.podsOn(node.metadata.name)) pod.reloadKnobs();
    } else if (before) {
      this.nodes.delete(before.metadata.name);
      // What the pod garbage collector does after about a minute.
      for (const { pod } of this.podsOn(before.metadata.name)) void this.api.remove(pod);
    }
  };

  private readonly onClaim = (claim: Claim | undefined, before: Claim | undefined): void => {
    if (claim) this.claims.set(keyOf(claim), claim);
    else if (before) this.claims.delete(keyOf(before));
    if (!claim && before) this.programs.forget(before);
    void serveClaim(
      this.api,
      claim,
      before,
      this.faults((claim ?? before)?.metadata.namespace ?? ''),
    );
    for (const key of this.awaitingVolumes) this.pods.get(key)?.requestSync();
    this.awaitingVolumes.clear();
  };

  private readonly onConfigMap = (map?: ConfigMap, before?: ConfigMap): void => {
    if (map) this.configMaps.set(keyOf(map), map);
    else if (before) this.configMaps.delete(keyOf(before));
  };

  private readonly onPod = (pod: Pod | undefined, before: Pod | undefined): void => {
    if (pod && before) {
      this.pods.get(keyOf(pod))?.update(pod);
    } else if (pod) {
      this.pods.set(keyOf(pod), new SimulatedPod(pod, this));
    } else if (before) {
      const simulated = this.pods.get(keyOf(before));
      this.pods.delete(keyOf(before));
      simulated?.remove();
    }
  };
}
