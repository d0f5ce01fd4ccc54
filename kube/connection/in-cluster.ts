import { existsSync, readFileSync } from 'node:fs';
import { isIPv6 } from 'node:net';
import { join } from 'node:path';
import type { Context } from './kubeconfig-file.js';

const SERVICE_ACCOUNT = '/var/run/secrets/kubernetes.io/serviceaccount';

/**
 * The pod's own cluster and service account. Undefined outside a pod. The `KubeConfig` of
 * @kubernetes/client-node gets this right, but would add 0.7 s and 75 MB to every worker.
 */
export function inClusterContext(
  env: NodeJS.ProcessEnv,
  folder: string = SERVICE_ACCOUNT,
): Context | undefined {
  const { KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port } = env;
  const tokenFile = join(folder, 'token');
  if (!host || !port || !existsSync(tokenFile)) return undefined;
  const namespaceFile = join(folder, 'namespace');
  const namespace = existsSync(namespaceFile) ? readFileSync(namespaceFile, 'utf8').trim() : '';
  return {
    name: 'in-cluster',
    namespace: env.POD_NAMESPACE || namespace || 'default',
    cluster: {
      server: `https://${isIPv6(host) ? `[${host}]` : host}:${port}`,
      'certificate-authority': join(folder, 'ca.crt'),
    },
    user: { tokenFile },
  };
}
