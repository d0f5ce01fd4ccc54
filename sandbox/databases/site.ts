import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { StatefulSet } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import type { Kube } from '../../kube/client.js';
import { unless } from '../../kube/errors.js';
import { annotationsFor } from '../nodes/knobs.js';
import { FIRST_ADDRESS, addressOf } from '../nodes/programs/host.js';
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
  /** Creates what the pods need. Returns further variables for them. */
  prepare?(site: Site): Promise<Record<string, string>>;
  /** Joins the ready pods into a cluster. It is called again for as long as it rejects. */
  settle(site: Site): Promise<void>;
}

const PATIENCE_MS = 150_000;

export type Servers = Pick<
  DataSystem,
  'image' | 'from' | 'members' | 'scripts' | 'env' | 'readinessProbe' | 'runAsUser'
>;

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
  readonly password = randomBytes(12).toString('hex');
  addresses: string[] = [];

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
    const env = [
      { name: 'POD_IP', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } },
      ...Object.entries({ ...servers.env, PEERS: addresses.join(' ') }).map(([name, value]) => ({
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
    const timing = annotationsFor({ stop: 0, pull: 0, start: this.startMs / containers.length });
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
          metadata: { labels, annotations: { ...timing, [FIRST_ADDRESS]: first } },
          spec: { containers, volumes, securityContext: { runAsUser } },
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
        status?.readyReplicas === spec.replicas;
      if (!isDone) throw new Error(`${name} is not ready: ${JSON.stringify(status)}`);
    }, this.signal);
  }

  /** Ends its programs at once, and frees their disks. */
  async close(): Promise<void> {
    const { kube, namespace } = this;
    await kube.delete(path('statefulsets', namespace));
    await kube.delete(path('pods', namespace), { gracePeriodSeconds: 0 });
    await kube.delete(path('persistentvolumeclaims', namespace));
  }
}
