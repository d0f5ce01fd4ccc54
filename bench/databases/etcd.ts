import { type Database, WRITE_TIMEOUT_MS } from '../../sandbox/databases/database.js';

const ETCD = `ordinal=0
for peer in $PEERS; do
  members="$members,\${HOSTNAME%-*}-$ordinal=http://$peer:2380"
  ordinal=$((ordinal + 1))
done
exec etcd --name "$HOSTNAME" --data-dir data/etcd --initial-cluster "\${members#,}" \\
  --listen-client-urls "http://$POD_IP:2379" --advertise-client-urls "http://$POD_IP:2379" \\
  --listen-peer-urls "http://$POD_IP:2380" --initial-advertise-peer-urls "http://$POD_IP:2380"
`;

interface Status {
  header: { member_id: string };
  raftTerm: string;
  version: string;
  leader?: string;
}

/** Both versions serve their JSON gateway under this path. */
async function call<T>(host: string | undefined, method: string, body: object = {}): Promise<T> {
  const response = await fetch(`http://${host}:2379/v3beta/${method}`, {
    method: 'POST',
    body: JSON.stringify(body),
    signal: AbortSignal.timeout(WRITE_TIMEOUT_MS),
  });
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as T;
}

function statusesOf(addresses: string[]): Promise<Status[]> {
  return Promise.all(addresses.map((host) => call<never>(host, 'maintenance/status')));
}

export const etcd: Database = {
  options: { recipe: 'etcd' },
  image: 'etcd',
  from: '3.3.15',
  to: '3.4.16',
  members: 3,
  leaders: 1,
  scripts: { etcd: ETCD },
  env: {},
  needsFixedAddresses: true,
  readinessProbe: { httpGet: { port: 2379, path: '/health' } },
  async settle({ addresses }) {
    const leaders = new Set((await statusesOf(addresses)).map(({ leader }) => leader));
    if (leaders.size !== 1 || leaders.has(undefined)) throw new Error('It has no single leader.');
  },
  async makeLeader({ addresses }, address) {
    const statuses = await statusesOf(addresses);
    const leader = addresses[statuses.findIndex((each) => each.leader === each.header.member_id)];
    if (leader === address) return;
    const targetID = statuses[addresses.indexOf(address)]?.header.member_id;
    await call(leader, 'maintenance/transfer-leadership', { targetID });
    throw new Error('It does not lead yet.');
  },
  connect({ addresses }) {
    let failures = 0;
    // As etcd's own client does, it moves on to the next member after a failure.
    const send = <T>(method: string, body: object): Promise<T> =>
      call<T>(addresses[failures % addresses.length], method, body).catch((error: unknown) => {
        failures++;
        throw error;
      });
    return {
      write: (_, key) => send('kv/put', { key: btoa(`k${key}`), value: btoa(`${key}`) }),
      async read() {
        const range = { key: btoa('k'), range_end: btoa('l') };
        const { kvs = [] } = await send<{ kvs?: { value: string }[] }>('kv/range', range);
        return kvs.map(({ value }) => Number(atob(value)));
      },
      elections: async () =>
        Math.max(...(await statusesOf(addresses)).map(({ raftTerm }) => Number(raftTerm))),
      versions: async () => (await statusesOf(addresses)).map(({ version }) => version),
      close: () => undefined,
    };
  },
};
