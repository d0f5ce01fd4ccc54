import { mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { generate } from 'selfsigned';
import { describe } from 'vitest';
import { type Hook, parseSpec } from '../../../core/api/spec.js';
import { commandOf } from '../../../core/hooks/hooks.js';
import { eventually } from '../../../sandbox/databases/site.js';
import { freePort } from '../../../sandbox/index.js';
import { PROGRAM_REGISTRY, findServer } from '../../../sandbox/programs/servers.js';
import { type Cluster, expect, test } from '../../harness/index.js';

const PASSWORD = `a "secret" $HOME`;

/** One server's files, and a way to run a recipe's scripts beside it with a chart's variables. */
async function setUp(cluster: Cluster, image: string, recipe: string) {
  const dir = await mkdtemp(join(cluster.sandbox.dir, 'secrets-'));
  const extensions = [{ name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] }];
  const pair = await generate([{ name: 'commonName', value: 'member' }], {
    algorithm: 'sha256',
    extensions,
  });
  const [cert, key, password] = ['tls.crt', 'tls.key', 'password'].map((name) => join(dir, name));
  await Promise.all([
    writeFile(cert, pair.cert),
    writeFile(key, pair.private),
    writeFile(password, PASSWORD),
  ]);
  const PATH = `${await findServer(`${PROGRAM_REGISTRY}/${image}`)}/bin:/usr/bin:/bin`;
  const spec = parseSpec({ target: { kind: 'StatefulSet', name: 'db' }, recipe });
  const context = {
    STAYPUT_POD: 'db-0',
    STAYPUT_POD_IP: '127.0.0.1',
    STAYPUT_LOCAL_IP: '127.0.0.1',
  };
  const run = ([program, ...args]: string[], env = {}) =>
    cluster.run(program, args, { cwd: dir, env: { ...env, PATH } });
  const codeOf = async (hook: Hook, env: object, about = {}) =>
    (await run(commandOf(hook.exec!, spec.shell, { ...context, ...about }), env)).code;
  return { cert, key, password, spec, run, codeOf, port: await freePort() };
}

describe.concurrent("a recipe takes the password and TLS from the container's variables", () => {
  test.for([
    ['redis:7.4.7', 'REDIS'],
    ['valkey:9.1.0', 'VALKEY'],
  ])('of %s', async ([image, prefix], { cluster }) => {
    const { cert, key, password, spec, run, codeOf, port } = await setUp(
      cluster,
      image,
      'redis-sentinel',
    );
    const tls = [
      '--tls-port',
      `${port}`,
      '--tls-cert-file',
      cert,
      '--tls-key-file',
      key,
      '--tls-ca-cert-file',
      cert,
    ];
    const server = `${prefix.toLowerCase()}-server`;
    await run([
      server,
      '--bind',
      '127.0.0.1',
      '--port',
      '0',
      '--requirepass',
      PASSWORD,
      ...tls,
    ]).prints('Ready to accept');
    const settings = {
      TLS_ENABLED: 'yes',
      TLS_PORT: `${port}`,
      TLS_CERT_FILE: cert,
      TLS_KEY_FILE: key,
      TLS_CA_FILE: cert,
    };
    const env = Object.fromEntries(
      Object.entries(settings).map(([name, value]) => [`${prefix}_${name}`, value]),
    );
    expect(
      await codeOf(spec.leader!.probe!, { ...env, [`${prefix}_PASSWORD_FILE`]: password }),
    ).toBe(0);
    expect(await codeOf(spec.leader!.probe!, { ...env, [`${prefix}_PASSWORD`]: PASSWORD })).toBe(0);
    // A primary that cannot be asked must not pass for a follower, which is exit code 1.
    expect(await codeOf(spec.leader!.probe!, env)).toBe(2);
  });

  test('of etcd', async ({ cluster }) => {
    const { cert, key, password, spec, run, codeOf, port } = await setUp(
      cluster,
      'etcd:3.4.16',
      'etcd',
    );
    const [url, peer] = [`https://127.0.0.1:${port}`, `http://127.0.0.1:${await freePort()}`];
    const tls = { ETCD_CERT_FILE: cert, ETCD_KEY_FILE: key, ETCD_TRUSTED_CA_FILE: cert };
    const env = { ...tls, ETCD_ADVERTISE_CLIENT_URLS: url };
    const urls = [
      `--listen-client-urls=${url}`,
      `--listen-peer-urls=${peer}`,
      `--initial-advertise-peer-urls=${peer}`,
    ];
    void run(
      ['etcd', '--name=db-0', '--client-cert-auth', `--initial-cluster=db-0=${peer}`, ...urls],
      env,
    );
    await eventually(async () => expect(await codeOf(spec.leader!.probe!, env)).toBe(0));
    const script = 'ctl user add "root:$NEW" && ctl user grant-role root root; ctl auth enable';
    expect(await codeOf({ exec: { script } }, { ...env, NEW: PASSWORD })).toBe(0);

    const signedIn = { ...env, ETCD_ROOT_PASSWORD_FILE: password };
    const snapshot = { ETCD_SNAPSHOT_FILE: 'snapshot.db' };
    const { beforeScaleIn, ...ofRollouts } = spec.hooks;
    for (const hook of [spec.leader!.probe!, ...Object.values(ofRollouts).flat()]) {
      expect([hook.name, await codeOf(hook, { ...signedIn, ...snapshot })]).toEqual([hook.name, 0]);
    }
    expect(await run(['test', '-s', 'snapshot.db'])).toMatchObject({ code: 0 });
    expect(await codeOf(spec.leader!.probe!, { ...env, ETCD_ROOT_PASSWORD: 'wrong' })).toBe(2);

    // A learner that never starts costs the lone voter no quorum.
    const learner = { STAYPUT_POD: 'db-1', STAYPUT_POD_IP: '127.0.0.2' };
    const codeOfScript = (script: string) => codeOf({ exec: { script } }, signedIn);
    const add = `ctl member add db-1 --learner --peer-urls=http://127.0.0.2:${await freePort()}`;
    expect(await codeOfScript(add)).toBe(0);
    expect(await codeOf(beforeScaleIn[0], signedIn, learner)).toBe(0);
    expect(await codeOfScript('[ "$(members | wc -l)" = 1 ]')).toBe(0);
  });
});
