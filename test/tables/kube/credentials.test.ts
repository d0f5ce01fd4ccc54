import { once } from 'node:events';
import { readFile, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { type AddressInfo, connect } from 'node:net';
import { join } from 'node:path';
import { afterEach, expect, onTestFinished, test, vi } from 'vitest';
import { runExecPlugin } from '../../../kube/connection/exec-plugin.js';
import { certificate } from '../../heavy/chart/tls-front.js';
import { authority, echoServer } from './rig.js';

afterEach(() => void vi.useRealTimers());

const alice = await certificate('alice', authority);
const bob = await certificate('bob', authority);
const apiVersion = 'client.authentication.k8s.io/v1';
const exec = { apiVersion, command: './plugin', interactiveMode: 'IfAvailable' };
const idToken = ['{}', '{"exp":9999999999}', 'x']
  .map((part) => Buffer.from(part).toString('base64url'))
  .join('.');
const oidc = { 'id-token': idToken, 'client-id': 'a', 'idp-issuer-url': 'https://127.0.0.1:1' };

/** A server, and beside its kubeconfig a plugin that records each run. */
async function withPlugin(status: object = { token: 'issued' }) {
  const api = await echoServer();
  const issue = (status: object) =>
    api.write('answer', JSON.stringify({ apiVersion, kind: 'ExecCredential', status }));
  await issue(status);
  await api.write('runs', '');
  await api.write(
    'plugin',
    '#!/bin/sh\ncd "$(dirname "$0")"\nprintf "%s\\n" "$KUBERNETES_EXEC_INFO" >> runs\nprintf "%s|" "$@" "$REGION" > given\ncat answer\n',
  );
  const read = (name: string) => readFile(join(api.dir, name), 'utf8');
  const runs = async () =>
    (await read('runs'))
      .split('\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  return { ...api, issue, read, runs };
}

function skipAhead(ms: number) {
  vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + ms });
}

test.for([
  ['a token', { token: 'inline' }],
  ['a tokenFile', { tokenFile: 'token' }],
  ['a password', { username: 'zoë', password: 'a:b' }],
  ['certificate files', { 'client-certificate': 'tls/crt', 'client-key': 'tls/key' }],
  [
    'a certificate',
    { 'client-certificate-data': btoa(bob.cert), 'client-key-data': btoa(bob.key) },
  ],
  ['a plugin', { exec }],
  ['a token and a plugin', { token: 'inline', exec }],
  ['an oidc auth-provider', { 'auth-provider': { name: 'oidc', config: oidc } }],
  [
    'impersonation',
    {
      token: 'inline',
      as: 'Zoë 李',
      'as-uid': '7',
      'as-groups': ['dev, ops', 'sre'],
      'as-user-extra': { 'corp.test/50% é': ['a', 'b'], scopes: ['view'] },
    },
  ],
] as const)('with %s, the server gets what it gets from kubectl', async ([, user]) => {
  const api = await withPlugin();
  await api.write('token', 'from-file\n');
  await api.write('tls/crt', alice.cert);
  await api.write('tls/key', alice.key);
  const { sent, sentByKubectl } = await api.connect(user);
  expect(await sent()).toEqual(await sentByKubectl());
  expect(await sent()).not.toEqual({});
});

test('a certificate for another name than tls-server-name is rejected', async () => {
  const { sent } = await (await echoServer()).connect({}, { 'tls-server-name': 'other.test' });
  await expect(sent()).rejects.toThrow("does not match certificate's altnames");
});

test('as with kubectl, no credentials go to a server without TLS', async () => {
  const plain = createServer(({ headers }, response) =>
    response.end(JSON.stringify({ authorization: headers.authorization })),
  );
  await once(plain.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => plain.close().closeAllConnections());
  const server = `http://127.0.0.1:${(plain.address() as AddressInfo).port}`;
  const { sent, sentByKubectl } = await (await echoServer()).connect({ token: 'a' }, { server });
  expect([await sent(), await sentByKubectl()]).toEqual([{}, {}]);
});

test('a proxy-url is used, with its password, over one connection', async () => {
  const api = await echoServer();
  const tunnels: object[] = [];
  const proxy = createServer().on('connect', ({ url, headers }, near) => {
    tunnels.push({ url, authorization: headers['proxy-authorization'] });
    const far = connect(api.port, '127.0.0.1').on('error', () => near.destroy());
    near.on('error', () => far.destroy()).write('HTTP/1.1 200 OK\r\n\r\n');
    near.pipe(far).pipe(near);
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void proxy.close());
  const { sent, sentByKubectl } = await api.connect(
    { 'client-certificate-data': btoa(bob.cert), 'client-key-data': btoa(bob.key) },
    { 'proxy-url': `http://me:p%40ss@127.0.0.1:${(proxy.address() as AddressInfo).port}` },
  );
  expect([await sent(), await sent()]).toEqual([{ client: 'bob' }, { client: 'bob' }]);
  expect(tunnels).toHaveLength(1);
  await sentByKubectl();
  expect(tunnels[0]).toEqual(tunnels[1]);
});

test('a tokenFile is read again after a 401 and after a minute, and may be away briefly', async () => {
  const api = await echoServer();
  const { sent } = await api.connect({ tokenFile: 'token' });
  await expect(sent()).rejects.toThrow(/tokenFile .*token cannot be read \(ENOENT\)/);
  await api.write('token', 'first');
  expect(await sent()).toEqual({ authorization: ['Bearer first'] });
  await api.write('token', 'second');
  api.rejected.add('Bearer first');
  expect(await sent()).toEqual({ authorization: ['Bearer second'] });
  const file = await api.write('token', 'third');
  skipAhead(61_000);
  expect(await sent()).toEqual({ authorization: ['Bearer third'] });
  await rm(file);
  vi.setSystemTime(Date.now() + 61_000);
  expect(await sent()).toEqual({ authorization: ['Bearer third'] });
});

test.for([true, false])(
  'a plugin is told what kubectl tells it (provideClusterInfo: %s)',
  async (provideClusterInfo) => {
    const api = await withPlugin();
    const extensions = [
      { name: 'client.authentication.k8s.io/exec', extension: { audience: 'a' } },
    ];
    const given = { args: ['a b', '$HOME'], env: [{ name: 'REGION', value: 'north' }] };
    const user = { exec: { ...exec, ...given, provideClusterInfo } };
    const { sent, sentByKubectl } = await api.connect(user, { extensions });
    await sent();
    expect(await api.read('given')).toBe('a b|$HOME|north|');
    await sentByKubectl();
    const [ours, theirs] = await api.runs();
    expect(ours).toEqual(theirs);
  },
);

test('a plugin runs once for concurrent requests, and again after a 401 and at expiry', async () => {
  const api = await withPlugin({ token: 'first' });
  const { sent } = await api.connect({ exec });
  const expectAll = async (token: string, runs: number) => {
    const answers = await Promise.all(Array.from({ length: 8 }, sent));
    expect(answers).toEqual(Array(8).fill({ authorization: [`Bearer ${token}`] }));
    expect(await api.runs()).toHaveLength(runs);
  };
  await expectAll('first', 1);
  const expirationTimestamp = new Date(Date.now() + 3_600_000).toISOString();
  await api.issue({ token: 'second', expirationTimestamp });
  skipAhead(600_000);
  await expectAll('first', 1);
  api.rejected.add('Bearer first');
  await expectAll('second', 2);
  await api.issue({ token: 'third' });
  vi.setSystemTime(Date.parse(expirationTimestamp));
  await expectAll('third', 3);
});

test("a plugin's new certificate is used at once", async () => {
  const api = await withPlugin({ clientCertificateData: alice.cert, clientKeyData: alice.key });
  const { sent } = await api.connect({ exec });
  expect(await sent()).toEqual({ client: 'alice' });
  await api.issue({ clientCertificateData: bob.cert, clientKeyData: bob.key });
  api.rejected.add('alice');
  expect(await sent()).toEqual({ client: 'bob' });
});

const printing = (json: object) => `echo '${JSON.stringify({ apiVersion, ...json })}'`;
test.for([
  ['read password || exit 3', {}, 'ended with exit code 3'],
  ['true', { interactiveMode: 'Always' }, 'standard input is not a terminal'],
  ['true', { command: './absent', installHint: 'Ask IT.' }, 'absent was not found. Ask IT.'],
  ['echo secret', {}, 'did not print JSON.'],
  ['exec yes', {}, 'printed more than 1 MiB'],
  [printing({}), {}, 'no valid status'],
  [printing({ status: {} }), {}, 'must print a token'],
  [
    printing({ status: { token: 'secret', expirationTimestamp: 'soon' } }),
    {},
    'expirationTimestamp',
  ],
  [printing({ apiVersion: 'v2', status: { token: 'secret' } }), {}, 'another apiVersion'],
] as const)('the plugin `%s` with %j fails by name', async ([script, more, why]) => {
  const api = await echoServer();
  await api.write('plugin', `#!/bin/sh\n${script}\n`);
  const { sent } = await api.connect({ exec: { ...exec, ...more } });
  await expect(sent()).rejects.toThrow(why);
  await expect(sent()).rejects.not.toThrow('secret');
});

test('a plugin that never ends is given up on', async () => {
  const endless = { ...exec, command: 'sleep', args: ['600'] };
  await expect(runExecPlugin(endless, { cluster: {}, timeoutMs: 100 })).rejects.toThrow(
    'sleep did not finish in 0.1s',
  );
});
