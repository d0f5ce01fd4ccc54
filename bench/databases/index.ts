import type { Database } from '../../sandbox/databases/database.js';
import { redisCluster, redisSentinel } from '../../sandbox/databases/redis.js';
import { imageOf } from '../../sandbox/databases/site.js';
import { findServer } from '../../sandbox/programs/servers.js';
import { etcd } from './etcd.js';
import { opensearch } from './opensearch.js';
import { patroni } from './patroni.js';

const VALKEY = { image: 'valkey', from: '9.0.3', to: '9.1.0' };

export const DATABASES: Record<string, Database> = {
  'redis-sentinel': redisSentinel,
  'redis-cluster': redisCluster,
  etcd,
  patroni,
  opensearch,
  'valkey-sentinel': { ...redisSentinel, ...VALKEY },
  'valkey-cluster': { ...redisCluster, ...VALKEY },
};

/** So that no pod has to wait for a download. */
export async function fetchProgramsOf(database: Database): Promise<void> {
  const images = [database.from, database.to].map((version) => imageOf(database, version));
  if (database.prepare) images.push(imageOf(etcd, etcd.to));
  for (const image of images) await findServer(image, { onProgress: console.error });
}
