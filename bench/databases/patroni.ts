import pg from 'pg';
import {
  type Database,
  PASSWORD_FILE,
  WRITE_TIMEOUT_MS,
} from '../../sandbox/databases/database.js';
import type { Site } from '../../sandbox/databases/site.js';
import { etcd } from './etcd.js';

const NOBODY = 65_534;

const PATRONI = `password=$(cat "$PATRONI_RESTAPI_PASSWORD_FILE")
cat >patroni.yml <<END
scope: db
name: $HOSTNAME
tags: { noloadbalance: $([ "$HOSTNAME" = "$NO_LOAD_BALANCE" ] && echo true || echo false) }
etcd3: { host: "$ETCD:2379" }
restapi:
  listen: $POD_IP:8008
  authentication: { username: admin, password: "$password" }
bootstrap:
  dcs: { postgresql: { use_pg_rewind: true } }
  initdb: [data-checksums, no-sync, { locale: C }]
postgresql:
  listen: $POD_IP:5432
  data_dir: $PWD/data/postgres
  authentication:
    superuser: { username: postgres, password: "$password" }
    replication: { username: replicator, password: "$password" }
  basebackup: { checkpoint: fast }
  pg_hba: [host all all 127.0.0.0/8 md5, host replication all 127.0.0.0/8 md5]
  parameters: { unix_socket_directories: "", shared_buffers: 16MB }
END
unset PATRONI_RESTAPI_USERNAME
exec patroni patroni.yml
`;

interface Status {
  state: string;
  role: string;
  timeline: number;
  server_version: number;
  replication?: { state: string }[];
}

function statusesOf({ addresses }: Site): Promise<Status[]> {
  const statusOf = async (host: string): Promise<Status> =>
    (await (
      await fetch(`http://${host}:8008/patroni`, { signal: AbortSignal.timeout(5000) })
    ).json()) as Status;
  return Promise.all(addresses.map(statusOf));
}

/** As libpq does with several hosts and `target_session_attrs=primary`. */
async function connectToPrimary({ addresses, password }: Site): Promise<pg.Client> {
  for (const host of addresses) {
    const timeouts = { connectionTimeoutMillis: WRITE_TIMEOUT_MS, query_timeout: WRITE_TIMEOUT_MS };
    const client = new pg.Client({
      host,
      port: 5432,
      ssl: false,
      user: 'postgres',
      database: 'postgres',
      password,
      ...timeouts,
    });
    try {
      await client.on('error', () => undefined).connect();
      await client.query('create table if not exists keys (key integer)');
      return client;
    } catch {
      void client.end();
    }
  }
  throw new Error('No member takes writes.');
}

export const patroni: Database = {
  options: { recipe: 'patroni' },
  image: 'postgres',
  from: '15.17',
  to: '15.18',
  members: 3,
  leaders: 1,
  scripts: { postgres: PATRONI },
  env: {
    PATRONI_RESTAPI_USERNAME: 'admin',
    PATRONI_RESTAPI_PASSWORD_FILE: PASSWORD_FILE,
    PID_FILE: '/data/postgres/postmaster.pid',
  },
  readinessProbe: { httpGet: { port: 8008, path: '/readiness' } },
  // PostgreSQL does not run as root.
  runAsUser: NOBODY,
  async prepare(site) {
    const [address = ''] = await site.deploy('etcd', { ...etcd, from: etcd.to, members: 1 });
    return { ETCD: address };
  },
  async settle(site) {
    const leaders = (await statusesOf(site)).filter(({ role }) => role === 'master');
    const streaming = leaders[0]?.replication?.filter(({ state }) => state === 'streaming');
    if (leaders.length !== 1 || streaming?.length !== site.addresses.length - 1) {
      throw new Error('It has no leader that every other member replicates.');
    }
  },
  async makeLeader(site, address) {
    const leader = (await statusesOf(site)).findIndex(({ role }) => role === 'master');
    const candidate = site.addresses.indexOf(address);
    if (leader === candidate) return;
    const answer = await fetch(`http://${address}:8008/switchover`, {
      method: 'POST',
      headers: { Authorization: `Basic ${btoa(`admin:${site.password}`)}` },
      body: JSON.stringify({ leader: `db-${leader}`, candidate: `db-${candidate}` }),
    });
    throw new Error(`It does not lead yet: ${await answer.text()}`);
  },
  connect(site) {
    let client: pg.Client | undefined;
    const query = async (text: string, values: unknown[] = []): Promise<{ key: number }[]> => {
      const current = (client ??= await connectToPrimary(site));
      try {
        return (await current.query<{ key: number }>(text, values)).rows;
      } catch (error) {
        client = undefined;
        void current.end();
        throw error;
      }
    };
    return {
      write: (_, key) => query('insert into keys values ($1)', [key]),
      read: async () => (await query('select key from keys')).map(({ key }) => key),
      elections: async () =>
        Math.max(...(await statusesOf(site)).map(({ timeline }) => timeline ?? 0)),
      versions: async () =>
        (await statusesOf(site)).map(
          ({ server_version: n }) => `${Math.floor(n / 10_000)}.${n % 10_000}`,
        ),
      close: () => client?.end(),
    };
  },
};
