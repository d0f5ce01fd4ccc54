import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { makeKeyPair } from '../admission/certificate.js';

export const WORKER_USER = 'stayput-worker';
/** Stands for the chart's own namespace, where workers test the guard. */
export const WORKER_NAMESPACE = 'stayput';

const users = ['admin', WORKER_USER, 'nodes', 'controllers', 'scheduler'] as const;

const identities: Record<(typeof users)[number], { name: string; group?: string }> = {
  admin: { name: 'admin', group: 'system:masters' },
  // The group gives it a service account's share of a busy API server.
  [WORKER_USER]: { name: WORKER_USER, group: 'system:serviceaccounts' },
  nodes: { name: 'nodes', group: 'system:masters' },
  controllers: { name: 'system:kube-controller-manager' },
  scheduler: { name: 'system:kube-scheduler' },
};

export interface Credentials {
  certificate: string;
  key: string;
  serviceAccountKey: string;
  tokens: string;
  kubeconfigs: Record<(typeof users)[number], string>;
}

/** Writes the keys and kubeconfigs of a cluster, and returns their paths. */
export async function writeCredentials(dir: string, server: string): Promise<Credentials> {
  const write = async (name: string, content: string): Promise<string> => {
    await writeFile(join(dir, name), content, { mode: 0o600 });
    return join(dir, name);
  };
  const serving = await makeKeyPair('127.0.0.1');
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const kubeconfigs = {} as Credentials['kubeconfigs'];
  let tokens = '';
  for (const user of users) {
    const token = randomUUID();
    const { name, group } = identities[user];
    tokens += `${token},${name},${name}${group ? `,${group}` : ''}\n`;
    const namespace = user === WORKER_USER ? WORKER_NAMESPACE : 'default';
    const config = kubeconfig(server, serving['tls.crt'], token, namespace);
    kubeconfigs[user] = await write(`${user}.kubeconfig`, config);
  }
  return {
    certificate: await write('serving.crt', serving['tls.crt']),
    key: await write('serving.key', serving['tls.key']),
    serviceAccountKey: await write(
      'service-accounts.key',
      privateKey.export({ type: 'sec1', format: 'pem' }).toString(),
    ),
    tokens: await write('tokens.csv', tokens),
    kubeconfigs,
  };
}

function kubeconfig(server: string, certificate: string, token: string, namespace: string): string {
  const name = 'stayput-sandbox';
  return stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster: { server, 'certificate-authority-data': btoa(certificate) } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace } }],
  });
}
