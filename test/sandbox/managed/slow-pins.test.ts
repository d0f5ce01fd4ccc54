import { podPatch } from '../../../admission/pod-review.js';
import { KEYS } from '../../../core/api/keys.js';
import { Kube } from '../../../kube/client.js';
import { expect, pod, test } from '../../harness/index.js';
import { startRelay } from '../../harness/relayed-worker.js';

test('the webhook does the rest of its work when a pin cannot be read', async ({ cluster }) => {
  const kubeconfig = await startRelay(cluster, {
    onRequest: ({ url = '' }, response) =>
      url.includes('persistentpodstates') && !!response.writeHead(503).end(),
  });
  const kube = new Kube({ kubeconfig, attempts: 1 });
  cluster.afterwards(() => kube.close());
  const { metadata, spec } = pod({ annotations: { [KEYS.probeFor]: 'cache' } });
  const ownerReferences = [{ kind: 'StatefulSet', name: 'cache', controller: true }];
  const object = { metadata: { ...metadata, ownerReferences }, spec };
  const request = { uid: '1', namespace: cluster.namespace, object };
  expect(JSON.stringify(await podPatch(kube, { ...request, dryRun: true }))).toContain(
    KEYS.answered,
  );
  await expect(podPatch(kube, request)).rejects.toThrow('503');
});
