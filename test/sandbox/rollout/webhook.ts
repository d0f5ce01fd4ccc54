import { once } from 'node:events';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import { vi } from 'vitest';
import { makeKeyPair } from '../../../admission/certificate.js';
import { path, pod } from '../../harness/index.js';

/** Has the API server pass this namespace's new pods through `mutate`, which returns a JSON patch. */
export async function mutateNewPods(cluster, mutate) {
  const { 'tls.key': key, 'tls.crt': cert } = await makeKeyPair('127.0.0.1');
  let calls = 0;
  const server = createServer({ key, cert }, async (request, response) => {
    const { apiVersion, kind, request: review } = await json(request);
    calls++;
    const patch = btoa(JSON.stringify(mutate(review.object)));
    response.setHeader('Content-Type', 'application/json');
    response.end(
      JSON.stringify({
        apiVersion,
        kind,
        response: { uid: review.uid, allowed: true, patchType: 'JSONPatch', patch },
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
        rules: [
          { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE'], resources: ['pods'] },
        ],
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
      },
    ],
  });
  cluster.afterwards(async () => {
    await cluster.kube.delete(path('mutatingwebhookconfigurations', undefined, name));
    server.close().closeAllConnections();
  });
  const probe = () => cluster.kube.create(path('pods', name), pod(), { query: { dryRun: 'All' } });
  await vi.waitUntil(() => probe().then(() => calls), 60_000);
}
