import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { generate } from 'selfsigned';
import { stringify } from 'yaml';

const users = ['admin', 'stayput-worker', 'nodes', 'controllers', 'scheduler'] as const;

/** These have only the rights that Kubernetes grants them. The other users are administrators. */
const systemNames: Record<string, string> = {
  controllers: 'system:kube-controller-manager',
  scheduler: 'system:kube-scheduler',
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
  const serving = await generate([{ name: 'commonName', value: 'stayput-sandbox' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions: [
      { name: 'basicConstraints', cA: true },
      { name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] },
    ],
  });
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const kubeconfigs = {} as Credentials['kubeconfigs'];
  let tokens = '';
  for (const user of users) {
    const token = randomUUID();
    const name = systemNames[user];
    tokens += name ? `${token},${name},${name}\n` : `${token},${user},${user},system:masters\n`;
    kubeconfigs[user] = await write(`${user}.kubeconfig`, kubeconfig(server, serving.cert, token));
  }
  return {
    certificate: await write('serving.crt', serving.cert),
    key: await write('serving.key', serving.private),
    serviceAccountKey: await write(
      'service-accounts.key',
      privateKey.export({ type: 'sec1', format: 'pem' }).toString(),
    ),
    tokens: await write('tokens.csv', tokens),
    kubeconfigs,
  };
}

function kubeconfig(server: string, certificate: string, token: string): string {
  const name = 'stayput-sandbox';
  return stringify({
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': name,
    clusters: [{ name, cluster: { server, 'certificate-authority-data': btoa(certificate) } }],
    users: [{ name, user: { token } }],
    contexts: [{ name, context: { cluster: name, user: name, namespace: 'default' } }],
  });
}
