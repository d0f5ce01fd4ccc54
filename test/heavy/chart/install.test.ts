import { expect, path, test } from '../../harness/index.js';
import { certificate } from './tls-front.js';

test("install does not overwrite another application's certificate", async ({ cluster }) => {
  const { cert, key } = await certificate('shop.test');
  const data = { 'tls.crt': btoa(cert), 'tls.key': btoa(key) };
  const metadata = { name: 'shop-webhook-tls' };
  await cluster.create('secrets', { metadata, type: 'kubernetes.io/tls', data });
  await cluster.create('services', {
    metadata: { name: 'shop' },
    spec: { ports: [{ port: 443 }] },
  });

  const { code, stderr } = await cluster.stayput(['install', '--service', 'shop']);
  expect(stderr).toContain('shop-webhook-tls holds a certificate that Stayput did not make');
  expect(code).toBe(2);
  const secret = await cluster.kube.get<{ data: object }>(
    path('secrets', cluster.namespace, metadata.name),
  );
  expect(secret.data).toEqual(data);
});
