import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { defaultCertDir } from '../../admission/webhook-server.js';
import { Refusal } from '../../core/api/refusal.js';
import { path } from '../../core/objects/paths.js';
import { mapValues } from '../../core/objects/template.js';
import type { Kube } from '../../kube/client.js';
import { apply } from './cluster.js';
import {
  type KeyPair,
  evictionTokenOf,
  isForeign,
  isValidFor,
  makeKeyPair,
  withCertificate,
} from '../../admission/certificate.js';
import {
  type WebhookAddress,
  WEBHOOK_CONFIGURATION,
  WEBHOOK_PATH,
  webhookConfiguration,
} from '../../admission/webhook-configuration.js';

export interface WebhookOptions {
  /** For a worker outside the cluster. */
  webhookUrl?: string;
  certDir?: string;
  /** For workers inside it. */
  service?: string;
  namespace?: string;
}

export interface Configuration {
  webhooks?: { name: string; clientConfig: { caBundle?: string } }[];
}

/** Where workers find their certificate. */
interface CertificateStore {
  name: string;
  read(): Promise<Partial<KeyPair>>;
  write(pair: KeyPair): Promise<void>;
}

/** Checks the flags, and returns what sets up the certificate and the webhook. */
export async function prepareWebhook(
  kube: Kube,
  url: URL | undefined,
  { certDir, service: name = 'stayput', namespace = kube.connection.namespace }: WebhookOptions,
  installation: string,
): Promise<() => Promise<string[]>> {
  const service = { namespace, name, path: WEBHOOK_PATH, port: 443 };
  if (!url && !(await kube.find(path('services', namespace, name)))) {
    throw new Refusal(
      `There is no Service ${namespace}/${name} through which to reach the workers. Name it with --service and -n or, for a worker outside the cluster, give --webhook-url.`,
    );
  }
  const host = url ? url.hostname.replace(/^\[|\]$/g, '') : `${name}.${namespace}.svc`;
  const store = url
    ? directoryStore(certDir ?? defaultCertDir())
    : secretStore(kube, namespace, `${name}-webhook-tls`);
  const found = await store.read();
  if (isForeign(found) && !isValidFor(found, host)) {
    throw new Refusal(
      `${store.name} holds a certificate that Stayput did not make, and that is not valid for ${host} for another 90 days. Renew it, or remove it to have one made.`,
    );
  }
  const pair = isValidFor(found, host) ? found : await makeKeyPair(host);
  if (pair !== found) await store.write(pair);
  return async () => {
    await applyWebhook(kube, pair, url ? { url: url.href } : { service }, installation);
    return [
      `${pair === found ? 'Kept the' : 'Made a'} certificate for ${host} in ${store.name}`,
      `Applied the webhook ${WEBHOOK_CONFIGURATION}, which calls ${url?.href ?? `Service ${namespace}/${name}`}`,
    ];
  };
}

async function applyWebhook(
  kube: Kube,
  pair: KeyPair,
  address: WebhookAddress,
  installation: string,
): Promise<void> {
  const resource = 'mutatingwebhookconfigurations';
  const at = path(resource, undefined, WEBHOOK_CONFIGURATION);
  const { webhooks = [] } = (await kube.find<Configuration>(at)) ?? {};
  const installed = webhooks[0]?.clientConfig;
  const bundle = atob(installed?.caBundle ?? '');
  const caBundle = btoa(withCertificate(bundle, pair['tls.crt']));
  const clientConfig = { caBundle, ...address };
  // Server-side apply cannot remove a `url` or `service` that another manager owns, and a webhook
  // may not have both.
  if (installed && ('url' in address ? 'service' : 'url') in installed) {
    const swaps = webhooks.map((_, index) => ({
      op: 'replace',
      path: `/webhooks/${index}/clientConfig`,
      value: clientConfig,
    }));
    await kube.patch(at, swaps, { as: 'json' });
  }
  await apply(
    kube,
    resource,
    WEBHOOK_CONFIGURATION,
    webhookConfiguration(clientConfig, installation, evictionTokenOf(pair)),
  );
}

export function parseUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'https:' || url.search || url.hash || url.username) {
    throw new Refusal(`--webhook-url must be like https://HOST:PORT (got "${text}").`);
  }
  if (url.pathname === '/') url.pathname = WEBHOOK_PATH;
  return url;
}

function directoryStore(dir: string): CertificateStore {
  const read = (file: string): Promise<string | undefined> =>
    readFile(join(dir, file), 'utf8').catch(() => undefined);
  return {
    name: dir,
    read: async () => ({ 'tls.crt': await read('tls.crt'), 'tls.key': await read('tls.key') }),
    async write(pair) {
      try {
        await mkdir(dir, { recursive: true, mode: 0o700 });
        await writeFile(join(dir, 'tls.key'), pair['tls.key'], { mode: 0o600 });
        await writeFile(join(dir, 'tls.crt'), pair['tls.crt']);
      } catch (error) {
        throw new Refusal(`Cannot keep the certificate in ${dir}: ${(error as Error).message}`);
      }
    },
  };
}

export function secretStore(kube: Kube, namespace: string, name: string): CertificateStore {
  type Secret = { data?: Record<string, string> };
  return {
    name: `Secret ${namespace}/${name}`,
    async read() {
      const secret = await kube.find<Secret>(path('secrets', namespace, name));
      return mapValues(secret?.data ?? {}, (value) => atob(value));
    },
    async write(pair) {
      const data = mapValues({ ...pair }, (value) => btoa(value));
      const secret = { apiVersion: 'v1', kind: 'Secret', type: 'kubernetes.io/tls', data };
      await apply(kube, 'secrets', name, { ...secret, metadata: { name } }, namespace);
    },
  };
}
