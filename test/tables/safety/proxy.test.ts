import dns from 'node:dns';
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { syncBuiltinESMExports } from 'node:module';
import { type AddressInfo, type Server, type Socket, connect } from 'node:net';
import { devNull } from 'node:os';
import tls from 'node:tls';
import { afterEach, beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { queryRange } from '../../../activities/checks/prometheus.js';
import { httpRequest } from '../../../activities/http/request.js';
import { postNotification } from '../../../activities/reporting/notifications.js';
import type { Runtime } from '../../../activities/runtime.js';
import type { Notification } from '../../../core/api/notification.js';
import { download } from '../../../local/programs/download.js';
import { type KeyPair, makeKeyPair } from '../../../admission/certificate.js';
import { inActivity } from './in-activity.js';

/** It resolves to the loopback here. The loopback's own names never go through a proxy. */
const HOST = 'service.test';
let pair: KeyPair;

beforeAll(async () => void (pair = await makeKeyPair(HOST)));
afterEach(() => {
  vi.unstubAllEnvs().restoreAllMocks();
  syncBuiltinESMExports();
});

async function listen(server: Server): Promise<number> {
  const sockets: Socket[] = [];
  server.on('connection', (socket) => sockets.push(socket.on('error', () => undefined)));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  return (server.address() as AddressInfo).port;
}

/** A service, and a proxy to it that the variable names. */
async function setUp(scheme: string, variable: string, { noProxy = '', trusted = true } = {}) {
  inActivity();
  const { lookup } = dns;
  vi.spyOn(dns, 'lookup').mockImplementation(((_: string, options: object, done: () => void) =>
    lookup('127.0.0.1', options, done)) as typeof lookup);
  const { connect: secure } = tls;
  vi.spyOn(tls, 'connect').mockImplementation(((options: object) =>
    secure({ ...options, ca: trusted ? pair['tls.crt'] : undefined })) as typeof secure);
  syncBuiltinESMExports();

  const seen = { served: 0, proxied: [] as string[] };
  const serve: http.RequestListener = (_, response) => {
    seen.served++;
    response.end('{ "status": "success", "data": {} }');
  };
  const keys = { cert: pair['tls.crt'], key: pair['tls.key'] };
  const port = await listen(
    scheme === 'https' ? https.createServer(keys, serve) : http.createServer(serve),
  );
  const proxy = http.createServer((request, response) => {
    seen.proxied.push(`${request.method} ${new URL(request.url!).host}`);
    const options = { host: '127.0.0.1', port, method: request.method, agent: false };
    request.pipe(http.request(options, (answer) => answer.pipe(response)));
  });
  proxy.on('connect', ({ url }, client) => {
    seen.proxied.push(`CONNECT ${url}`);
    client.write('HTTP/1.1 200 OK\r\n\r\n');
    client.pipe(connect(port, '127.0.0.1').on('error', () => client.destroy())).pipe(client);
  });
  for (const name of ['HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY']) {
    for (const spelled of [name, name.toLowerCase()]) vi.stubEnv(spelled, '');
  }
  vi.stubEnv(variable, `http://127.0.0.1:${await listen(proxy)}`);
  vi.stubEnv('NO_PROXY', noProxy);
  return { seen, port, proxy, url: `${scheme}://${HOST}:${port}/secret` };
}

const ask = (url: string, signal = new AbortController().signal) =>
  queryRange({ url }, 'up', { first: 0, last: 0, every: 1000 }, signal);
const notify = (notifyUrl: string) =>
  postNotification({ policy: { notifyUrl } } as Runtime, { fleet: 'all' } as Notification);

describe.each([
  ['a notification', notify],
  ['a query', ask],
])('%s', (_, send) => {
  test.for([
    ['https', 'HTTPS_PROXY', 'CONNECT'],
    ['https', 'https_proxy', 'CONNECT'],
    ['http', 'HTTP_PROXY', 'POST'],
  ])('over %s goes through %s', async ([scheme, variable, method]) => {
    const { seen, url, port } = await setUp(scheme, variable);
    await send(url);
    expect(seen).toEqual({ served: 1, proxied: [`${method} ${HOST}:${port}`] });
  });

  test.for([
    ['NO_PROXY covers it', 'https', HOST, '10.0.0.0/8, .test'],
    ['the proxy is for https', 'http', HOST, ''],
  ])('goes straight there if %s', async ([, scheme, host, noProxy]) => {
    const { seen, port } = await setUp(scheme, 'HTTPS_PROXY', { noProxy });
    await send(`${scheme}://${host}:${port}`);
    expect(seen).toEqual({ served: 1, proxied: [] });
  });

  test('goes straight to the loopback', async () => {
    const { seen, port } = await setUp('http', 'HTTP_PROXY');
    await send(`http://127.0.0.1:${port}`);
    expect(seen).toEqual({ served: 1, proxied: [] });
  });

  test('is not sent through the proxy to a server that is not trusted', async () => {
    const { seen, url } = await setUp('https', 'HTTPS_PROXY', { trusted: false });
    await expect(send(url)).rejects.toThrow('SELF_SIGNED_CERT');
    expect(seen).toEqual({ served: 0, proxied: [expect.stringContaining('CONNECT')] });
  });

  test('says so if the variable names no proxy', async () => {
    const { url } = await setUp('https', 'HTTPS_PROXY');
    vi.stubEnv('HTTPS_PROXY', 'ftp://127.0.0.1');
    await expect(send(url)).rejects.toThrow('HTTPS_PROXY must be an http, https or socks5 URL');
  });
});

test('a request ends on time, and hangs up, if the proxy never answers', async () => {
  const { url, proxy } = await setUp('https', 'HTTPS_PROXY');
  const timeout = new AbortController();
  const hungUp = new Promise((resolve) =>
    proxy.removeAllListeners('connect').on('connect', (_, client) => {
      client.resume().on('end', resolve);
      timeout.abort();
    }),
  );
  await expect(ask(url, timeout.signal)).rejects.toThrow('aborted');
  await hungUp;
});

test("a program's download goes through HTTPS_PROXY", async () => {
  const { seen, url, port } = await setUp('https', 'HTTPS_PROXY');
  const release = { url, checksumsUrl: url };
  await expect(download(release, devNull, devNull, {})).rejects.toThrow('no checksum is published');
  expect(seen).toEqual({ served: 1, proxied: [`CONNECT ${HOST}:${port}`] });
});

test("a hook's request to a pod uses no proxy", async () => {
  const { seen, port } = await setUp('http', 'HTTP_PROXY');
  await httpRequest(new URL(`http://${HOST}:${port}`), {}, 0);
  expect(seen).toEqual({ served: 1, proxied: [] });
});
