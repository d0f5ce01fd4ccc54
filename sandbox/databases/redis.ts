import { randomUUID } from 'node:crypto';
import { Cluster, Redis } from 'ioredis';
import { type Database, type DatabaseClient, PASSWORD_FILE, WRITE_TIMEOUT_MS } from './database.js';
import type { Site } from './site.js';

const SERVER = `password=$(cat "$REDIS_PASSWORD_FILE")
server=$(command -v valkey-server || command -v redis-server)
cli=$(command -v valkey-cli || command -v redis-cli)
network="--bind $POD_IP --bind-source-addr $POD_IP --requirepass $password"
storage="--dir $PWD/data --appendonly yes --masterauth $password --repl-diskless-sync-delay 0"
`;

/** As the charts do, a member that starts asks the Sentinels who leads. */
const FIND_PRIMARY = `for peer in $PEERS; do
  primary=$(REDISCLI_AUTH=$password timeout 1 "$cli" -h "$peer" -p 26379 sentinel get-master-addr-by-name db 2>/dev/null | grep '^127') && break
done
[ -n "$primary" ] || primary=$(sed -n 's/^sentinel monitor db \\([^ ]*\\).*/\\1/p' data/sentinel.conf 2>/dev/null | grep .) ||
  primary=$(echo "$PEERS" | cut -d ' ' -f $((FIRST_LEADER + 1)))
`;

const REPLICATED = `[ "$primary" = "$POD_IP" ] || storage="$storage --replicaof $primary 6379"
exec "$server" $network $storage
`;

const SENTINEL = `grep -qs '^sentinel monitor' data/sentinel.conf || cat >data/sentinel.conf <<END
sentinel monitor db $primary 6379 2
sentinel down-after-milliseconds db 5000
sentinel failover-timeout db 60000
END
# Sentinel has saved its working folder and its passwords, which a new pod takes from elsewhere.
sed -i -E '/^(dir|user|requirepass|sentinel (auth|sentinel)-pass) /d' data/sentinel.conf
echo "sentinel auth-pass db $password" >>data/sentinel.conf
exec "$server" "$PWD/data/sentinel.conf" --sentinel --port 26379 $network
`;

const CLUSTERED =
  'exec "$server" $network $storage --cluster-enabled yes --cluster-announce-ip "$POD_IP"';

const IS_READY = `REDISCLI_AUTH=$(cat "$REDIS_PASSWORD_FILE") "$(command -v valkey-cli || command -v redis-cli)" -h "$POD_IP" info >info
grep -q loading:0 info && grep -q -e role:master -e master_link_status:up info
`;

const REDIS = {
  image: 'redis',
  from: '7.2.11',
  to: '7.4.7',
  env: { REDIS_PASSWORD_FILE: PASSWORD_FILE, FIRST_LEADER: '0' },
  readinessProbe: { exec: { command: ['sh', '-c', IS_READY] } },
};

/** No write is queued or sent again, so that each failure is counted. */
const UNFORGIVING = {
  commandTimeout: WRITE_TIMEOUT_MS,
  maxRetriesPerRequest: 0,
  autoResendUnfulfilledCommands: false,
};
const SOON = (): number => 50;
const ignore = (): undefined => undefined;

export async function ask(site: Site, host: string, command: string, port = 6379): Promise<string> {
  const options = { host, port, password: site.password, retryStrategy: ignore, ...UNFORGIVING };
  const server = new Redis({ ...options, enableReadyCheck: false }).on('error', ignore);
  const [name = '', ...args] = command.split(' ');
  return server
    .call(name, ...args)
    .then(String)
    .finally(() => server.disconnect());
}

function askAll(site: Site, command: string, port?: number): Promise<string[]> {
  return Promise.all(site.addresses.map((host) => ask(site, host, command, port)));
}

async function expectAll(
  site: Site,
  command: string,
  wanted: RegExp,
  port?: number,
): Promise<string[]> {
  const answers = await askAll(site, command, port);
  const other = answers.find((answer) => !wanted.test(answer));
  if (other !== undefined) throw new Error(`${command} does not match ${wanted}: ${other}`);
  return answers;
}

async function expectReplication(site: Site, leaders: number): Promise<void> {
  const infos = await expectAll(site, 'info replication', /role:master|master_link_status:up/);
  const found = infos.filter((info) => info.includes('role:master')).length;
  if (found !== leaders) throw new Error(`It has ${found} primaries.`);
}

function clientOf(
  site: Site,
  redis: Redis | Cluster,
  epochs: () => Promise<string[]>,
): DatabaseClient {
  redis.on('error', ignore);
  // An earlier client's key must not stand in for one that this client has lost.
  const prefix = randomUUID();
  // These hash tags fall into the first, the second and the last third of the slots.
  const keyOf = (stream: number, key: number): string => `{${'bca'[stream]}}${prefix}:${key}`;
  return {
    write: (stream, key) => redis.set(keyOf(stream, key), key),
    read: async (stream, keys) => {
      const values = await redis.mget(keys.map((key) => keyOf(stream, key)));
      return values.flatMap((value) => (value === null ? [] : [Number(value)]));
    },
    elections: async () =>
      Math.max(
        ...(await epochs()).map((text) =>
          Number(/(?:config-epoch,|current_epoch:)(\d+)/.exec(text)?.[1]),
        ),
      ),
    versions: async () =>
      (await askAll(site, 'info server')).map(
        (info) =>
          (/valkey_version:(\S+)/.exec(info) ?? /redis_version:(\S+)/.exec(info))?.[1] ?? '',
      ),
    close: () => redis.disconnect(),
  };
}

export const redisSentinel: Database = {
  ...REDIS,
  options: { recipe: 'redis-sentinel' },
  members: 3,
  leaders: 1,
  scripts: {
    redis: SERVER + FIND_PRIMARY + REPLICATED,
    sentinel: SERVER + FIND_PRIMARY + SENTINEL,
  },
  async settle(site) {
    await expectReplication(site, 1);
    // Sentinel goes on listing pods that have gone, with further flags.
    const others = (flag: string): RegExp =>
      new RegExp(`(.*flags,${flag},link){${site.addresses.length - 1}}`);
    await expectAll(site, 'sentinel master db', /flags,master,link/, 26379);
    await expectAll(site, 'sentinel replicas db', others('slave'), 26379);
    await expectAll(site, 'sentinel sentinels db', others('sentinel'), 26379);
  },
  connect(site) {
    const { password, addresses } = site;
    const redis = new Redis({
      ...UNFORGIVING,
      sentinels: addresses.map((first, ordinal) => ({
        get host() {
          return addresses[ordinal] ?? first;
        },
        port: 26379,
      })),
      name: 'db',
      password,
      sentinelPassword: password,
      enableOfflineQueue: false,
      failoverDetector: true,
      retryStrategy: SOON,
      sentinelRetryStrategy: SOON,
      reconnectOnError: ({ message }) => message.includes('READONLY'),
    });
    return clientOf(site, redis, () => askAll(site, 'sentinel master db', 26379));
  },
};

export const redisCluster: Database = {
  ...REDIS,
  options: { recipe: 'redis-cluster' },
  members: 6,
  leaders: 3,
  scripts: { redis: SERVER + CLUSTERED },
  async settle(site) {
    const { addresses } = site;
    const ids = await askAll(site, 'cluster myid');
    for (const [index, host] of addresses.entries()) {
      const nodes = await ask(site, host, 'cluster nodes');
      if (!/myself,master.*connected$/m.test(nodes)) continue;
      const firstSlot = (shard: number): number => Math.round((16_384 * shard) / 3);
      if (index < 3) {
        await ask(site, host, `cluster set-config-epoch ${index + 1}`);
        await ask(
          site,
          host,
          `cluster addslotsrange ${firstSlot(index)} ${firstSlot(index + 1) - 1}`,
        );
      }
      for (const earlier of addresses.slice(0, index)) {
        await ask(site, host, `cluster meet ${earlier} 6379`);
      }
      if (index >= 3) await ask(site, host, `cluster replicate ${ids[index - 3]}`).catch(ignore);
    }
    await expectReplication(site, 3);
    await expectAll(site, 'cluster info', /cluster_state:ok/);
    const size = addresses.length;
    const healthy = (flags: string, count: number): RegExp =>
      new RegExp(`(.*[ ,](${flags}) ){${count}}`, 's');
    await expectAll(site, 'cluster nodes', healthy('master|slave', size));
    await expectAll(site, 'cluster nodes', healthy('slave', size - 3));
  },
  async makeLeader(site, address) {
    if ((await ask(site, address, 'role')).startsWith('master')) return;
    throw new Error(`It is still a replica: ${await ask(site, address, 'cluster failover')}`);
  },
  connect(site) {
    const nodes = site.addresses.map((host) => ({ host, port: 6379 }));
    const redis = new Cluster(nodes, {
      redisOptions: { ...UNFORGIVING, password: site.password },
      enableOfflineQueue: false,
      clusterRetryStrategy: SOON,
      retryDelayOnFailover: 50,
      retryDelayOnClusterDown: 50,
    });
    return clientOf(site, redis, () => askAll(site, 'cluster info'));
  },
};
