import { once } from 'node:events';
import { type RequestListener, createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';
import { describe, expect, onTestFinished, test } from 'vitest';
import { queryRange } from '../../../activities/checks/prometheus.js';
import { watchChecks } from '../../../activities/checks/watch.js';
import type { Runtime } from '../../../activities/runtime.js';
import { milliseconds } from '../../../core/api/duration.js';
import { loadPrometheus } from '../../../worker/prometheus-settings.js';
import { inActivity } from './in-activity.js';

async function serve(listener: RequestListener): Promise<string> {
  const server = createServer(listener);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return `http://me:p%40ss@127.0.0.1:${(server.address() as AddressInfo).port}/prom/`;
}

async function askThrough(proxy: RequestListener, settings = {}) {
  const url = await serve(proxy);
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

const NOT_A_COUNTER =
  'PromQL info: metric might not be a counter, name does not end in _total/_sum/_count/_bucket: "errors"';
const STORE_AWAY = 'receive series from Addr: 10.0.0.7:10901: rpc error: code = Unavailable';
/** A distributed Thanos joins all that another querier said into one warning. */
const remote = (...warnings: string[]) =>
  `remote query warning (10.0.0.8:10901): ${warnings.join(', ')}`;

test.for([
  ['Thanos', [NOT_A_COUNTER]],
  ['Prometheus 2', [`${NOT_A_COUNTER} (1:10)`]],
  ['a distributed Thanos', [remote(NOT_A_COUNTER, NOT_A_COUNTER)]],
  ['two levels of Thanos', [remote(remote(NOT_A_COUNTER), remote(NOT_A_COUNTER))]],
] as const)('a hint that %s puts among the warnings is ignored', async ([, warnings]) => {
  expect(await askThrough(answering(200, { ...success, warnings }))).toEqual(success.data.result);
});

test.for([
  [[NOT_A_COUNTER, STORE_AWAY], 'warns: receive series'],
  [[remote(NOT_A_COUNTER, STORE_AWAY)], 'warns: remote query warning'],
  [[remote(STORE_AWAY, NOT_A_COUNTER)], 'warns: remote query warning'],
  [[NOT_A_COUNTER, '3 more annotations omitted'], 'warns: 3 more'],
  [['PromQL warning: bucket label "le" is missing or has a malformed value'], 'warns: PromQL w'],
] as const)('a hint hides no warning that data is missing (%#)', async ([warnings, quoted]) => {
  await expect(askThrough(answering(200, { ...success, warnings }))).rejects.toMatchObject({
    name: 'PartialAnswer',
    message: expect.stringContaining(quoted),
  });
});

describe('VictoriaMetrics', () => {
  test.for([
    [400, 'duration: unexpected token ""; want valid duration; unparsed data: ""', 'BadQuery'],
    [422, 'duration: unexpected token ""; want valid duration; unparsed data: ""', 'BadQuery'],
    [422, 'unparsed data left: "b"', 'BadQuery'],
    [422, 'unsupported function "nope"', 'BadQuery'],
    [422, 'timeout exceeded during query execution: 30.000 seconds', 'Error'],
  ] as const)('answers %i with %s, which fails as %s', async ([status, cause, name]) => {
    const error = `error when executing query="up" on the time range (start=0, end=0, step=1000): ${cause}`;
    const body = { status: 'error', errorType: `${status}`, error };
    await expect(askThrough(answering(status, body))).rejects.toMatchObject({ name });
  });

  /** It leaves out the points that are younger than `latency_offset`, which is 30s unless given. */
  const withClockBehind =
    (lagMs: number): RequestListener =>
    async (request, response) => {
      const form = new URLSearchParams(await text(request));
      const newest = Date.now() - lagMs - milliseconds(form.get('latency_offset') ?? '30s');
      const values = [];
      const [start, end, step] = ['start', 'end', 'step'].map((key) => Number(form.get(key)));
      for (let at = start; at <= end && at * 1000 <= newest; at += step) values.push([at, '0']);
      const result = values.length > 0 ? [{ metric: {}, values }] : [];
      response.end(JSON.stringify({ status: 'success', isPartial: false, data: { result } }));
    };

  test.for([0, 900])('has data for the present, with its clock %i ms behind', async (lagMs) => {
    inActivity();
    const runtime = { policy: { prometheus: { url: await serve(withClockBehind(lagMs)) } } };
    const step = { from: Date.now(), until: Date.now() };
    const checks = [{ name: 'errors', query: 'vector(0)', max: 0 }];
    expect(await watchChecks(runtime as Runtime, {} as never, checks, step, step)).toBeUndefined();
  });
});

test('a header that a gateway repeats is kept out of the error', async () => {
  const echo: RequestListener = ({ headers }, response) =>
    response.writeHead(502).end(`${headers.authorization} ${headers['x-key']}`);
  const headers = { authorization: 'Bearer first-secret', 'x-key': 'second-secret' };
  await expect(askThrough(echo, { headers })).rejects.toThrow(
    /^HTTP 502 Bearer \[redacted] \[redacted]$/,
  );
  await expect(askThrough(echo, {})).rejects.toThrow('HTTP 502 Basic [redacted]');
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
