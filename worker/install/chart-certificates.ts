import {
  evictionTokenOf,
  isValidFor,
  makeKeyPair,
  makeSignedKeyPair,
  withCertificate,
} from '../../admission/certificate.js';
import { WEBHOOK_PATH } from '../../admission/webhook-configuration.js';
import { Refusal } from '../../core/api/refusal.js';
import { EVICTION_WEBHOOK } from '../../core/disruption/role.js';
import { path } from '../../core/objects/paths.js';
import type { Kube } from '../../kube/client.js';
import { type ClusterOptions, inCluster } from './cluster.js';
import { type Configuration, secretStore } from './webhook.js';

export interface CertificateOptions extends ClusterOptions {
  namespace?: string;
  /** The workers' Service. */
  service?: string;
  temporalService?: string;
}

/**
 * Makes the certificates of a chart that was rendered without a cluster, as by Argo CD. It keeps
 * those that exist, since running pods use them. Returns what it did.
 */
export async function makeCertificates(options: CertificateOptions): Promise<string[]> {
  const { service, temporalService } = options;
  if (!service && !temporalService) throw new Refusal('Give --service or --temporal-service.');
  return inCluster(options, 'make the certificates', async (kube) => {
    const { namespace = kube.connection.namespace } = options;
    return [
      ...(temporalService ? [await forTemporal(kube, namespace, temporalService)] : []),
      ...(service ? [await forWebhook(kube, namespace, service)] : []),
    ];
  });
}

async function forTemporal(kube: Kube, namespace: string, service: string): Promise<string> {
  const store = secretStore(kube, namespace, `${service}-cert`);
  if ((await store.read())['tls.crt']) return `Kept the certificate in ${store.name}`;
  await store.write(await makeSignedKeyPair(service));
  return `Made a certificate for ${service} in ${store.name}`;
}

async function forWebhook(kube: Kube, namespace: string, service: string): Promise<string> {
  const host = `${service}.${namespace}.svc`;
  const store = secretStore(kube, namespace, `${service}-webhook-cert`);
  const at = path('mutatingwebhookconfigurations', undefined, `${service}-pins`);
  const { webhooks = [] } = await kube.get<Configuration>(at);
  const installed = webhooks[0]?.clientConfig;
  const found = await store.read();
  const pair = isValidFor(found, host) ? found : await makeKeyPair(host);
  const value = btoa(withCertificate(atob(installed?.caBundle ?? ''), pair['tls.crt']));
  // The API server must trust a certificate before a worker serves it.
  const trust = webhooks.map((_, index) => ({
    op: 'add',
    path: `/webhooks/${index}/clientConfig/caBundle`,
    value,
  }));
  const evictions = webhooks.findIndex(({ name }) => name === EVICTION_WEBHOOK);
  const token = {
    op: 'add',
    path: `/webhooks/${evictions}/clientConfig/service/path`,
    value: `${WEBHOOK_PATH}/${evictionTokenOf(pair) ?? ''}`,
  };
  await kube.patch(at, [...trust, token], { as: 'json' });
  if (pair === found) return `Kept the certificate in ${store.name}`;
  await store.write(pair);
  return `Made a certificate for ${host} in ${store.name}`;
}
