/* The scripts of the etcd and Patroni recipes, against answers written from those programs' source. */
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { type TestContext, describe, expect, test } from 'vitest';
import { HAS_BUSYBOX, recipeShell } from '../sandbox/data/recipe-shell.js';

const PASSES = { code: 0 };
const FAILS = { code: 1 };

interface EtcdMember {
  /** Past 2^63, and apart only in digits that a floating-point number drops. */
  id: bigint;
  name: string;
  /** Empty until it has started. */
  url: string;
  isDown?: boolean;
  isLearner?: boolean;
}

type EtcdVersion = '3.5.33' | '3.6.14' | '3.7.1';

/** What etcdctl prints, by format and command: printer.go and printer_fields.go at each tag. */
function etcdctlOutput(version: EtcdVersion, members: EtcdMember[], own: EtcdMember) {
  const isOld = version === '3.5.33';
  const leader = members[0]!.id;
  const fields = (...pairs: (string | false)[]) =>
    pairs.flatMap((pair) => (pair ? pair.replace(/^(\w+) /, '"$1" : ') : [])).join('\n');
  const header = (revision: number) =>
    fields(
      'ClusterID 14841639068965178418',
      `MemberID ${own.id}`,
      (isOld || revision > 0) && `Revision ${revision}`,
      'RaftTerm 2',
    );
  const status = fields(
    `Version "${version}"`,
    !isOld && `StorageVersion "${version.slice(0, 3)}.0"`,
    'DBSize 20480',
    !isOld && 'DBSizeInUse 16384',
    !isOld && 'DBSizeQuota 2147483648',
    `Leader ${leader}`,
    'IsLearner false',
    'RaftIndex 9',
    'RaftTerm 2',
    'RaftAppliedIndex 9',
    'Errors []',
    `Endpoint "${own.url}"`,
    !isOld && 'DowngradeTargetVersion ""',
    !isOld && 'DowngradeEnabled false',
  );
  const peerOf = ({ url }: EtcdMember) => (url || 'http://new:2379').replace(/2379$/, '2380');
  const listed = members.map((member) =>
    fields(
      `ID ${member.id}`,
      `Name "${member.name}"`,
      `PeerURL "${peerOf(member)}"`,
      member.url && `ClientURL "${member.url}"`,
      `IsLearner ${Boolean(member.isLearner)}`,
    ),
  );
  const sizes = isOld ? ['20 kB'] : [`${version.slice(0, 3)}.0`, '20 kB', '16 kB', '20%', '2.1 GB'];
  const rest = [own.id === leader, false, 2, 9, 9, '', ...(isOld ? [] : ['', false])];
  const rows = members.map((member) => {
    const { id, name, url, isLearner = false } = member;
    return [id.toString(16), url ? 'started' : 'unstarted', name, peerOf(member), url, isLearner];
  });
  return {
    'fields endpoint status': `${header(1)}\n${status}\n`,
    'fields member list': `${header(0)}\n${listed.join('\n\n')}\n`,
    'simple endpoint status': [own.url, own.id.toString(16), version, ...sizes, ...rest].join(', '),
    'simple member list': rows.map((row) => row.join(', ')).join('\n'),
  };
}

/** The first member leads. Like etcdctl, it refuses a flag that is also set as a variable. */
function etcdctl(version: EtcdVersion, members: EtcdMember[]): string {
  const started = members.filter(({ url }) => url);
  const answers = started.flatMap((own) =>
    Object.entries(etcdctlOutput(version, members, own)).map(
      ([asked, output]) => `'${own.url} ${asked}') echo '${output}' ;;`,
    ),
  );
  const healthy = started.filter(({ isDown, isLearner }) => !isDown && !isLearner);
  return `#!/bin/sh
format=\${ETCDCTL_WRITE_OUT:-simple} words=
for word; do case $word in
  --endpoints=*) at=\${word#*=}; shadowed=$shadowed$ETCDCTL_ENDPOINTS ;;
  --write-out=*) format=\${word#*=}; shadowed=$shadowed$ETCDCTL_WRITE_OUT ;;
  --cluster) at=${started.map(({ url }) => `'${url}'`).join()} ;;
  *) words="$words $word" ;;
esac; done
[ -z "$shadowed" ] || { echo 'conflicting environment variable is shadowed' >&2; exit 1; }
case "$at $format$words" in
${answers.join('\n')}
*' move-leader '*) echo "Leadership transferred from ${members[0]!.id.toString(16)} to \${words##* }" ;;
*' member remove '*) echo "Member \${words##* } removed" ;;
*' endpoint health') set -f; IFS=,; code=0
  for url in $at; do case $url in
    ${healthy.map(({ url }) => `'${url}'`).join('|')}) echo "$url is healthy: successfully committed proposal: took = 1ms" ;;
    *) echo "$url is unhealthy: failed to commit proposal: context deadline exceeded" >&2; code=1 ;;
  esac; done; exit $code ;;
*) echo "Error: context deadline exceeded" >&2; exit 1 ;;
esac
`;
}

function etcdOf(context: TestContext, version: EtcdVersion, members: EtcdMember[], alpine = false) {
  const shell = recipeShell(context, 'etcd', { alpine: alpine && HAS_BUSYBOX });
  writeFileSync(join(shell.dir, 'etcdctl'), etcdctl(version, members), { mode: 0o755 });
  return shell;
}

const idOf = (ordinal: number) => 0xfffffffffffffff0n + BigInt(ordinal);
const byName = (ordinal: number, more = {}): EtcdMember => ({
  id: idOf(ordinal),
  name: `db-${ordinal}`,
  url: `http://db-${ordinal}.db.shop.svc:2379`,
  ...more,
});
const inPod = (ordinal: number) => ({
  STAYPUT_POD: `db-${ordinal}`,
  ETCD_ADVERTISE_CLIENT_URLS: `${byName(ordinal).url},http://db.shop.svc:2379`,
});

describe.concurrent('etcd', () => {
  test.for([
    ['3.5.33', false],
    ['3.6.14', false],
    ['3.7.1', false],
    ['3.7.1', true],
  ] as const)(
    '%s tells its leader, and hands over (BusyBox: %s)',
    async ([version, alpine], context) => {
      const { spec, run } = etcdOf(context, version, [byName(1), byName(0), byName(10)], alpine);
      const { probe, handOver } = spec.leader!;
      expect(await run(probe, inPod(1))).toMatchObject(PASSES);
      expect(await run(probe, inPod(10))).toMatchObject(FAILS);
      // Another member's answer must not pass for the pod's own.
      expect(await run(probe, { ...inPod(1), STAYPUT_POD: 'db-0' })).toMatchObject({ code: 2 });
      expect(await run(Object.values(spec.hooks).flat(), inPod(1))).toMatchObject(PASSES);
      const { stdout } = await run(handOver, { ...inPod(1), STAYPUT_SUCCESSOR: 'db-10' });
      expect(stdout).toContain('to fffffffffffffffa\n');
    },
  );

  test.for([
    ['an IPv4 address', '10.0.0.1', 'http://10.0.0.1:2379', 'http://10.0.0.11:2379'],
    ['an IPv6 address', 'fd00::1', 'http://[fd00::1]:2379', 'http://[fd00::11]:2379'],
  ])('finds a member by %s', async ([, ip, url, otherUrl], context) => {
    const members = [byName(0, { name: 'a', url }), byName(1, { name: 'b', url: otherUrl })];
    const { spec, run } = etcdOf(context, '3.5.33', members);
    const env = { STAYPUT_POD_IP: ip!, STAYPUT_LOCAL_IP: ip! };
    expect(await run(spec.leader!.probe, env)).toMatchObject(PASSES);
  });

  test('removes the member of a pod that is scaled away, if it still has one', async (context) => {
    const { spec, run } = etcdOf(context, '3.6.14', [byName(0), byName(1), byName(10)]);
    const remove = (pod: string, more = {}) =>
      run(spec.hooks.beforeScaleIn, { ...inPod(0), STAYPUT_POD: pod, STAYPUT_POD_IP: '', ...more });
    expect(await remove('db-1')).toMatchObject({
      code: 0,
      stdout: 'Member fffffffffffffff1 removed\n',
    });
    expect(await remove('db-2')).toMatchObject({ code: 0, stdout: '' });
    const silent = { ETCD_ADVERTISE_CLIENT_URLS: 'http://silent:2379' };
    expect(await remove('db-1', silent)).toMatchObject(FAILS);
  });

  test("is not misled by etcdctl's own variables", async (context) => {
    const { spec, run } = etcdOf(context, '3.5.33', [byName(0)]);
    const env = { ...inPod(0), ETCDCTL_WRITE_OUT: 'table', ETCDCTL_ENDPOINTS: byName(1).url };
    expect(await run([spec.leader!.probe!, ...spec.hooks.precondition!], env)).toMatchObject(
      PASSES,
    );
  });

  test.for([
    ['is down', { isDown: true }, 1],
    ['was added and has not started', { name: '', url: '' }, 1],
    ['is a learner, which has no vote', { isLearner: true }, 0],
  ] as const)('weighs another member that %s', async ([, state, code], context) => {
    const { spec, run } = etcdOf(context, '3.5.33', [byName(0), byName(1), byName(2, state)]);
    expect(await run(spec.hooks.precondition, inPod(1))).toMatchObject({ code });
  });
});

interface PatroniMember {
  role?: 'primary' | 'replica';
  state?: string;
  lag?: number | 'unknown';
  tags?: Record<string, unknown>;
  pause?: true;
  isSynchronous?: boolean;
}

/** The REST API of Patroni 4.1, as api.py and `cluster_as_json` give it. Its name is not its pod's. */
async function patroniOf(context: TestContext, member: PatroniMember) {
  const { role = 'replica', state = 'running', lag = 0, tags, pause } = member;
  const [name, leads, runs] = ['site-a-0', role === 'primary', state === 'running'];
  const patroni = { version: '4.1.4', scope: 'db', name };
  const xlog = leads ? { location: 1 << 26 } : { replayed_location: (1 << 26) - Number(lag) };
  const status = { state, role, ...(runs && { xlog }), pause, tags, patroni };
  const members = [
    { name: 'other', role: 'replica', state: 'streaming', lag: 0 },
    leads
      ? { name, role: 'leader', state, tags }
      : { name, role, state: runs ? 'streaming' : state, tags, lag },
  ];
  const isOk: Record<string, boolean> = {
    '/patroni': true,
    '/health': runs,
    '/leader': leads,
    '/replica?lag=1MB': !leads && runs && !tags?.noloadbalance && Number(lag) <= 1 << 20,
  };
  const candidates: (string | undefined)[] = [];
  // Python puts a space after each colon and comma.
  const dumps = (value: object) => JSON.stringify(value, null, 1).replace(/\n */g, ' ');
  const server = createServer(async (request, response) => {
    const { url = '' } = request;
    if (url === '/cluster') return void response.end(dumps({ members, pause, scope: 'db' }));
    if (url !== '/switchover') {
      return void response.writeHead(isOk[url] ? 200 : 503).end(dumps(status));
    }
    const { leader, candidate } = JSON.parse(await text(request));
    candidates.push(candidate);
    if (candidate && member.isSynchronous) {
      response.writeHead(412).end('it is not the sync_standby');
    } else if (leads && leader === name) response.end('Successfully switched over to "other"');
    else response.writeHead(412).end('leader name does not match');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  context.onTestFinished(() => server.close().closeAllConnections());
  const env = { PATRONI_RESTAPI_LISTEN: `0.0.0.0:${(server.address() as AddressInfo).port}` };
  return { ...recipeShell(context, 'patroni'), env, candidates };
}

describe.concurrent('Patroni 4.1', () => {
  const tags = { noloadbalance: true, nofailover: true, nosync: true };

  test.for<[PatroniMember, number]>([
    [{}, 0],
    [{ role: 'primary' }, 0],
    [{ lag: 1 << 21 }, 1],
    [{ tags }, 0],
    [{ tags, lag: 1 << 21 }, 1],
    [{ tags, lag: 'unknown' }, 1],
    [{ tags, state: 'starting' }, 1],
  ])('%j has caught up: exit %i', async ([member, code], context) => {
    const { spec, run, env } = await patroniOf(context, member);
    expect(await run(spec.hooks.afterReady, env)).toMatchObject({ code });
  });

  test.for<[PatroniMember, number]>([
    [{ tags: { pause: true } }, 0],
    [{ pause: true }, 1],
    [{ state: 'stopped' }, 1],
  ])('a leader with %j is healthy: exit %i', async ([member, code], context) => {
    const { spec, run, env } = await patroniOf(context, { role: 'primary', ...member });
    expect(await run(spec.hooks.precondition, env)).toMatchObject({ code });
  });

  test('hands over under the name that it gives itself', async (context) => {
    const { spec, run, env } = await patroniOf(context, { role: 'primary' });
    expect(await run([spec.leader!.probe!, ...spec.leader!.handOver!], env)).toMatchObject(PASSES);
  });

  test.for([
    [false, ['db-1']],
    [true, ['db-1', undefined]],
  ] as const)(
    'names the successor, unless that is turned down (%s)',
    async ([isSynchronous, named], context) => {
      const { spec, run, env, candidates } = await patroniOf(context, {
        role: 'primary',
        isSynchronous,
      });
      const successor = { STAYPUT_SUCCESSOR: 'db-1', STAYPUT_SUCCESSOR_IP: '127.0.0.2' };
      expect(await run(spec.leader!.handOver, { ...env, ...successor })).toMatchObject(PASSES);
      expect(candidates).toEqual(named);
    },
  );

  test('passes for a follower only if it says so', async (context) => {
    const { spec, run, env } = await patroniOf(context, {});
    expect(await run(spec.leader!.probe, env)).toMatchObject(FAILS);
    const unreadable = { PATRONI_RESTAPI_LISTEN: '127.0.0.1:$(PORT)' };
    expect(await run(spec.leader!.probe, unreadable)).toMatchObject({ code: 2 });
  });
});
