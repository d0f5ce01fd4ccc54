import { path } from '../core/objects/paths.js';
import { Kube } from '../kube/client.js';
import { built } from '../local/processes/built.js';
import type { Credentials } from './credentials.js';
import type { SimulatorSettings } from './nodes/cluster.js';
import { DISK_DRIVER } from './nodes/disks.js';
import { type Knobs, annotationsFor } from './nodes/knobs.js';
import { DEFAULT_CAPACITY } from './nodes/node-status.js';
import { freePort } from '../local/processes/ports.js';
import type { Processes } from '../local/processes/processes.js';

export interface NodeDescription {
  name: string;
  zone?: string;
  labels?: Record<string, string>;
  /** Overrides the large default, for example `{ cpu: '2', 'nvidia.com/gpu': '1' }`. */
  capacity?: Record<string, string>;
  taints?: { key: string; value?: string; effect: string }[];
  knobs?: Partial<Knobs>;
}

export interface SimulationOptions {
  /** Default: n1, n2 and n3, in zones a, b and c. */
  nodes?: number | NodeDescription[];
  /** Defaults for every pod: the milliseconds of each stage, or any other knob. */
  timing?: Partial<Knobs>;
  /** Whether nodes report Killing and Pulling Events. Default: true. */
  events?: boolean;
  signal?: AbortSignal;
}

/** A Node object. The simulation serves it as soon as it is created. */
export function nodeManifest(node: NodeDescription): object {
  const { name, zone = 'a', labels, capacity, taints, knobs = {} } = node;
  const resources = { ...DEFAULT_CAPACITY, ...capacity };
  return {
    apiVersion: 'v1',
    kind: 'Node',
    metadata: {
      name,
      labels: {
        'kubernetes.io/os': 'linux',
        'kubernetes.io/hostname': name,
        'topology.kubernetes.io/zone': zone,
        ...labels,
      },
      annotations: annotationsFor(knobs),
    },
    spec: { taints },
    status: { capacity: resources, allocatable: resources },
  };
}

/** Creates the nodes and starts the process that simulates them. Returns its control URL. */
export async function startSimulation(
  processes: Processes,
  credentials: Credentials,
  kubernetesVersion: string,
  { nodes = 3, timing = {}, events = true, signal }: SimulationOptions,
): Promise<string> {
  const kube = new Kube({ kubeconfig: credentials.kubeconfigs.nodes });
  try {
    await kube.create(path('storageclasses'), {
      metadata: {
        name: 'standard',
        annotations: { 'storageclass.kubernetes.io/is-default-class': 'true' },
      },
      provisioner: DISK_DRIVER,
      allowVolumeExpansion: true,
    });
    for (const node of describeNodes(nodes)) await kube.create(path('nodes'), nodeManifest(node));
  } finally {
    kube.close();
  }
  const settings: SimulatorSettings = {
    kubeconfig: credentials.kubeconfigs.nodes,
    certificate: credentials.certificate,
    key: credentials.key,
    controlPort: await freePort(),
    kubeletPort: await freePort(),
    kubernetesVersion,
    knobs: timing,
    events,
  };
  const args = [built('sandbox/nodes/main.js'), JSON.stringify(settings)];
  const url = `http://127.0.0.1:${settings.controlPort}`;
  const child = processes.start('nodes', process.execPath, args);
  await child.until(async () => (await fetch(`${url}/sequence`, { signal })).ok, signal);
  return url;
}

function describeNodes(nodes: number | NodeDescription[]): NodeDescription[] {
  if (typeof nodes !== 'number') return nodes;
  return Array.from({ length: nodes }, (_, index) => ({
    name: `n${index + 1}`,
    zone: 'abc'[index % 3],
  }));
}
