import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { vi } from 'vitest';
import { makeKeyPair } from '../../../admission/certificate.js';
import { path, pod } from '../../harness/index.js';

const DRY_RUN = { query: { dryRun: 'All' } };

/** Has the API server pass this namespace's new pods through `mutate`, which returns a JSON patch. */
export function mutateNewPods(cluster, mutate) {
  return review(
    cluster,
    { apiGroups: [''], operations: ['CREATE'], resources: ['pods'] },
    ({ object }) => mutate(object),
    () => cluster.kube.create(path('pods', cluster.namespace), pod(), DRY_RUN),
  );
}

/** Has each status that this StatefulSet's controller writes take that long to arrive. */
export function delayStatus(cluster, workload, ms) {
  return review(
    cluster,
    { apiGroups: ['apps'], operations: ['UPDATE'], resources: ['statefulsets/status'] },
    ({ userInfo }) => (userInfo.username.endsWith('-controller') ? sleep(ms, []) : []),
    () => cluster.kube.patch(`${workload.path}/status`, {}, DRY_RUN),
  );
}

/** Resolves once `probe` has reached the new webhook. */
async function review(cluster, rule, mutate, probe) {
  const { 'tls.key': key, 'tls.crt': cert } = await makeKeyPair('127.0.0.1');
  let calls = 0;
  const server = createServer({ key, cert }, async (request, response) => {
    const { apiVersion, kind, request: asked } = await json(request);
    calls++;
    const patch = btoa(JSON.stringify(await mutate(asked)));
    response.setHeader('Content-Type', 'application/json');
    response.end(
      JSON.stringify({
        apiVersion,
        kind,
        response: { uid: asked.uid, allowed: true, patchType: 'JSONPatch', patch },
      }),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const name = cluster.namespace;
  await cluster.kube.create(path('mutatingwebhookconfigurations'), {
    metadata: { name },
    webhooks: [
      {
        name: 'mutate.test.example',
        clientConfig: {
          url: `https://127.0.0.1:${server.address().port}`,
          caBundle: btoa(cert),
        },
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
        rules: [{ ...rule, apiVersions: ['v1'] }],
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
      },
    ],
  });
  cluster.afterwards(async () => {
    await cluster.kube.delete(path('mutatingwebhookconfigurations', undefined, name));
    server.close().closeAllConnections();
  });
  await vi.waitUntil(() => probe().then(() => calls), 60_000);
}
