import http from 'node:http';
import { createInterface } from 'node:readline';
import type { Command } from './nodes/control.js';
import type { Stage } from './nodes/faults.js';
import type { Entry } from './nodes/journal.js';

export interface Hold {
  /** Resolves with the names of the first pods to wait at the hold, once there are that many. */
  reached(count?: number): Promise<string[]>;
  release(): Promise<void>;
}

/** Controls the simulated nodes, and reads their journal, for one namespace. */
export class NodeControl {
  constructor(
    private readonly url: string,
    readonly namespace: string,
  ) {}

  /** Pods wait at that stage of that image until it is released. For `stop`, name the old image. */
  async hold(stage: Stage, image: string, { pod }: { pod?: string } = {}): Promise<Hold> {
    const id = await this.send<number>({ do: 'hold', stage, image, pod });
    return {
      reached: (count = 1) => this.send({ do: 'reach', id, count }),
      release: () => this.send({ do: 'release', id }),
    };
  }

  /** Fails the first container's probe until it is replaced or, if `lasting`, until `makeReady`. */
  makeUnready(pod: string, { lasting = false } = {}): Promise<void> {
    return this.send({ do: 'unready', pod, lasting });
  }

  makeReady(pod: string): Promise<void> {
    return this.send({ do: 'ready', pod });
  }

  /** The container, by default the first, exits once. */
  crash(pod: string, container?: string): Promise<void> {
    return this.send({ do: 'crash', pod, container });
  }

  /** Lets a `-missing` or `-slow` image be pulled. */
  makePullable(image: string): Promise<void> {
    return this.send({ do: 'pullable', image, pullable: true });
  }

  makeUnpullable(image: string): Promise<void> {
    return this.send({ do: 'pullable', image, pullable: false });
  }

  /** Releases every hold, and undoes `makePullable` and `makeUnpullable`. */
  reset(): Promise<void> {
    return this.send({ do: 'reset' });
  }

  /** The sequence number of the namespace's newest journal entry. */
  async sequence(): Promise<number> {
    const response = await fetch(`${this.url}/sequence?namespace=${this.namespace}`);
    return (await response.json()) as number;
  }

  /** Delivers the journal from its beginning, then as it grows. Returns how to stop. */
  follow(onEntry: (entry: Entry) => void): () => void {
    const request = http.get(`${this.url}/journal?namespace=${this.namespace}`, (response) => {
      createInterface({ input: response })
        .on('line', (line) => onEntry(JSON.parse(line) as Entry))
        .on('error', () => undefined);
    });
    // The stream has no end, so closing it always raises an error.
    request.on('error', () => undefined);
    return () => request.destroy();
  }

  private async send<T>(command: Command): Promise<T> {
    const response = await fetch(`${this.url}/commands?namespace=${this.namespace}`, {
      method: 'POST',
      body: JSON.stringify(command),
    });
    if (!response.ok) throw new Error(await response.text());
    return (await response.json()) as T;
  }
}
