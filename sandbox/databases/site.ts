import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Pod, StatefulSet } from '../../core/objects/objects.js';
import { ordinalIn } from '../../core/objects/ordinals.js';
import { path } from '../../core/objects/paths.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { Watch } from '../../kube/watch.js';
import { annotationsFor } from '../nodes/knobs.js';
import {
  ADDRESSES_PER_POD,
  FIRST_ADDRESS,
  NEW_ADDRESSES,
  addressOf,
} from '../nodes/programs/host.js';
import { freePort } from '../../local/processes/ports.js';
import { PROGRAM_REGISTRY } from '../programs/servers.js';

/** How to run a data system as the StatefulSet `db`. */
export interface DataSystem {
  image: string;
  from: string;
  members: number;
  /** The script that each container runs, by the container's name. The first is the database. */
  scripts: Record<string, string>;
  env: Record<string, string>;
  readinessProbe: object;
  runAsUser?: number;
  /** Its members find each other by fixed addresses, which DNS would give them in a real cluster. */
  needsFixedAddresses?: boolean;
  /** Creates what the pods need. Returns further variables for them. */
  prepare?(site: Site): Promise<Record<string, string>>;
  /** Joins the ready pods into a cluster. It is called again for as long as it rejects. */
  settle(site: Site): Promise<void>;
}

const PATIENCE_MS = 150_000;

export type Servers = Pick<
  DataSystem,
  | 'image'
  | 'from'
  | 'members'
  | 'scripts'
  | 'env'
  | 'readinessProbe'
  | 'runAsUser'
  | 'needsFixedAddresses'
>;

/** Makes a recreated pod return as it would after a drain. */
export interface Placement {
  /** The value of the label and the taint `pool` of its nodes. Each pod has a node to itself. */
  pool: string;
  /** How long a new pod waits for its node, its volume and its image. */
  delayMs: number;
}

/** Creates a StatefulSet from its manifest. */
type Install = (manifest: object) => Promise<unknown>;

export function imageOf({ image }: Pick<DataSystem, 'image'>, version: string): string {
  return `${PROGRAM_REGISTRY}/${image}:${version}`;
}

/** The first of eight addresses. `freePort` never repeats a port, so they are the caller's alone. */
export async function freeAddresses(): Promise<string> {
  const block = await freePort();
  return `127.${251 + (block % 4)}.${(block >> 2) % 256}.${(block >> 10) * 8 + 1}`;
}

/** Asks until it does not reject. A database has no watch to wait on. */
export async function eventually<T>(ask: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  for (const end = Date.now() + PATIENCE_MS; ; await sleep(250, null, { signal })) {
    try {
      return await ask();
    } catch (error) {
      if (Date.now() > end) throw error;
    }
  }
}

/** One database's namespace, addresses and password. */
export class Site {
  password = randomBytes(12).toString('hex');
  /** By ordinal. Clients keep this array, and it follows the pods as DNS would. */
  addresses: string[] = [];
  placement?: Placement;
  private pods?: Watch<Pod>;

  constructor(
    readonly kube: Kube,
    readonly namespace: string,
    /** How long a pod's containers take to start, in all. */
    private readonly startMs: number,
    private readonly signal?: AbortSignal,
  ) {}

  async open(database: DataSystem, env: Record<string, string>, install?: Install): Promise<void> {
    const { kube, namespace } = this;
    await unless([409], kube.create(path('namespaces'), { metadata: { name: namespace } }));
    await unless(
      [409],
      kube.create(path('serviceaccounts', namespace), { metadata: { name: 'default' } }),
    );
    const secret = { metadata: { name: 'db' }, stringData: { password: this.password } };
    await kube.create(path('secrets', namespace), secret);
    const more = await database.prepare?.(this);
    this.addresses = await this.deploy(
      'db',
      { ...database, env: { ...database.env, ...more, ...env } },
      install,
    );
    this.pods = new Watch<Pod>(kube, path('pods', namespace), {
      onChange: (pod) => {
        const ordinal = ordinalIn(pod?.metadata.name ?? '', 'db') ?? Infinity;
        const ip = pod?.status?.podIP;
        if (ip && ordinal < this.addresses.length) this.addresses[ordinal] = ip;
      },
    });
    await this.pods.ready;
    await eventually(() => database.settle(this), this.signal);
    await this.rolledOut('db');
  }

  /** Returns the addresses of its pods, once they are ready. */
  async deploy(
    name: string,
    servers: Servers,
    install: Install = (manifest) =>
      this.kube.create(path('statefulsets', this.namespace), manifest),
  ): Promise<string[]> {
    const { members, scripts, readinessProbe, runAsUser } = servers;
    const first = await freeAddresses();
    const addresses = Array.from({ length: members }, (_, ordinal) => addressOf(first, ordinal));
    const placement = name === 'db' ? this.placement : undefined;
    const moves = placement && !servers.needsFixedAddresses;
    const peers = Array.from({ length: moves ? ADDRESSES_PER_POD : 1 }).flatMap((_, earlierPods) =>
      addresses.map((_address, ordinal) => addressOf(first, ordinal, earlierPods)),
    );
    const env = [
      { name: 'POD_IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } },
      ...Object.entries({ ...servers.env, PEERS: peers.join(' ') }).map(([name, value]) => ({
        name,
        value,
      })),
    ];
    const containers = Object.entries(scripts).map(([container, script], index) => ({
      name: container,
      image: imageOf(servers, servers.from),
      command: ['sh', '-ec', script],
      env,
      readinessProbe:
        index === 0 ? { ...readinessProbe, periodSeconds: 1, timeoutSeconds: 3 } : undefined,
      volumeMounts: [
        { name: 'data', mountPath: '/data' },
        { name: 'secrets', mountPath: '/secrets' },
      ],
    }));
    const start = this.startMs / containers.length;
    const annotations = {
      ...annotationsFor({ stop: 0, pull: 0, start, ...(placement && { run: placement.delayMs }) }),
      [FIRST_ADDRESS]: first,
      ...(moves && { [NEW_ADDRESSES]: 'true' }),
    };
    const labels = { app: name };
    const volumes = [{ name: 'secrets', secret: { secretName: 'db' } }];
    const claim = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
    await install({
      apiVersion: 'apps/v1',
      kind: 'StatefulSet',
      metadata: { name },
      spec: {
        replicas: members,
        serviceName: name,
        podManagementPolicy: 'Parallel',
        selector: { matchLabels: labels },
        template: {
          metadata: { labels, annotations },
          spec: {
            containers,
            volumes,
            securityContext: { runAsUser },
            ...(placement && placedBy(placement, labels)),
          },
        },
        volumeClaimTemplates: [{ metadata: { name: 'data' }, spec: claim }],
      },
    });
    await this.rolledOut(name);
    return addresses;
  }

  rolledOut(name: string): Promise<void> {
    return eventually(async () => {
      const { metadata, spec, status } = await this.kube.get<StatefulSet>(
        path('statefulsets', this.namespace, name),
      );
      const isDone =
        status?.observedGeneration === metadata.generation &&
        status?.updatedReplicas === spec.replicas &&
        status?.replicas === spec.replicas &&
        status?.readyReplicas === spec.replicas;
      if (!isDone) throw new Error(`${name} is not ready: ${JSON.stringify(status)}`);
    }, this.signal);
  }

  /** Ends its programs at once, and frees their disks. */
  async close(): Promise<void> {
    const { kube, namespace } = this;
    this.pods?.stop();
    await kube.delete(path('statefulsets', namespace));
    await kube.delete(path('pods', namespace), { gracePeriodSeconds: 0 });
    await kube.delete(path('persistentvolumeclaims', namespace));
  }
}

function placedBy({ pool }: Placement, matchLabels: Record<string, string>): object {
  const apart = { topologyKey: 'kubernetes.io/hostname', labelSelector: { matchLabels } };
  return {
    initContainers: [{ name: 'delay', image: 'delay:1' }],
    nodeSelector: { pool },
    tolerations: [{ key: 'pool', value: pool }],
    affinity: { podAntiAffinity: { requiredDuringSchedulingIgnoredDuringExecution: [apart] } },
  };
}
