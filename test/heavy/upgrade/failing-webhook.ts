import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { vi } from 'vitest';
import { makeKeyPair } from '../../../admission/certificate.js';
import { PATIENCE_MS } from '../../harness/changes.js';
import { type Cluster, path, statefulSet } from '../../harness/index.js';

/** Makes each new StatefulSet of the namespace fail with a server error, until `repair`. */
export async function failNewStatefulSets(cluster: Cluster) {
  const { 'tls.key': key, 'tls.crt': cert } = await makeKeyPair('127.0.0.1');
  const calls = { admitted: 0, failed: 0 };
  let broken = true;
  const server = createServer({ key, cert }, async (request, response) => {
    const review = (await json(request)) as { request: { uid: string; dryRun: boolean } };
    const fails = broken && !review.request.dryRun;
    calls[fails ? 'failed' : 'admitted']++;
    cluster.changes.notify();
    response.writeHead(fails ? 503 : 200, { 'Content-Type': 'application/json' });
    response.end(
      JSON.stringify({ ...review, response: { uid: review.request.uid, allowed: true } }),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const name = cluster.namespace;
  const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const rule = { apiGroups: ['apps'], apiVersions: ['v1'], resources: ['statefulsets'] };
  await cluster.kube.create(path('mutatingwebhookconfigurations'), {
    metadata: { name },
    webhooks: [
      {
        name: 'fail.test.example',
        clientConfig: { url, caBundle: btoa(cert) },
        namespaceSelector: { matchLabels: { 'kubernetes.io/metadata.name': name } },
        rules: [{ ...rule, operations: ['CREATE'] }],
        sideEffects: 'None',
        admissionReviewVersions: ['v1'],
      },
    ],
  });
  cluster.afterwards(async () => {
    await cluster.kube.delete(path('mutatingwebhookconfigurations', undefined, name));
    server.close().closeAllConnections();
  });
  // The API server takes a moment to start calling a new webhook.
  const query = { dryRun: 'All' };
  await vi.waitUntil(async () => {
    await cluster.kube.create(path('statefulsets', name), statefulSet({ name: 'probe' }), {
      query,
    });
    return calls.admitted > 0;
  }, PATIENCE_MS);
  return {
    hasFailed: () => cluster.until(() => calls.failed > 0),
    repair: () => void (broken = false),
  };
}
