import { readFile } from 'node:fs/promises';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parse } from 'yaml';
import { drainObjects } from '../../admission/drain-policy.js';
import { guardObjects } from '../../admission/policies.js';
import { wantedObjects } from '../../admission/wanted-policy.js';
import { Refusal } from '../../core/api/refusal.js';
import { listOf } from '../../core/api/text.js';
import { DEFAULT_INSTALLATION, GUARD_GROUP } from '../../core/guard/role.js';
import { type Resource, path } from '../../core/objects/paths.js';
import type { Kube } from '../../kube/client.js';
import { Unreachable, unless } from '../../kube/errors.js';
import { type ClusterOptions, apply, inCluster } from './cluster.js';
import { type WebhookOptions, parseUrl, prepareWebhook } from './webhook.js';

export interface InstallOptions extends ClusterOptions, WebhookOptions {
  guardName?: string;
}

const CRDS = ['persistentpodstates', 'rolloutpolicies', 'rollouts'] as const;
const SERVED_WITHIN_MS = 30_000;

/** Sets up the CRDs, the admission policies and, if asked, the webhook. Safe to run again. Returns what it did. */
export async function install(options: InstallOptions): Promise<string[]> {
  const { webhookUrl, certDir, service, guardName = DEFAULT_INSTALLATION } = options;
  if (webhookUrl !== undefined && service) {
    throw new Refusal('Give --webhook-url or --service, not both.');
  }
  if (webhookUrl === undefined && certDir) throw new Refusal('--cert-dir needs --webhook-url.');
  const url = webhookUrl === undefined ? undefined : parseUrl(webhookUrl);
  return inCluster(options, 'install', async (kube) => {
    const { namespace = kube.connection.namespace } = options;
    const hasWebhook = url ?? service ?? (await kube.find(path('services', namespace, 'stayput')));
    const installWebhook = hasWebhook
      ? await prepareWebhook(kube, url, options, guardName)
      : undefined;
    // The guard comes first, so that no RolloutPolicy is ever written without its check.
    const guard = await installGuard(kube, guardName);
    const crds = await installCrds(kube);
    const pins = (await installWebhook?.()) ?? [
      'Left out the webhook, which keeps lost pods at their step and serves pins. For that, give --service or --webhook-url',
    ];
    return [crds, guard, ...pins];
  });
}

async function installGuard(kube: Kube, name: string): Promise<string> {
  const policies = path('validatingadmissionpolicies');
  if (!(await unless([404], kube.get(policies, { query: { limit: 1 } })))) {
    return 'Left out the guard, which needs Kubernetes 1.30 or later';
  }
  for (const object of [...guardObjects(name), ...drainObjects(name), ...wantedObjects(name)]) {
    const resource = object.kind.endsWith('Binding')
      ? 'validatingadmissionpolicybindings'
      : 'validatingadmissionpolicies';
    await apply(kube, resource, object.metadata.name, object);
  }
  return `Applied the admission policies of the guard ${name}`;
}

async function installCrds(kube: Kube): Promise<string> {
  const root = dirname(createRequire(import.meta.url).resolve('stayput/package.json'));
  for (const plural of CRDS) {
    const crd = parse(await readFile(join(root, 'chart/crds', `${plural}.yaml`), 'utf8')) as object;
    await apply(kube, 'customresourcedefinitions', `${plural}.${GUARD_GROUP}`, crd);
  }
  await Promise.all(CRDS.map((plural) => untilServed(kube, plural)));
  return `Applied the CRDs ${listOf(CRDS.map((plural) => `${plural}.${GUARD_GROUP}`))}`;
}

async function untilServed(kube: Kube, resource: Resource): Promise<void> {
  for (const end = Date.now() + SERVED_WITHIN_MS; Date.now() < end; await sleep(100)) {
    if (await unless([404], kube.get(path(resource), { query: { limit: 1 } }))) return;
  }
  throw new Unreachable('The API server does not serve the new CRDs yet. Run this again.');
}
