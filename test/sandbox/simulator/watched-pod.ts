import { once } from 'node:events';
import { WebSocket } from 'ws';
import type { ContainerStatus, Pod } from '../../../core/objects/objects.js';
import { type PodOptions, pod } from '../../harness/builders.js';
import { type Cluster, path } from '../../harness/index.js';

export const app = ({ status }: Pod) =>
  status?.containerStatuses?.find(({ name }) => name === 'app') ?? ({} as ContainerStatus);

export const condition = ({ status }: Pod, type: string) =>
  status?.conditions?.find((one) => one.type === type);

/** The pod `solo`, with every version that a watcher sees from the moment it is ready. */
export async function watchedPod(
  cluster: Cluster,
  options: PodOptions = {},
  { ready = true } = {},
) {
  const versions: Pod[] = [];
  await cluster.watch<Pod>('pods', (version) => version && versions.push(version));
  await cluster.create('pods', pod(options));
  const now = () => versions.at(-1)!;
  const until = (test: (pod: Pod) => unknown) =>
    cluster.until(() => (now() && test(now()) ? now() : undefined));
  const patch = (body: object, sub?: string) =>
    cluster.kube.patch(path('pods', cluster.namespace, 'solo', sub), body, { as: 'strategic' });
  await until((pod) => !ready || condition(pod, 'ContainersReady')?.status === 'True');
  versions.splice(0, versions.length - 1);
  return {
    versions,
    now,
    until,
    patch,
    saw: (test: (pod: Pod) => unknown) => cluster.until(() => versions.find(test)),
    replaced: (old: ContainerStatus) =>
      until((pod) => app(pod).containerID !== old.containerID && app(pod).ready),
    setImages: (images: Record<string, string>) =>
      patch({
        spec: { containers: Object.entries(images).map(([name, image]) => ({ name, image })) },
      }),
    exec: (...command: string[]) => exec(cluster, command),
  };
}

async function exec({ kube, namespace }: Cluster, command: string[]) {
  const query = `stdout=true&stderr=true&${command.map((word) => `command=${word}`).join('&')}`;
  const url = `${kube.connection.server}${path('pods', namespace, 'solo', 'exec')}?${query}`;
  const socket = new WebSocket(url, 'v4.channel.k8s.io', await kube.connection.credentials());
  const channels: string[] = [];
  socket.on(
    'message',
    (data: Buffer) => (channels[data.readUInt8()] = data.subarray(1).toString()),
  );
  await once(socket, 'close');
  return { stdout: channels[1], status: JSON.parse(channels[3] ?? '') };
}
