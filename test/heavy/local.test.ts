import { spawnSync } from 'node:child_process';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  readdirSync,
  readlinkSync,
  rmSync,
  statSync,
  writeFileSync,
} from 'node:fs';
import { type AddressInfo, type Socket, connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { vi } from 'vitest';
import { parse, stringify } from 'yaml';
import { openStateFolder } from '../../local/state-folder.js';
import { requireIsolation } from '../../local/temporal/isolation.js';
import { PATIENCE_MS } from '../harness/changes.js';
import { type Cluster, expect, statefulSet, test } from '../harness/index.js';
import { addPolicy, annotated, deployManaged } from '../sandbox/managed/managing.js';
import { file, json, stayput, text } from '../sandbox/cli/stayput.js';

const UNDRIVEN = 'The run is open, and nothing drives it meanwhile';
const once = { 'cache-0': 1, 'cache-1': 1, 'cache-2': 1 };
const CAN_ISOLATE = await requireIsolation().then(
  () => true,
  () => false,
);

/** A user who has only a kubeconfig, whose context names the namespace. */
function userOf(cluster: Cluster, { token = '', server = '', variables = {} } = {}) {
  const state = join(cluster.sandbox.dir, `${cluster.namespace}-state`);
  const config = parse(readFileSync(cluster.sandbox.kubeconfig, 'utf8'));
  config.contexts[0].context.namespace = cluster.namespace;
  if (token) config.users[0].user = { token };
  if (server) config.clusters[0].cluster.server = server;
  const env = {
    STAYPUT_SINGLE_USER: `${!CAN_ISOLATE}`,
    ...variables,
    STAYPUT_STATE: state,
    KUBECONFIG: file(cluster, 'kubeconfig', stringify(config)),
    // It must not be used.
    STAYPUT_CODEC: 'no-such-codec.mjs',
  };
  const options = { env, namespace: false };
  /** All that the commands have started, and the commands that were started afresh. */
  const processes = (named = '') =>
    readdirSync('/proc').filter((pid) => {
      try {
        const read = (name: string) => readFileSync(`/proc/${pid}/${name}`, 'utf8');
        return read('environ').includes(state) && read('cmdline').includes(named);
      } catch {
        return false;
      }
    });
  return {
    state,
    config,
    processes,
    start: (line: string) => stayput(cluster, `${line} --local`, options),
    /** The variable must be ignored. It also gives the command a process of its own. */
    startAfresh: (line: string) =>
      stayput(cluster, `${line} --local`, {
        ...options,
        env: { ...env, TEMPORAL_ADDRESS: 'no such address' },
      }),
    text: (line: string, code = 0) => text(cluster, `${line} --local`, code, options),
    json: (line: string, code = 0) => json(cluster, `${line} --local`, code, options),
  };
}

test('a canary needs only a kubeconfig, and leaves no process', async ({ cluster }) => {
  const gate = { readinessGates: [{ conditionType: 'stayput.dev/serving' }] };
  const cache = await cluster.deploy(statefulSet({ podSpec: gate }));
  const identities = await cache.identities();
  const user = userOf(cluster);
  const { clusters, contexts } = user.config;
  const rollout = 'rollout sts/cache --image app=cache:2 --steps 1,pause,2,1s --drain 0s';

  const canary = await user.text(`${rollout} --until waiting`);
  expect(canary.split('\n')[0]).toBe(
    `Cluster ${clusters[0].cluster.server}, context ${contexts[0].name}, namespace ${cluster.namespace}`,
  );
  expect(canary).toMatch(/Temporal UI.*: http:\/\/127\.0\.0\.1:\d+/);
  expect(canary).toContain(`Go on: stayput advance sts/cache -n ${cluster.namespace} --local ·`);
  expect(canary).toContain(UNDRIVEN);
  expect(user.processes()).toEqual([]);
  expect(await cache.images()).toEqual(['cache:1', 'cache:1', 'cache:2']);

  const advanced = await user.text('advance sts/cache');
  expect(advanced).toContain('Succeeded: 3 of 3');
  expect(advanced).not.toContain(UNDRIVEN);
  expect(await cache.identities()).toEqual(identities);
  await cache.keptPromises();

  const ui = user.start('ui sts/cache');
  const [url] = /http:\/\/127\.0\.0\.1:\d+/.exec(await ui.prints('Temporal UI'))!;
  const query = encodeURIComponent("StayputPhase = 'Succeeded'");
  await vi.waitFor(async () => {
    const listed = await fetch(`${url}/api/v1/namespaces/default/workflows?query=${query}`);
    expect((await listed.json()).executions).toHaveLength(1);
  }, PATIENCE_MS);
  ui.kill('SIGINT');
  expect((await ui).code).toBe(0);
  expect(user.processes()).toEqual([]);
});

test('after kill -9, Ctrl-C or a suspension, the same command goes on', async ({ cluster }) => {
  const cache = await cluster.deploy(statefulSet());
  const user = userOf(cluster);
  const rollout = 'rollout sts/cache --image app=cache:2';
  const [first, second, third] = await Promise.all(
    [2, 1, 0].map((ordinal) => cluster.nodes.hold('pull', 'cache:2', { pod: `cache-${ordinal}` })),
  );

  const killed = user.start(rollout);
  await first.reached();
  expect(user.processes()).not.toEqual([]);
  killed.kill('SIGKILL');
  await vi.waitFor(() => expect(user.processes()).toEqual([]), PATIENCE_MS);
  await first.release();
  await cache.until(({ pods }) =>
    pods.some(({ status }) => status?.containerStatuses?.[0]?.restartCount),
  );

  // Neither a look nor a refused request moves anything, although the next pod is due.
  expect(await user.json('status sts/cache')).toMatchObject({ phase: 'Progressing' });
  expect(await user.text('rollout sts/cache --image app=cache:3', 2)).toContain('--supersede');
  expect(await cache.images()).toEqual(['cache:1', 'cache:1', 'cache:2']);

  const interrupted = user.start(rollout);
  await second.reached();
  interrupted.kill('SIGINT');
  expect(await interrupted).toMatchObject({
    code: 130,
    stderr: expect.stringContaining(UNDRIVEN),
  });
  expect(user.processes()).toEqual([]);

  const suspended = user.start(rollout);
  await suspended.prints('attached');
  await second.release();
  await third.reached();
  const server = user.processes().map(Number);
  suspended.kill('SIGSTOP');
  for (const pid of server) process.kill(pid, 'SIGSTOP');
  await third.release();
  await cache.ready();
  for (const pid of server) process.kill(pid, 'SIGCONT');
  suspended.kill('SIGCONT');
  expect((await suspended).code).toBe(0);
  expect(cache.disruptions()).toEqual(once);
  await cache.keptPromises();
});

test('commands that start together share one Temporal, and steer each other', async ({
  cluster,
}) => {
  const cache = await cluster.deploy(statefulSet());
  const user = userOf(cluster);
  const rollout = 'rollout sts/cache --image app=cache:2 --steps 1,pause';
  const [one, other] = [user.start(rollout), user.start(rollout)];
  await Promise.all([one.prints('Waiting'), other.prints('Waiting')]);
  expect(user.processes('start-dev')).toHaveLength(1);
  one.kill('SIGINT');
  expect((await one).stderr).not.toContain(UNDRIVEN);
  expect(await user.text('abort sts/cache')).toContain('Sent abort.');
  expect(await other).toMatchObject({ code: 1, stdout: expect.stringContaining('RolledBack') });
  expect(await cache.images()).toEqual(['cache:1', 'cache:1', 'cache:1']);
  await vi.waitFor(() => expect(user.processes()).toEqual([]), PATIENCE_MS);
});

test('two installations never drive one workload, and taking over is explicit', async ({
  cluster,
}) => {
  const cache = await cluster.deploy(statefulSet());
  const user = userOf(cluster);
  const theirs = await cache.rollout({ images: { app: 'cache:2' } }, { steps: [1, 'pause'] });
  await theirs.reaches('Waiting');
  const rollout = 'rollout sts/cache --image app=cache:2 --steps 2,pause --until waiting';
  const { metadata } = await cache.get();

  expect(await user.text(rollout, 2)).toContain('held by the installation stayput');
  expect((await user.json('plan sts/cache')).refused).toContain('--take-over');
  expect((await cache.get()).metadata.annotations).toEqual(metadata.annotations);

  expect(await user.json(`${rollout} --take-over`)).toMatchObject({
    phase: 'Waiting',
    updated: 2,
  });
  await theirs.reaches('Stalled');
  for (const signal of ['advance', 'abort']) {
    await theirs.handle.executeUpdate(signal);
    await theirs.reaches(
      ({ phase, message }) => phase === 'Stalled' && message.includes('a command run with --local'),
    );
  }
  await theirs.terminate();
  for (const line of ['release sts/cache --force', 'replace sts/cache cache-0']) {
    expect(await text(cluster, line, 2)).toContain('a command run with --local');
  }
  expect(await cache.images()).toEqual(['cache:1', 'cache:2', 'cache:2']);

  const superseding = 'rollout sts/cache --steps 2,pause,pause --until waiting --supersede';
  expect(await user.json(superseding)).toMatchObject({ phase: 'Waiting', steps: 4 });

  // The installation's name outlives Temporal's data.
  const files = readdirSync(user.state, { recursive: true }) as string[];
  const database = files.filter((name) => name.includes('temporal.db'));
  expect(database).not.toEqual([]);
  for (const name of database) rmSync(join(user.state, name));
  expect(await user.json('rollout sts/cache')).toMatchObject({ phase: 'Succeeded' });
  expect(cache.disruptions()).toEqual(once);
  await cache.keptPromises();
});

test('a guarded workload and bad input are refused', async ({ cluster }) => {
  await cluster.startWorker();
  const cache = await deployManaged(cluster, 'StatefulSet');
  const user = userOf(cluster);
  for (const [line, why] of [
    ['rollout sts/cache --address 127.0.0.1:1', 'takes no --address'],
    ['pause sts/cache --via kubernetes', 'takes no --via'],
    ['status fleet/all', 'not a fleet'],
    ['rollout sts/cache --steps never', 'steps'],
  ]) {
    expect(await user.text(line, 2)).toContain(why);
  }
  expect(await text(cluster, 'rollout sts/cache --context prod', 2)).toContain('need --local');
  expect(existsSync(user.state)).toBe(false);
  expect(await user.text('rollout sts/cache --image app=app:2 --take-over', 2)).toContain(
    'guarded by the installation stayput',
  );
  expect((await cache.get()).spec.template.spec.containers[0].image).toBe('app:1');
});

/** A token with Kubernetes' role `edit`, which cannot read Roles, and the right to read nodes. */
async function editorToken(cluster: Cluster) {
  const { namespace } = cluster;
  const account = `--serviceaccount=${namespace}:editor`;
  const create = (line: string) => cluster.kubectl('create', ...line.split(' '));
  await create('serviceaccount editor');
  await create(`rolebinding editor --clusterrole=edit ${account}`);
  await create(`clusterrole ${namespace} --verb=get,list,watch --resource=nodes`);
  await create(`clusterrolebinding ${namespace} --clusterrole=${namespace} ${account}`);
  const comesTo = (answer: string, ...request: string[]) =>
    vi.waitFor(async () => {
      const as = `--as=system:serviceaccount:${namespace}:editor`;
      const asked = await cluster.run('kubectl', [
        'auth',
        'can-i',
        '-n',
        namespace,
        as,
        ...request,
      ]);
      expect(asked.stdout.trim()).toBe(answer);
    }, PATIENCE_MS);
  // The chart adds the same to the role `view`.
  await create('role stayput --verb=get,list,watch --resource=rollouts,rolloutpolicies');
  await create(`rolebinding stayput --role=stayput ${account}`);
  await comesTo('yes', 'list', 'rolloutpolicies');
  return (await create('token editor')).trim();
}

test('a user who may not read Roles is refused on a guarded workload, and only there', async ({
  cluster,
}) => {
  await cluster.startWorker();
  const [cache, plain, token] = await Promise.all([
    deployManaged(cluster, 'StatefulSet', {}, { replicas: 1 }),
    cluster.deploy(statefulSet({ name: 'plain', replicas: 1 })),
    editorToken(cluster),
  ]);
  const user = userOf(cluster, { token });
  const { metadata } = await cache.get();
  const guarded = await user.text('rollout sts/cache --image app=app:2 --take-over', 2);
  expect(guarded).toMatch(/may be guarded.*get roles/);
  expect((await cache.get()).metadata.generation).toBe(metadata.generation);

  const rollout = 'rollout sts/plain --image app=cache:2';
  expect(await user.text(`${rollout} --after cache`, 2)).toContain('watch roles');
  await user.text(rollout);
  expect(await plain.images()).toEqual(['cache:2']);
});

test("the annotation's options apply, and a policy that cannot be verified refuses", async ({
  cluster,
}) => {
  const options = annotated({ steps: [1, 'pause'] });
  const spec = { updateStrategy: { type: 'OnDelete' } };
  await cluster.deploy(statefulSet({ replicas: 2, ...options, spec }));
  const user = userOf(cluster, { token: await editorToken(cluster) });
  const plan = 'plan sts/cache --image app=cache:2';
  expect((await user.json(plan)).steps).toHaveLength(3);
  await addPolicy(cluster, { rollback: 'Never' });
  expect(await user.text('rollout sts/cache --image app=cache:2', 2)).toMatch(
    /RolloutPolicy all.*validatingadmissionpolicies/,
  );
});

/** The ports on which these processes listen in this machine's own network. */
function portsOf(pids: string[]): number[] {
  const open = pids.flatMap((pid) =>
    readdirSync(`/proc/${pid}/fd`).flatMap((fd) =>
      existsSync(`/proc/${pid}/fd/${fd}`) ? [readlinkSync(`/proc/${pid}/fd/${fd}`)] : [],
    ),
  );
  return readFileSync('/proc/net/tcp', 'utf8')
    .split('\n')
    .map((line) => line.trim().split(/\s+/))
    .filter((row) => row[3] === '0A' && open.includes(`socket:[${row[9]}]`))
    .map((row) => parseInt(row[1]!.split(':')[1]!, 16));
}

/** The ports and Unix sockets that send that user anything at all in answer to a request. */
function answering(ports: string[], uid: number): string[] {
  const script = `for (const port of process.argv.slice(1)) {
    const address = isNaN(port) ? { path: port } : { port, host: '127.0.0.1' };
    const socket = require('node:net').connect(address).on('error', () => {});
    socket.once('data', () => (console.log(port), socket.destroy()));
    socket.write('GET / HTTP/1.1\\r\\nHost: 127.0.0.1\\r\\n\\r\\n');
  }`;
  const args = ['-e', script, ...ports];
  const ran = spawnSync(process.execPath, args, { uid, gid: uid, cwd: '/', encoding: 'utf8' });
  expect(ran.status, `${ran.error ?? ran.stderr}`).toBe(0);
  return ran.stdout.split('\n').filter(Boolean);
}

// Only root can run a program as another user.
test.skipIf(process.getuid?.() !== 0 || !CAN_ISOLATE)(
  'another user of the machine reaches neither its Temporal nor an env value',
  async ({ cluster }) => {
    const NOBODY = 65534;
    await cluster.deploy(statefulSet({ replicas: 2 }));
    const user = userOf(cluster);
    // As a CI job's cache may restore the folder.
    vi.stubEnv('STAYPUT_STATE', user.state);
    const folder = dirname((await openStateFolder(cluster.kube.connection, undefined)).dir);
    vi.unstubAllEnvs();
    chmodSync(folder, 0o755);

    const secret = `secret-of-${cluster.namespace}`;
    const app = { name: 'app', env: [{ name: 'PASSWORD', value: secret }] };
    const patch = JSON.stringify({ spec: { template: { spec: { containers: [app] } } } });
    const rollout = user.startAfresh(`rollout sts/cache --patch ${patch} --steps 1,pause`);
    await rollout.prints('Waiting');

    const ports = portsOf(user.processes());
    expect(readdirSync(user.state)).toEqual([basename(folder)]);
    const workload = readdirSync(folder).find((name) => name.includes('_cache'))!;
    const sockets = readFileSync(join(folder, workload, 'server.lock'), 'utf8').trim();
    const ways = [...ports.map(String), ...readdirSync(sockets).map((name) => join(sockets, name))];
    expect(answering(ways, 0)).toHaveLength(4);
    expect.soft(answering(ways, NOBODY)).toEqual([]);
    expect.soft(statSync(folder).mode & 0o077).toBe(0);
    const { stdout: commandLines } = await cluster.run('ps', ['-eww', '-o', 'args']);
    expect.soft(commandLines.split('\n').filter((line) => line.includes(secret))).toEqual([]);

    await user.text('advance sts/cache');
    expect((await rollout).code).toBe(0);
  },
);

test('where Temporal cannot be kept private, it is not started', async ({ cluster }) => {
  await cluster.deploy(statefulSet({ replicas: 1 }));
  const bin = join(cluster.sandbox.dir, `${cluster.namespace}-bin`);
  mkdirSync(bin);
  const refusing = '#!/bin/sh\necho "unshare failed: Operation not permitted" >&2\nexit 1\n';
  writeFileSync(join(bin, 'unshare'), refusing, { mode: 0o755 });
  const PATH = `${bin}:${cluster.sandbox.env.PATH}`;
  expect(
    await userOf(cluster, { variables: { PATH, STAYPUT_SINGLE_USER: '' } }).text(
      'plan sts/cache',
      2,
    ),
  ).toMatch(/Operation not permitted.*STAYPUT_SINGLE_USER/);
  await userOf(cluster, { variables: { PATH, STAYPUT_SINGLE_USER: 'true' } }).text(
    'plan sts/cache',
  );
});

/** A way to the API server that the test can cut, as if the cluster had been deleted. */
async function tunnelTo({ sandbox }: Cluster) {
  const { port } = new URL(
    parse(readFileSync(sandbox.kubeconfig, 'utf8')).clusters[0].cluster.server,
  );
  const sockets: Socket[] = [];
  const tunnel = createServer((near) => {
    const far = connect(Number(port), '127.0.0.1');
    for (const each of [near, far]) sockets.push(each.on('error', () => undefined));
    near.pipe(far).pipe(near);
  });
  await new Promise<void>((resolve) => tunnel.listen(0, '127.0.0.1', resolve));
  return {
    server: `https://127.0.0.1:${(tunnel.address() as AddressInfo).port}`,
    cut() {
      tunnel.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}

test('it ends, and says why, when its cluster and folder have gone', async ({ cluster }) => {
  await cluster.deploy(statefulSet({ replicas: 2 }));
  const { server, cut } = await tunnelTo(cluster);
  const user = userOf(cluster, { server });
  const rollout = user.startAfresh('rollout sts/cache --image app=cache:2 --steps 1,pause');
  cluster.afterwards(() => rollout.kill('SIGKILL'));
  await rollout.prints('Waiting');
  cut();
  rmSync(user.state, { recursive: true });
  expect(await rollout).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/The history in .* has been deleted/),
  });
  await vi.waitFor(() => expect(user.processes()).toEqual([]), PATIENCE_MS);
});

test('it ends, and says why, when its Temporal is killed or cannot start', async ({ cluster }) => {
  const TMPDIR = mkdtempSync(join(tmpdir(), 'stayput-local-'));
  cluster.afterwards(() => rmSync(TMPDIR, { recursive: true }));
  const user = userOf(cluster, { variables: { TMPDIR } });
  const ui = user.start('ui sts/cache');
  await ui.prints('Temporal UI');
  expect(readdirSync(TMPDIR)).toHaveLength(1);
  process.kill(Number(user.processes('supervisor.js')[0]), 'SIGKILL');
  expect(await ui).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('Temporal has stopped'),
  });
  await vi.waitFor(() => expect(user.processes()).toEqual([]), PATIENCE_MS);
  expect(readdirSync(TMPDIR)).toEqual([]);

  const tooLong = userOf(cluster, { variables: { TMPDIR: join(TMPDIR, 'a'.repeat(90)) } });
  expect(await tooLong.text('ui sts/cache', 1)).toContain('Set TMPDIR to a shorter one');

  const files = readdirSync(user.state, { recursive: true }) as string[];
  for (const name of files.filter((each) => each.includes('temporal.db'))) {
    writeFileSync(join(user.state, name), 'not a database');
  }
  expect(await user.text('ui sts/cache', 1)).toMatch(/Cannot start Temporal .*not a database/s);
});
