import { once } from 'node:events';
import { mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:http';
import https from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { queryRange } from '../../../activities/checks/prometheus.js';
import { serveWebhook } from '../../../admission/webhook-server.js';
import { CheckEvaluator } from '../../../core/hooks/checks.js';
import type { Kube } from '../../../kube/client.js';
import { freePort } from '../../../local/processes/ports.js';
import { makeKeyPair } from '../../../admission/certificate.js';
import { expectBothOutcomes, expectClear, forAllAsync } from './fuzzing.js';
import { mistyped, mutated } from './inputs.js';

function damaged(valid: object): fc.Arbitrary<string> {
  const values = mutated(valid).map((value) => JSON.stringify(value));
  return fc.oneof({ arbitrary: values, weight: 4 }, mistyped([JSON.stringify(valid)]));
}

test("Prometheus' answer is judged or explained, and passes only with a value in bounds", async () => {
  let reply = { status: 200, body: '' };
  const server = createServer((_, response) => response.writeHead(reply.status).end(reply.body));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  const moments = { first: 60_000, last: 60_000, every: 1000 };
  const result = [{ metric: { pod: 'a' }, values: [[60, '0.25']] }];
  const bodies = fc.oneof(
    {
      arbitrary: damaged({ status: 'success', data: { resultType: 'matrix', result } }),
      weight: 4,
    },
    damaged({ status: 'error', errorType: 'bad_data', error: 'parse error at char 3' }),
  );
  const replies = fc.record({ status: fc.constantFrom(200, 200, 200, 400, 503), body: bodies });

  const passed: boolean[] = [];
  await forAllAsync(
    replies,
    async (given) => {
      reply = given;
      const series = await queryRange({ url }, 'up', moments, new AbortController().signal).catch(
        (error: Error) => {
          expect(['Error', 'BadQuery', 'NoAccess', 'PartialAnswer']).toContain(error.name);
          expectClear(`Prometheus: ${error.message}`);
        },
      );
      if (!series) return;
      const failure = new CheckEvaluator({ name: 'errors', query: 'up', max: 0.5 }, 0).failureIn(
        series,
        moments,
      );
      passed.push(failure === undefined);
      if (failure !== undefined) return expectClear(failure);
      const samples = series
        .flatMap(({ values = [] }) => values)
        .filter(([at]) => Math.round(at * 1000) === 60_000);
      expect(samples.some(([, value]) => parseFloat(value) <= 0.5)).toBe(true);
    },
    250,
  );
  expectBothOutcomes(passed);
});

test('an empty sample is no zero, so it passes no check', () => {
  const judge = new CheckEvaluator({ name: 'errors', query: 'up', max: 0.5 }, 0);
  const moments = { first: 60_000, last: 60_000, every: 1000 };
  expect(judge.failureIn([{ values: [[60, '']] }], moments)).toContain('was NaN');
});

test('a damaged admission review is turned away, or its pod is admitted', async () => {
  const certDir = await mkdtemp(join(tmpdir(), 'stayput-fuzz-'));
  onTestFinished(() => rm(certDir, { recursive: true }));
  const pair = await makeKeyPair('127.0.0.1');
  for (const [name, content] of Object.entries(pair)) await writeFile(join(certDir, name), content);
  const state = { spec: { policy: 'Required' }, status: { pods: { 'cache-0': 'n1' } } };
  const kube = { get: async () => state } as unknown as Kube;
  const log = { info: () => undefined, warn: () => undefined };
  const port = await freePort();
  const webhook = await serveWebhook({ runtime: { kube, policy: {} }, port, certDir, log });
  const agent = new https.Agent({ keepAlive: true, ca: pair['tls.crt'] });
  onTestFinished(() => {
    agent.destroy();
    return webhook.close();
  });
  const nodeSelectorTerms = [{ matchExpressions: [{ key: 'disk', operator: 'Exists' }] }];
  const object = {
    metadata: {
      name: 'cache-0',
      annotations: { note: 'a' },
      ownerReferences: [{ kind: 'StatefulSet', name: 'cache' }],
    },
    spec: {
      affinity: {
        nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
      },
    },
  };

  const pinned: boolean[] = [];
  await forAllAsync(damaged({ request: { uid: 'a', namespace: 'shop', object } }), async (body) => {
    const request = https.request({ host: '127.0.0.1', port, method: 'POST', agent }).end(body);
    const [response] = await once(request, 'response');
    const answer = await text(response);
    if (response.statusCode === 400) return expect(answer).toContain('AdmissionReview');
    const { uid, allowed, patch } = JSON.parse(answer).response;
    expect({ uid, allowed }).toEqual({ uid: JSON.parse(body).request.uid, allowed: true });
    pinned.push(patch !== undefined);
    if (patch === undefined) return;
    const operations = JSON.parse(Buffer.from(patch, 'base64').toString());
    expect(operations).toMatchObject([
      { path: '/metadata/labels' },
      { path: '/metadata/annotations', value: { 'stayput.dev/pinned-to': 'n1' } },
      { path: '/spec', value: { affinity: {} } },
    ]);
  });
  expectBothOutcomes(pinned);
});
