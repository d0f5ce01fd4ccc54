import type { Node } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import type { ApiWriter } from './api-writer.js';
import type { SimulatorSettings } from './cluster.js';
import type { Knobs } from './knobs.js';

const UNREACHABLE = 'node.kubernetes.io/unreachable';

export const DEFAULT_CAPACITY = {
  cpu: '1000',
  memory: '4Ti',
  'ephemeral-storage': '100Ti',
  pods: '5000',
};

/** Writes a node's status as its kubelet would, or the node lifecycle controller if it is dead. */
export async function serveNode(
  api: ApiWriter,
  settings: SimulatorSettings,
  node: Node,
  { dead, kubeletVersion }: Knobs,
): Promise<void> {
  const { name, resourceVersion } = node.metadata;
  const status = dead ? 'Unknown' : 'True';
  const taints = node.spec?.taints ?? [];
  const shown = node.status?.conditions?.find(({ type }) => type === 'Ready');
  const registered = node.status?.daemonEndpoints?.kubeletEndpoint?.Port === settings.kubeletPort;
  const upgraded = node.status?.nodeInfo?.kubeletVersion !== kubeletVersion;
  if (!registered || upgraded || shown?.status !== status) {
    const reason = dead ? 'NodeStatusUnknown' : 'KubeletReady';
    await api.send('PATCH', path('nodes', undefined, name, 'status'), {
      status: {
        capacity: { ...DEFAULT_CAPACITY, ...node.status?.capacity },
        allocatable: { ...DEFAULT_CAPACITY, ...node.status?.capacity, ...node.status?.allocatable },
        addresses: [{ type: 'InternalIP', address: '127.0.0.1' }],
        daemonEndpoints: { kubeletEndpoint: { Port: settings.kubeletPort } },
        nodeInfo: { kubeletVersion },
        conditions: [
          { type: 'Ready', status, reason, lastTransitionTime: new Date().toISOString() },
        ],
      },
    });
  } else if (dead !== taints.some(({ key }) => key === UNREACHABLE)) {
    const others = taints.filter(({ key }) => key !== UNREACHABLE);
    const lost = [
      { key: UNREACHABLE, effect: 'NoSchedule' },
      { key: UNREACHABLE, effect: 'NoExecute', timeAdded: new Date().toISOString() },
    ];
    const spec = { taints: dead ? [...others, ...lost] : others };
    await api.send('PATCH', path('nodes', undefined, name), {
      metadata: { resourceVersion },
      spec,
    });
  }
}
