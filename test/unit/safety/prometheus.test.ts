import { once } from 'node:events';
import { type RequestListener, createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { queryRange } from '../../../activities/checks/prometheus.js';
import { loadPrometheus } from '../../../worker/prometheus-settings.js';

async function askThrough(proxy: RequestListener, settings = {}) {
  const server = createServer(proxy);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const url = `http://me:p%40ss@127.0.0.1:${(server.address() as AddressInfo).port}/prom/`;
  return queryRange(
    { url, ...settings },
    'up',
    { first: 0, last: 0, every: 1000 },
    new AbortController().signal,
  );
}

test("the address's path and credentials are used", async () => {
  const series = await askThrough(({ url, headers: { authorization } }, response) => {
    const result = [{ metric: { url, authorization } }];
    response.end(JSON.stringify({ status: 'success', data: { result } }));
  });
  expect(series).toEqual([
    { metric: { url: '/prom/api/v1/query_range', authorization: `Basic ${btoa('me:p@ss')}` } },
  ]);
});

test("a proxy's login page is no answer", async () => {
  await expect(askThrough((_, response) => response.end('<h1>Sign in</h1>'))).rejects.toThrow(
    'HTTP 200 <h1>Sign in</h1>',
  );
});

const success = { status: 'success', data: { result: [{ values: [[0, '1']] }] } };
const answering =
  (status: number, body: object | string): RequestListener =>
  (_, response) =>
    response.writeHead(status).end(typeof body === 'string' ? body : JSON.stringify(body));

test.for([
  [401, 'who are you', 'NoAccess'],
  [403, { status: 'error', errorType: 'bad_data' }, 'NoAccess'],
  [404, 'page not found', 'NoAccess'],
  [302, '', 'NoAccess'],
  [200, { status: 'success', data: { result: [null] } }, 'NoAccess'],
  [400, { status: 'error', errorType: 'bad_data' }, 'BadQuery'],
  [200, { ...success, warnings: ['a store is away'] }, 'PartialAnswer'],
  [200, { ...success, isPartial: true }, 'PartialAnswer'],
  [429, 'slow down', 'Error'],
  [503, success, 'Error'],
] as const)('HTTP %i with %j fails as %s', async ([status, body, name]) => {
  await expect(askThrough(answering(status, body))).rejects.toMatchObject({ name });
});

test('infos never make an answer partial, and ignoring warnings does not ignore isPartial', async () => {
  const whole = { ...success, infos: ['a hint'], warnings: [], isPartial: false };
  expect(await askThrough(answering(200, whole))).toEqual(success.data.result);
  const ask = (more: object) =>
    askThrough(answering(200, { ...success, ...more }), { ignoreWarnings: true });
  expect(await ask({ warnings: ['a hint'] })).toEqual(success.data.result);
  await expect(ask({ isPartial: true })).rejects.toThrow('partial');
});

test('a header that a gateway repeats is kept out of the error', async () => {
  const echo: RequestListener = ({ headers }, response) =>
    response.writeHead(502).end(`${headers.authorization} ${headers['x-key']}`);
  const headers = { authorization: 'Bearer first-secret', 'x-key': 'second-secret' };
  await expect(askThrough(echo, { headers })).rejects.toThrow(
    /^HTTP 502 Bearer \[redacted] \[redacted]$/,
  );
});

const prometheusUrl = 'http://127.0.0.1:1';

test("headers come from the environment and from flags, and a flag's wins", async () => {
  const env = { STAYPUT_PROMETHEUS_HEADERS: 'Authorization: Bearer a\r\nX-Scope-OrgID: one\n' };
  const options = { prometheusUrl, prometheusHeader: ['x-scope-orgid:two|three, four'] };
  expect((await loadPrometheus(options, env))?.headers).toEqual({
    authorization: 'Bearer a',
    'x-scope-orgid': 'two|three, four',
  });
});

test.for([
  [{ prometheusUrl: 'secret:9090' }, 'must begin with http'],
  [{ prometheusHeader: ['A: secret'] }, 'need --prometheus-url'],
  [{ prometheusUrl, prometheusHeader: ['Bearer secret'] }, 'must be like "Name: value"'],
  [{ prometheusUrl, prometheusHeader: ['A: secret\r\nB: c'] }, 'must be like "Name: value"'],
  [{ prometheusUrl, prometheusTokenFile: 'absent' }, 'absent cannot be read (ENOENT)'],
  [{ prometheusUrl: 'http://me:secret@127.0.0.1', prometheusTokenFile: 'a' }, 'only one of'],
])('the settings %j are refused', async ([options, why]) => {
  const loading = loadPrometheus(options, {});
  await expect(loading).rejects.toThrow(why);
  await expect(loading).rejects.not.toThrow('secret');
});
