import type { Container, Pod } from '../../core/objects/objects.js';
import type { SimulatedCluster } from './cluster.js';

/** The files of a pod's ConfigMap volumes. A kubelet writes them anew when the pod changes. */
export class ConfigFiles {
  private byVolume = new Map<string, Record<string, string>>();

  constructor(private readonly cluster: SimulatedCluster) {}

  refresh({ metadata, spec }: Pod, afterMs: number): void {
    const volumes = (spec.volumes ?? []).filter(({ configMap }) => configMap);
    const write = (): void => {
      const dataOf = (name = ''): Record<string, string> =>
        this.cluster.configMap(metadata.namespace, name)?.data ?? {};
      this.byVolume = new Map(
        volumes.map(({ name, configMap }) => [name, dataOf(configMap?.name)]),
      );
    };
    if (volumes.length > 0) setTimeout(write, afterMs);
  }

  read({ volumeMounts = [] }: Container, file: string): string | undefined {
    const mount = volumeMounts.find(({ mountPath }) => file.startsWith(`${mountPath}/`));
    return mount && this.byVolume.get(mount.name)?.[file.slice(mount.mountPath.length + 1)];
  }
}
