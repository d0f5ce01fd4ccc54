import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { stringify } from 'yaml';
import { inClusterContext } from '../../../kube/connection/in-cluster.js';
import { loadContext } from '../../../kube/connection/kubeconfig.js';
import { proxyFromEnv } from '../../../kube/connection/proxy.js';
import { folder, kubeconfigOf } from './rig.js';

const server = 'https://127.0.0.1:1';

test('with KUBECONFIG=staging:prod, the cluster is staging unless --context says prod', async () => {
  const { write } = await folder();
  const file = (name: string, port: number) =>
    write(name, {
      'current-context': name,
      clusters: [{ name, cluster: { server: `https://127.0.0.1:${port}` } }],
      contexts: [{ name, context: { cluster: name } }],
    });
  const env = { KUBECONFIG: `${await file('staging', 1)}:${await file('prod', 2)}` };
  expect(loadContext(undefined, undefined, env).cluster.server).toBe('https://127.0.0.1:1');
  expect(loadContext(undefined, 'prod', env).cluster.server).toBe('https://127.0.0.1:2');
  expect(() => loadContext(undefined, 'dev', env)).toThrow('there is no context "dev"');
  expect(() => loadContext(undefined, '', env)).toThrow('--context is empty');
});

test('any list of files gives the cluster, user and namespace that kubectl chooses', async () => {
  const { dir, write, kubectl } = await folder();
  const name = fc.constantFrom('a', 'b');
  const names = fc.oneof(fc.constant(['b', 'a']), fc.subarray(['a', 'b']));
  const file = fc.record({
    current: fc.constantFrom('a', 'b', '', undefined),
    clusters: names,
    users: names,
    contexts: names,
    cluster: name,
    user: name,
    full: fc.boolean(),
  });
  const entries = fc.array(fc.constantFrom('0', '1', '2', '0', '1', '2', 'missing', 'empty', ''), {
    minLength: 2,
    maxLength: 6,
  });
  await write('empty/config', '');
  let chosen = 0;

  const property = fc.asyncProperty(
    fc.tuple(file, file, file),
    entries,
    fc.option(name, { nil: undefined, freq: 2 }),
    async (files, list, context) => {
      for (const [index, each] of files.entries()) {
        // Only some entries have the optional fields, which shows if two are combined.
        const optional = (fields: object) => (each.full ? fields : {});
        await write(`${index}/ca`, `authority ${index}`);
        await write(`${index}/config`, {
          'current-context': each.current,
          clusters: each.clusters.map((name) => ({
            name,
            cluster: {
              server: `${server}/${index}${name}`,
              ...optional({ 'certificate-authority': 'ca' }),
            },
          })),
          users: each.users.map((name) => ({
            name,
            user: { username: `${index}${name}`, ...optional({ as: `other${index}` }) },
          })),
          contexts: each.contexts.map((name) => ({
            name,
            context: {
              cluster: each.cluster,
              user: each.user,
              ...optional({ namespace: `n${index}` }),
            },
          })),
        });
      }
      const KUBECONFIG = list.map((entry) => entry && join(dir, entry, 'config')).join(':');
      const flags = [
        '--minify',
        '--flatten',
        '-o=json',
        ...(context ? ['--context', context] : []),
      ];
      const { code, stdout } = await kubectl(KUBECONFIG, 'config', 'view', ...flags);
      const load = () => loadContext(undefined, context, { KUBECONFIG });
      if (code !== 0) return void expect(load).toThrow('No cluster: there is no');

      chosen++;
      const { clusters, users, contexts } = JSON.parse(stdout);
      const { server: address, 'certificate-authority-data': ca } = clusters[0].cluster;
      expect(load()).toEqual({
        name: contexts[0].name,
        namespace: contexts[0].context.namespace ?? 'default',
        cluster: {
          server: address,
          'certificate-authority': ca && join(dir, atob(ca).at(-1)!, 'ca'),
        },
        user: users[0].user,
      });
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 40, endOnFailure: true });
  expect(chosen).toBeGreaterThan(15);
}, 120_000);

const exec = { apiVersion: 'client.authentication.k8s.io/v1', command: 'plugin' };
test.for([
  [{ server: '127.0.0.1:1' }, {}, 'needs a server such as https://HOST:PORT'],
  [{ server, 'proxy-url': 'ftp://127.0.0.1' }, {}, 'needs a proxy-url'],
  [{ server, 'certificate-authority': 'ca', 'insecure-skip-tls-verify': true }, {}, 'sets both'],
  [{ server }, { tokenfile: 'token' }, 'no credentials, and an unknown field tokenfile'],
  [{ server }, { token: 7 }, 'users.0.user.token'],
  [{ server }, { token: 'a', username: 'b' }, 'sets both token and username'],
  [{ server }, { 'client-certificate': 'crt' }, 'needs both a client-certificate and a client-key'],
  [{ server }, { token: 'a', 'as-groups': ['b'] }, 'without as'],
  [{ server }, { 'auth-provider': { name: 'openstack' } }, '"openstack", which is not supported'],
  [{ server }, { exec: { ...exec, apiVersion: `${exec.apiVersion}alpha1` } }, 'exec.apiVersion'],
  [{ server }, { exec: { ...exec, interactiveMode: 'never' } }, 'exec.interactiveMode'],
] as const)('%j with %j is refused', async ([cluster, user, why]) => {
  const file = await (await folder()).write('config', kubeconfigOf(cluster, user));
  expect(() => loadContext(file)).toThrow(why);
});

test('a file that cannot be used is named, and never quoted', async () => {
  const { dir, write } = await folder();
  const config = kubeconfigOf({ server }, { token: 'secret' });
  const broken = await write('broken', 'users:\n- token: "secret\n');
  expect(() => loadContext(broken)).toThrow(
    /^[^"]*broken cannot be read \(invalid YAML at line \d\)\.$/,
  );
  const twice = await write('twice', { ...config, users: [...config.users, ...config.users] });
  expect(() => loadContext(twice)).toThrow('two users are named "test"');
  const userless = await write('userless', { ...config, users: null });
  expect(() => loadContext(userless)).toThrow('there is no user "test"');
  expect(() => loadContext(join(dir, 'missing'))).toThrow('missing does not exist');
  expect(() => loadContext(undefined, undefined, { HOME: dir })).toThrow('Set KUBECONFIG');
});

test.for(['utf8', 'utf16le'] as const)(
  'a file in %s with a BOM and CRLF is read',
  async (encoding) => {
    const file = join((await folder()).dir, 'config');
    const text = stringify(kubeconfigOf({ server }, { token: 'a' })).replaceAll('\n', '\r\n');
    await writeFile(file, `\uFEFF${text}`, encoding);
    expect(loadContext(file)).toMatchObject({ cluster: { server }, user: { token: 'a' } });
  },
);

test("in a pod, the service account's files are used", async () => {
  const { dir, write } = await folder();
  const env = { KUBERNETES_SERVICE_HOST: '::1', KUBERNETES_SERVICE_PORT: '443' };
  expect(inClusterContext(env, dir)).toBeUndefined();
  const tokenFile = await write('token', 'secret');
  await write('namespace', 'ops\n');
  expect(inClusterContext({}, dir)).toBeUndefined();
  expect(inClusterContext(env, dir)).toEqual({
    name: 'in-cluster',
    namespace: 'ops',
    cluster: { server: 'https://[::1]:443', 'certificate-authority': join(dir, 'ca.crt') },
    user: { tokenFile },
  });
});

test.for([
  ['https://api.corp.test', '', true],
  ['http://api.corp.test', '', false],
  ['https://localhost:6443', '', false],
  ['https://127.0.0.2', '', false],
  ['https://[::1]', '', false],
  ['https://api.corp.test', '*', false],
  ['https://api.corp.test', 'other.test, CORP.test', false],
  ['https://api.corp.test', '*.corp.test', false],
  ['https://corp.test', 'corp.test', false],
  ['https://corp.test', '.corp.test', true],
  ['https://mycorp.test', 'corp.test', true],
  ['https://corp.test', 'corp.test:443', false],
  ['https://corp.test:6443', 'corp.test:443', true],
  ['https://192.0.2.1', '192.0.2.0/24', false],
  ['https://192.0.2.1', '192.0.2.128/25,192.0.2.0/99,2.1', true],
  ['https://[2001:db8::1]', '2001:db8::/32', false],
  ['https://[2001:db8::1]', '[2001:db8:0::1]:443', false],
] as const)('%s with no_proxy=%s goes through HTTPS_PROXY: %s', ([url, no_proxy, proxied]) => {
  expect(proxyFromEnv(new URL(url), { HTTPS_PROXY: 'proxy.test:3128', no_proxy })).toBe(
    proxied ? 'http://proxy.test:3128' : undefined,
  );
});
