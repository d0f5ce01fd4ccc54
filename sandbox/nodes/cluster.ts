import type { Container, KubeObject, Node, Pod } from '../../core/objects/objects.js';
import type { ApiWriter } from './api-writer.js';
import type { Faults } from './faults.js';
import type { Journal } from './journal.js';
import type { Knobs } from './knobs.js';
import type { ProgramHost } from './programs/host.js';

export type ConfigMap = KubeObject & { data?: Record<string, string> };

/** What the nodes' process is started with. */
export interface SimulatorSettings {
  kubeconfig: string;
  certificate: string;
  key: string;
  controlPort: number;
  kubeletPort: number;
  kubernetesVersion: string;
  knobs: Partial<Knobs>;
  events: boolean;
}

/** What a simulated pod needs from outside itself. */
export interface SimulatedCluster {
  api: ApiWriter;
  journal: Journal;
  knobs: Knobs;
  programs: ProgramHost;
  faults(namespace: string): Faults;
  node(name: string | undefined): Node | undefined;
  configMap(namespace: string | undefined, name: string): ConfigMap | undefined;
  /** The containers of the node's other pods, with the resources allocated to them. */
  otherContainersOnNode(pod: Pod): Container[];
  /** Tells the node's other pods that there may be room for a deferred resize. */
  resourcesFreed(pod: Pod): void;
  hasVolumes(pod: Pod): boolean;
}
