import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Refusal } from '../../core/api/refusal.js';
import { type Resource, path } from '../../core/kube/paths.js';
import { mapValues } from '../../core/kube/template.js';
import { Kube } from '../../kube/client.js';
import { Unreachable, hasCode, isRejection, unless } from '../../kube/errors.js';
import {
  type KeyPair,
  defaultCertDir,
  isForeign,
  isValidFor,
  makeKeyPair,
  withCertificate,
} from './certificate.js';
import {
  POD_STATE_CRD,
  WEBHOOK_CONFIGURATION,
  WEBHOOK_PATH,
  webhookConfiguration,
} from './objects.js';

export interface InstallOptions {
  kubeconfig?: string;
  context?: string;
  /** For a worker outside the cluster. */
  webhookUrl?: string;
  certDir?: string;
  /** For workers inside it. */
  service?: string;
  namespace?: string;
}

interface Configuration {
  webhooks?: { clientConfig: { caBundle?: string } }[];
}

/** Where workers find their certificate. */
interface CertificateStore {
  name: string;
  read(): Promise<Partial<KeyPair>>;
  write(pair: KeyPair): Promise<void>;
}

const SERVED_WITHIN_MS = 30_000;

/** Sets up the CRD, a certificate and the webhook. Safe to run again. Returns what it did. */
export async function install(options: InstallOptions): Promise<string[]> {
  const { webhookUrl, certDir, service } = options;
  if (webhookUrl !== undefined && service) {
    throw new Refusal('Give --webhook-url or --service, not both.');
  }
  if (webhookUrl === undefined && certDir) throw new Refusal('--cert-dir needs --webhook-url.');
  const url = webhookUrl === undefined ? undefined : parseUrl(webhookUrl);
  const kube = new Kube({ kubeconfig: options.kubeconfig, context: options.context });
  try {
    return await installWith(kube, url, options);
  } catch (error) {
    if (!isRejection(error) && !hasCode(error, 404)) throw error;
    throw new Refusal(`Cannot install pins: ${error.message}`);
  } finally {
    kube.close();
  }
}

async function installWith(
  kube: Kube,
  url: URL | undefined,
  { certDir, service: name = 'stayput', namespace = kube.connection.namespace }: InstallOptions,
): Promise<string[]> {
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

  await apply(kube, 'customresourcedefinitions', POD_STATE_CRD.metadata.name, POD_STATE_CRD);
  await untilServed(kube);

  const resource = 'mutatingwebhookconfigurations';
  const at = path(resource, undefined, WEBHOOK_CONFIGURATION);
  const installed = (await kube.find<Configuration>(at))?.webhooks?.[0]?.clientConfig;
  const bundle = atob(installed?.caBundle ?? '');
  const caBundle = btoa(withCertificate(bundle, pair['tls.crt']));
  const clientConfig = { caBundle, ...(url ? { url: url.href } : { service }) };
  // Server-side apply cannot remove a `url` or `service` that another manager owns, and a webhook
  // may not have both.
  if (installed && (url ? 'service' : 'url') in installed) {
    const swap = { op: 'replace', path: '/webhooks/0/clientConfig', value: clientConfig };
    await kube.patch(at, [swap], { as: 'json' });
  }
  await apply(kube, resource, WEBHOOK_CONFIGURATION, webhookConfiguration(clientConfig));
  return [
    `${pair === found ? 'Kept the' : 'Made a'} certificate for ${host} in ${store.name}`,
    `Applied the CRD ${POD_STATE_CRD.metadata.name}`,
    `Applied the webhook ${WEBHOOK_CONFIGURATION}, which calls ${url?.href ?? `Service ${namespace}/${name}`}`,
  ];
}

function parseUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol !== 'https:' || url.search || url.hash || url.username) {
    throw new Refusal(`--webhook-url must be like https://HOST:PORT (got "${text}").`);
  }
  if (url.pathname === '/') url.pathname = WEBHOOK_PATH;
  return url;
}

function apply(
  kube: Kube,
  resource: Resource,
  name: string,
  object: object,
  namespace?: string,
): Promise<unknown> {
  const options = { as: 'apply', query: { force: true } } as const;
  return kube.patch(path(resource, namespace, name), object, options);
}

async function untilServed(kube: Kube): Promise<void> {
  for (const end = Date.now() + SERVED_WITHIN_MS; Date.now() < end; await sleep(100)) {
    if (await unless([404], kube.get(path('persistentpodstates'), { query: { limit: 1 } }))) return;
  }
  throw new Unreachable('The API server does not serve the new CRD yet. Run this again.');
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

function secretStore(kube: Kube, namespace: string, name: string): CertificateStore {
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
