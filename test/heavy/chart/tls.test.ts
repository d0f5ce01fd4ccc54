import { randomBytes } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import { expect, statefulSet, test } from '../../harness/index.js';
import { CODEC } from './payloads.js';
import { Release } from './release.js';
import { SERVER_NAME, certificate, tlsFront } from './tls-front.js';

test("the chart's worker and the command speak mTLS, with a codec", async ({ cluster }) => {
  const ca = await certificate('authority');
  const [client, front, cache] = await Promise.all([
    certificate('client', ca),
    tlsFront(cluster.sandbox.temporalAddress, ca, { mutual: true }),
    cluster.deploy(statefulSet({ replicas: 1 })),
  ]);
  cluster.afterwards(front.close);
  const stringData = { 'ca.crt': ca.cert, 'tls.crt': client.cert, 'tls.key': client.key };
  await cluster.create('secrets', { metadata: { name: 'temporal' }, stringData });
  const data = { 'codec.mjs': await readFile(CODEC, 'utf8') };
  await cluster.create('configmaps', { metadata: { name: 'codec' }, data });
  const CODEC_KEYS = randomBytes(32).toString('hex');
  const release = await Release.install(cluster, {
    namespaces: [cluster.namespace],
    temporal: {
      address: front.address,
      tls: { caSecret: 'temporal', clientSecret: 'temporal', serverName: SERVER_NAME },
    },
    codec: { configMap: 'codec' },
    env: [{ name: 'CODEC_KEYS', value: CODEC_KEYS }],
  });
  await release.startWorker();

  const anonymous = {
    CODEC_KEYS,
    STAYPUT_CODEC: CODEC,
    STAYPUT_TASK_QUEUE: release.taskQueue,
    TEMPORAL_ADDRESS: front.address,
    TEMPORAL_TLS: 'true',
    TEMPORAL_TLS_SERVER_NAME: SERVER_NAME,
    TEMPORAL_TLS_SERVER_CA_CERT_DATA: ca.cert,
  };
  const env = {
    ...anonymous,
    TEMPORAL_TLS_CLIENT_CERT_DATA: client.cert,
    TEMPORAL_TLS_CLIENT_KEY_DATA: client.key,
  };
  const args = ['rollout', 'sts/cache', '--worker-timeout', '60s', '--image'];
  const refused = await cluster.stayput([...args, 'app=cache:3'], { env: anonymous });
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining(front.address) });
  expect(await cluster.stayput([...args, 'app=cache:2'], { env })).toMatchObject({ code: 0 });
  expect(await cache.images()).toEqual(['cache:2']);

  const probe = async (route: string) => {
    const response = await fetch(`http://127.0.0.1:${release.ports.health}${route}`);
    return `${response.status} ${await response.text()}`;
  };
  expect(await probe('/readyz')).toBe('200 ok\n');
  front.close();
  const routes = ['/readyz', '/readyz?exclude=temporal', '/healthz', '/metrics'];
  expect(await Promise.all(routes.map(probe))).toEqual([
    '503 temporal does not answer\n',
    '200 ok\n',
    '200 ok\n',
    expect.stringContaining('stayput_dependency_up{dependency="temporal"} 0'),
  ]);
});

test('a worker takes a server whose authority it knows, and no other', async ({ cluster }) => {
  const [ca, stranger] = await Promise.all([certificate('authority'), certificate('stranger')]);
  const front = await tlsFront(cluster.sandbox.temporalAddress, ca, { mutual: false });
  cluster.afterwards(front.close);
  const worker = ({ cert }: { cert: string }) =>
    cluster.stayput(['worker', '--namespaces', cluster.namespace], {
      namespace: false,
      env: {
        STAYPUT_TASK_QUEUE: `queue-${cluster.namespace}`,
        TEMPORAL_ADDRESS: front.address,
        TEMPORAL_TLS: 'true',
        TEMPORAL_TLS_SERVER_NAME: SERVER_NAME,
        TEMPORAL_TLS_SERVER_CA_CERT_DATA: cert,
        TEMPORAL_API_KEY: 'not-to-be-logged',
      },
    });
  const [output, refused] = await Promise.all([
    worker(ca).prints('worker ready'),
    worker(stranger),
  ]);
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('UnknownIssuer') });
  expect(output + refused.stdout + refused.stderr).not.toContain('not-to-be-logged');
});
