import type { Resources } from '../../core/objects/objects.js';
import type { Stage } from './faults.js';

export interface PodEvent {
  type:
    // Writes to the pod, recorded when they reach the node and before it acts.
    | 'added'
    | 'patched'
    | 'gate'
    | 'drain'
    | 'deleting'
    | 'gone'
    // What the node does.
    | 'held'
    | 'pull'
    | 'started'
    | 'ready'
    | 'unready'
    | 'resized'
    | 'stopping'
    | 'stopped'
    | 'crashed'
    | 'exec';
  container?: string;
  containerId?: string;
  image?: string;
  digest?: string;
  env?: Record<string, string>;
  resources?: Resources;
  /** For `patched`: the containers that the write restarts. */
  restarts?: string[];
  /** For `deleting`: whether it came through the eviction API. */
  evicted?: boolean;
  stage?: Stage;
  command?: string[];
}

/** An event, with the pod's real state just after it. */
export interface Entry extends PodEvent {
  sequence: number;
  time: number;
  namespace: string;
  pod: string;
  uid: string;
  node?: string;
  resourceVersion: string;
  labels: Record<string, string>;
  owner?: { kind: string; name: string };
  /** Every container really runs and would pass its probe, whatever the status says. */
  ready: boolean;
  /** Every readiness gate is open, and nobody else has written the pod unready. */
  open: boolean;
  /** The newest spec needs no further restart, and the pod is not being deleted. */
  settled: boolean;
}

/** Bounds the memory of a sandbox that is left running with a crashing pod. */
const KEPT_ENTRIES = 500_000;

/** What really happened, in order. */
export class Journal {
  private entries: Entry[] = [];
  private sequence = 0;
  private readonly readers = new Set<(entry: Entry) => void>();

  add(facts: Omit<Entry, 'sequence' | 'time'>): void {
    const entry = { sequence: ++this.sequence, time: Date.now(), ...facts };
    if (this.entries.push(entry) > KEPT_ENTRIES) {
      this.entries = this.entries.slice(KEPT_ENTRIES / 2);
    }
    for (const reader of this.readers) reader(entry);
  }

  newest(namespace: string | undefined): number {
    return this.entries.findLast((entry) => isIn(namespace, entry))?.sequence ?? 0;
  }

  follow(namespace: string | undefined, deliver: (entry: Entry) => void): () => void {
    const reader = (entry: Entry): void => {
      if (isIn(namespace, entry)) deliver(entry);
    };
    this.entries.forEach(reader);
    this.readers.add(reader);
    return () => this.readers.delete(reader);
  }
}

function isIn(namespace: string | undefined, entry: Entry): boolean {
  return namespace === undefined || entry.namespace === namespace;
}
