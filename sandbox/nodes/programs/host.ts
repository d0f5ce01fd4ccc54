import { chmodSync, mkdtempSync } from 'node:fs';
import { chown, mkdir, rm, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import type { Container, KubeObject, Pod } from '../../../core/objects/objects.js';
import { path } from '../../../core/objects/paths.js';
import type { Kube } from '../../../kube/client.js';
import { Processes } from '../../../local/processes/processes.js';
import { findServer } from '../../programs/servers.js';
import type { Launch } from './process.js';

/** The address of a StatefulSet's pod 0. Each ordinal keeps its own, since there is no DNS. */
export const FIRST_ADDRESS = 'programs.sandbox/first-address';

/** With this, each new pod of an ordinal gets the next of `ADDRESSES_PER_POD` addresses. */
export const NEW_ADDRESSES = 'programs.sandbox/new-addresses';
export const ADDRESSES_PER_POD = 3;

type Data = KubeObject & { data?: Record<string, string> };
interface Volume {
  name: string;
  persistentVolumeClaim?: { claimName: string };
  secret?: { secretName: string };
}

/** By its first address, how many pods an ordinal has had. */
const podsSoFar = new Map<string, number>();

export function addressOf(first: string, ordinal: number, earlierPods = 0): string {
  const [, network = 0, subnet, host = 0] = first.split('.').map(Number);
  return `127.${network - 4 * (earlierPods % ADDRESSES_PER_POD)}.${subnet}.${host + ordinal}`;
}

export function fixedAddressOf({ metadata }: Pod): string | undefined {
  const first = metadata.annotations?.[FIRST_ADDRESS];
  const ordinal = Number(metadata.labels?.['apps.kubernetes.io/pod-index'] ?? 0);
  if (!first || !/^127(\.\d+){3}$/.test(first)) return undefined;
  const own = addressOf(first, ordinal);
  if (!metadata.annotations?.[NEW_ADDRESSES]) return own;
  const earlierPods = podsSoFar.get(own) ?? 0;
  podsSoFar.set(own, earlierPods + 1);
  return addressOf(first, ordinal, earlierPods);
}

/** Gives real programs their files: a folder for each claim and each pod, named by its UID. */
export class ProgramHost {
  private home?: { folder: string; processes: Processes };

  constructor(private readonly kube: Kube) {}

  async prepare(pod: Pod, container: Container, env: Record<string, string>): Promise<Launch> {
    const { folder, processes } = (this.home ??= makeHome());
    const { runAsUser } = (pod.spec.securityContext ?? {}) as { runAsUser?: number };
    const uid = process.getuid?.() === 0 ? runAsUser : undefined;
    const prefix = await findServer(container.image ?? '');
    const own = join(folder, pod.metadata.uid);
    const cwd = join(own, 'containers', container.name);
    await rm(cwd, { recursive: true, force: true });
    await makeFolder(cwd, uid);
    const mounts = container.volumeMounts ?? [];
    for (const { name, mountPath } of mounts) {
      const volume = (pod.spec.volumes as Volume[]).find((each) => each.name === name);
      await mkdir(dirname(join(cwd, mountPath)), { recursive: true });
      await symlink(
        await this.folderOf(pod, volume ?? { name }, folder, uid),
        join(cwd, mountPath),
      );
    }
    const rooted = (value: string): string =>
      mounts.some(({ mountPath }) => `${value}/`.startsWith(`${mountPath}/`))
        ? join(cwd, value)
        : value;
    const variables = Object.entries(env).map(([name, value]) => [name, rooted(value)]);
    const { command = [], args = [] } = container as { command?: string[]; args?: string[] };
    const defaults = {
      PATH: `${prefix}/bin:/usr/bin:/bin`,
      HOME: cwd,
      HOSTNAME: pod.metadata.name,
    };
    return {
      command: [...command, ...args],
      options: { cwd, uid, gid: uid, env: { ...defaults, ...Object.fromEntries(variables) } },
      processes,
    };
  }

  /** Removes the folder of a pod or claim that has been deleted. */
  forget({ metadata }: KubeObject): void {
    if (!this.home) return;
    const options = { recursive: true, force: true, maxRetries: 10 };
    rm(join(this.home.folder, metadata.uid), options).catch(console.error);
  }

  private async folderOf(pod: Pod, volume: Volume, home: string, uid?: number): Promise<string> {
    const { namespace, uid: podUid } = pod.metadata;
    const { persistentVolumeClaim, secret } = volume;
    const claim =
      persistentVolumeClaim &&
      (await this.kube.get<KubeObject>(
        path('persistentvolumeclaims', namespace, persistentVolumeClaim.claimName),
      ));
    const folder = claim
      ? join(home, claim.metadata.uid)
      : join(home, podUid, 'volumes', volume.name);
    await makeFolder(folder, uid);
    const { data = {} } = secret
      ? await this.kube.get<Data>(path('secrets', namespace, secret.secretName))
      : {};
    for (const [file, content] of Object.entries(data)) {
      await writeFile(join(folder, file), Buffer.from(content, 'base64'));
    }
    return folder;
  }
}

function makeHome(): { folder: string; processes: Processes } {
  const folder = mkdtempSync(join(tmpdir(), 'stayput-programs-'));
  chmodSync(folder, 0o711);
  return { folder, processes: new Processes(folder, { remove: folder }) };
}

async function makeFolder(folder: string, uid: number | undefined): Promise<void> {
  await mkdir(folder, { recursive: true });
  if (uid) await chown(folder, uid, uid);
}
