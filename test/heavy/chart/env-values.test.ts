import { randomBytes } from 'node:crypto';
import { Refusal, type SpecInput, connect } from '../../../client/index.js';
import { type Cluster, expect, path, statefulSet, test } from '../../harness/index.js';
import { CODEC, placesOf } from './payloads.js';

const SECRET = 'hunter2';

/** Rolls a secret out and back, and has the API server reject it in each way that quotes input. */
async function handleSecret(cluster: Cluster, codec?: string) {
  const [worker, cache] = await Promise.all([
    cluster.startWorker(['--log-level', 'debug', ...(codec ? ['--codec', codec] : [])]),
    cluster.deploy(statefulSet({ replicas: 1, env: { PASSWORD: `old-${SECRET}` } })),
  ]);
  const { taskQueue } = worker;
  const address = cluster.sandbox.temporalAddress;
  const stayput = await connect({ address, taskQueue, codec, workerTimeoutMs: 60_000 });
  cluster.afterwards(() => stayput.close());
  const env = { PASSWORD: `new-${SECRET}` };
  const manifest = (app: object) => statefulSet({ replicas: 1, env, app });
  const patch = (app: object) => ({
    spec: { template: { spec: { containers: [{ name: 'app', ...app }] } } },
  });
  const value = `new-${SECRET}`;
  const bad = { resources: { limits: { cpu: 'lots' } } };
  const rejected: SpecInput['change'][] = [
    { manifest: manifest({ imagee: 'cache:2' }) },
    { manifest: manifest(bad) },
    { patch: patch({ ...bad, env: [{ name: 'PASSWORD', value }] }) },
    { patch: patch({ env: [{ value }] }) },
  ];
  const histories = [];
  const messages = [];
  for (const change of rejected) {
    const error = await stayput.start({ target: cache.target, change }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(Refusal);
    messages.push(error.message);
    histories.push(await cache.attach({ worker }).history());
  }
  const change = { manifest: manifest({ image: 'cache:2-crash' }) };
  const started = await stayput.start({ target: cache.target, change, onFailure: 'Rollback' });
  expect((await stayput.follow(started)).phase).toBe('RolledBack');
  histories.push(await cache.attach({ worker }).history());

  const events = await cluster.kube.list(path('events', cluster.namespace));
  expect(messages.filter((message) => message.includes(SECRET))).toEqual([]);
  expect(placesOf(SECRET, { events, log: worker.output() })).toEqual([]);
  return histories;
}

test.concurrent(
  'an env value stays out of logs, Events, summaries and memos',
  async ({ cluster }) => {
    const places = placesOf(SECRET, await handleSecret(cluster));
    expect(places).not.toEqual([]);
    expect(places.filter((place) => !/Attributes\.(input|result)\.payloads/.test(place))).toEqual(
      [],
    );
  },
);

test.concurrent('with a codec it is nowhere in the history', async ({ cluster }) => {
  process.env.CODEC_KEYS = randomBytes(32).toString('hex');
  const histories = await handleSecret(cluster, CODEC);
  expect(placesOf('binary/encrypted', histories)).not.toEqual([]);
  // Nor is anything else about the pods, which a summary, a memo or a failure would give away.
  for (const text of [SECRET, 'cache-0', 'rejects']) expect(placesOf(text, histories)).toEqual([]);
});
