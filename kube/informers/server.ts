import { same } from '../../core/api/fingerprint.js';
import { type ServerInfo, minorOf } from '../../core/objects/features.js';
import type { Kube } from '../client.js';
import { unless } from '../errors.js';

const READ_EVERY_MS = 30_000;

interface Version {
  gitVersion?: string;
  /** The older version that the server behaves as, during a staged upgrade. */
  emulationMinor?: string;
}

export async function readServer(kube: Pick<Kube, 'get'>): Promise<ServerInfo> {
  const [version, core] = await Promise.all([
    unless([403, 404], kube.get<Version>('/version')),
    unless([403, 404], kube.get<{ resources?: { name: string }[] }>('/api/v1')),
  ]);
  return {
    minor: parseInt(version?.emulationMinor ?? '') || minorOf(version?.gitVersion),
    resize: core?.resources?.some(({ name }) => name === 'pods/resize'),
  };
}

/** The API server's version and features. They are polled, since it may be upgraded. */
export class Server {
  facts: ServerInfo = {};
  private readonly timer: NodeJS.Timeout;

  constructor(
    private readonly kube: Pick<Kube, 'get'>,
    private readonly changed: () => void,
  ) {
    // The watches report an outage, and the last answer serves until it ends.
    this.timer = setInterval(() => void this.read().catch(() => undefined), READ_EVERY_MS).unref();
  }

  async read(): Promise<void> {
    const facts = await readServer(this.kube);
    if (same(facts, this.facts)) return;
    this.facts = facts;
    this.changed();
  }

  stop(): void {
    clearInterval(this.timer);
  }
}
