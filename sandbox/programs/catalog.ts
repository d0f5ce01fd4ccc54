import { type Release, type Source, arch, atLeast, os } from '../../local/programs/source.js';
import { TEMPORAL } from '../../local/temporal/program.js';

const DEFAULT_KUBERNETES_VERSION = '1.34.3';
export const OLDEST_KUBERNETES_VERSION = '1.29.4';

export type ProgramName =
  | 'etcd'
  | 'kube-apiserver'
  | 'kube-controller-manager'
  | 'kube-scheduler'
  | 'kubectl'
  | 'temporal'
  | 'helm'
  | 'helm3'
  | 'prometheus';

export function kubernetesVersionOf(asked: string | undefined): string {
  const version = asked || process.env.STAYPUT_KUBERNETES_VERSION || DEFAULT_KUBERNETES_VERSION;
  if (!/^v?1\.\d+\.\d+$/.test(version)) {
    throw new Error(`"${version}" is not a Kubernetes version such as 1.34.3.`);
  }
  return version.replace(/^v/, '');
}

export function sourceOf(name: ProgramName, kubernetes: string): Source {
  switch (name) {
    case 'kube-apiserver':
    case 'kube-controller-manager':
    case 'kube-scheduler':
      return {
        versionArgs: ['--version'],
        isSuitable: (output) => output.trim() === `Kubernetes v${kubernetes}`,
        conda: `kubernetes-server=${kubernetes}`,
        release: kubernetesRelease(name, kubernetes),
      };
    case 'kubectl':
      return {
        versionArgs: ['version', '--client'],
        // A suffix marks a vendor's wrapper, which may pick another version for each cluster.
        isSuitable: (output) =>
          /Version: v1\.(\d+)\.\d+$/m.exec(output)?.[1] === kubernetes.split('.')[1],
        conda: `kubernetes-client=${kubernetes}`,
        release: kubernetesRelease(name, kubernetes),
      };
    case 'etcd': {
      const base = 'https://github.com/etcd-io/etcd/releases/download/v3.5.21';
      const folder = `etcd-v3.5.21-${os}-${arch}`;
      return {
        versionArgs: ['--version'],
        isSuitable: atLeast(/etcd Version: (\S+)/, '3.4.16'),
        conda: 'etcd',
        release: {
          url: `${base}/${folder}.${os === 'linux' ? 'tar.gz' : 'zip'}`,
          checksumsUrl: `${base}/SHA256SUMS`,
          member: `${folder}/etcd`,
        },
      };
    }
    case 'temporal':
      return TEMPORAL;
    case 'helm': {
      const url = `https://get.helm.sh/helm-v4.2.0-${os}-${arch}.tar.gz`;
      return {
        versionArgs: ['version', '--short'],
        isSuitable: atLeast(/v([\d.]+)/, '4.0.0'),
        conda: 'kubernetes-helm=4.2.0',
        release: { url, checksumsUrl: `${url}.sha256sum`, member: `${os}-${arch}/helm` },
      };
    }
    case 'helm3': {
      const url = `https://get.helm.sh/helm-v3.19.0-${os}-${arch}.tar.gz`;
      return {
        file: 'helm',
        versionArgs: ['version', '--short'],
        isSuitable: (output) => output.startsWith('v3.'),
        conda: 'kubernetes-helm=3.19.0',
        release: { url, checksumsUrl: `${url}.sha256sum`, member: `${os}-${arch}/helm` },
      };
    }
    case 'prometheus': {
      const base = 'https://github.com/prometheus/prometheus/releases/download/v3.5.0';
      const folder = `prometheus-3.5.0.${os}-${arch}`;
      return {
        versionArgs: ['--version'],
        isSuitable: atLeast(/version ([\d.]+)/, '2.34.0'),
        conda: 'prometheus',
        release: {
          url: `${base}/${folder}.tar.gz`,
          checksumsUrl: `${base}/sha256sums.txt`,
          member: `${folder}/prometheus`,
        },
      };
    }
  }
}

function kubernetesRelease(name: string, version: string): Release {
  const url = `https://dl.k8s.io/release/v${version}/bin/${os}/${arch}/${name}`;
  return { url, checksumsUrl: `${url}.sha256` };
}
