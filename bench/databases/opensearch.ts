import { readFileSync } from 'node:fs';
import { parse } from 'yaml';
import { built } from '../../local/processes/built.js';
import { type Database, WRITE_TIMEOUT_MS } from '../../sandbox/databases/database.js';
import type { Site } from '../../sandbox/databases/site.js';

const NOBODY = 65_534;

/** The package is read-only and has no security plugin, so each container makes a home of its own. */
const OPENSEARCH = `package=$(dirname "$(dirname "$(readlink -f "$(command -v opensearch)")")")
mkdir home home/plugins home/logs tmp
cp -r "$package/bin" "$package/config" home
for each in lib modules agent; do [ ! -e "$package/$each" ] || ln -s "$package/$each" home; done
set -- $PEERS
cat >home/config/opensearch.yml <<END
node.name: $HOSTNAME
path.data: $(readlink -f data)
network.host: $POD_IP
discovery.seed_hosts: [$(echo "$@" | sed 's/ /:9300, /g'):9300]
cluster.initial_cluster_manager_nodes: [db-0, db-1, db-2]
cluster.routing.allocation.disk.threshold_enabled: false
END
export OPENSEARCH_JAVA_HOME="$package/../../lib/jvm" OPENSEARCH_TMPDIR="$PWD/tmp"
export OPENSEARCH_JAVA_OPTS='-Xms384m -Xmx384m -XX:TieredStopAtLevel=1'
exec home/bin/opensearch
`;

async function call<T>(
  host: string | undefined,
  method: string,
  path: string,
  body?: object,
  timeoutMs = 30_000,
): Promise<T> {
  const response = await fetch(`http://${host}:9200/${path}`, {
    method,
    headers: { 'Content-Type': 'application/json' },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(timeoutMs),
  });
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as T;
}

function askAll<T>({ addresses }: Site, path: string): Promise<T[]> {
  return Promise.all(addresses.map((host) => call<T>(host, 'GET', path)));
}

export const opensearch: Database = {
  options: parse(readFileSync(built('../examples/opensearch.yaml'), 'utf8')) as Database['options'],
  image: 'opensearch',
  from: '2.19.1',
  to: '3.5.0',
  members: 3,
  leaders: 1,
  scripts: { opensearch: OPENSEARCH },
  env: { OPENSEARCH_SCHEME: 'http' },
  // As in its chart, a pod is ready before it has joined the cluster.
  readinessProbe: { tcpSocket: { port: 9200 } },
  // OpenSearch does not run as root.
  runAsUser: NOBODY,
  async settle(site) {
    const [first] = site.addresses;
    const settings = { number_of_shards: 3, number_of_replicas: 1 };
    await call(first, 'GET', '_cluster/health?wait_for_nodes=3&timeout=1s');
    await call(first, 'GET', 'keys').catch(() => call(first, 'PUT', 'keys', { settings }));
    await askAll(site, '_cluster/health?wait_for_status=green&timeout=1s');
  },
  connect(site) {
    const { addresses } = site;
    let failures = 0;
    const host = (): string | undefined => addresses[failures % addresses.length];
    type State = { metadata: { cluster_coordination: { term: number } } };
    return {
      write: (_, key) =>
        call(host(), 'PUT', `keys/_doc/${key}`, { key }, WRITE_TIMEOUT_MS).catch(
          (error: unknown) => {
            failures++;
            throw error;
          },
        ),
      async read(_, keys) {
        type Found = { docs: { _id: string; found: boolean }[] };
        const { docs } = await call<Found>(host(), 'POST', 'keys/_mget?_source=false', {
          ids: keys,
        });
        return docs.filter(({ found }) => found).map(({ _id }) => Number(_id));
      },
      elections: async () =>
        (await call<State>(host(), 'GET', '_cluster/state/metadata')).metadata.cluster_coordination
          .term,
      versions: async () =>
        (await askAll<{ version: { number: string } }>(site, '')).map(({ version }) =>
          version.number.replace('-SNAPSHOT', ''),
        ),
      close: () => undefined,
    };
  },
};
