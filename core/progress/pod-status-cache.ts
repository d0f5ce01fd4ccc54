import { PODS_IN_MEMO, type PodStatus, type StatusSummary, podsForMemo } from '../api/status.js';
import type { PodAction } from './reconcile-result.js';
import {
  type SlotStatus,
  type StatusDelta,
  type StatusDigest,
  hashOf,
  isActive,
  outlineOf,
  podStatusesOf,
} from './status-delta.js';

/** How a slot's pod was updated. The cluster does not keep that. */
type Update = Pick<SlotStatus, 'method' | 'why'>;

export interface SavedPodStatuses {
  rows: SlotStatus[];
  updates: [slot: string, Update][];
  vacated: string[];
  unassigned: Update[];
  byKubernetes: string[];
}

const BY_KUBERNETES: Update = {
  method: 'Recreate',
  why: 'Kubernetes brought it back on this template',
};

/** The workflow's copy of every slot's status, and how each was updated. */
export class PodStatusCache {
  private readonly rows = new Map<string, SlotStatus & { hash: number }>();
  private rowsHash = 0;
  private readonly updates: Map<string, Update>;
  /** A Deployment's slot goes with its pod, so its update waits here for the new pod's slot. */
  private unassigned: Update[];
  /** Slots whose pod was evicted and whose new pod is not ready yet. */
  private readonly vacated: Set<string>;
  /** Pods that moved to the template with no help from Stayput. */
  private readonly byKubernetes: Set<string>;

  constructor(saved?: SavedPodStatuses) {
    for (const row of saved?.rows ?? []) this.put(row);
    this.updates = new Map(saved?.updates);
    this.unassigned = saved?.unassigned ?? [];
    this.vacated = new Set(saved?.vacated);
    this.byKubernetes = new Set(saved?.byKubernetes);
  }

  save(): SavedPodStatuses {
    return {
      rows: [...this.rows.values()],
      updates: [...this.updates],
      vacated: this.vacatedSlots(),
      unassigned: this.unassigned,
      byKubernetes: this.recreatedByKubernetes(),
    };
  }

  vacatedSlots(): string[] {
    return [...this.vacated];
  }

  recreatedByKubernetes(): string[] {
    return [...this.byKubernetes];
  }

  get size(): number {
    return this.rows.size;
  }

  /** `actions`: the writes that are about to be made, whose slots will change. */
  digest(actions: PodAction[] = []): StatusDigest {
    const slots = new Set([...actions.map(({ slot }) => slot), ...this.vacated]);
    for (const row of this.rows.values()) if (isActive(row) || row.detail) slots.add(row.slot);
    let rest = this.rowsHash;
    for (const slot of slots) rest ^= this.rows.get(slot)?.hash ?? 0;
    return { slots: [...slots], all: this.rowsHash, rest };
  }

  outline(): number {
    return outlineOf(this.rows.values());
  }

  /** Also for writes whose answer was lost. */
  recordActions(actions: PodAction[]): void {
    for (const { slot, method, verb, why } of actions) {
      if (!method || why === undefined) continue;
      if (verb === 'evict' || verb === 'retire') this.vacated.add(slot);
      // The patch that follows a resize must not replace the resize's reason.
      const resized = verb === 'patch' && this.updates.get(slot)?.method === 'InPlace';
      if (!resized) this.updates.set(slot, { method, why });
    }
  }

  apply({ whole, rows }: StatusDelta, sent: StatusDigest): void {
    const present = new Set(rows.map(({ slot }) => slot));
    const first = this.rows.size === 0;
    for (const slot of whole ? [...this.rows.keys()] : sent.slots) {
      if (!present.has(slot)) this.drop(slot);
    }
    for (const row of rows) {
      const before = this.rows.get(row.slot);
      // A run that has resumed is told how the pods before it were updated.
      if (first && row.state !== 'Pending' && row.method !== 'None') {
        this.updates.set(row.slot, { method: row.method, why: row.why });
      }
      const moved = row.state !== 'Pending' && row.state !== 'Skipped' && row.method === 'None';
      if (moved && !this.updates.has(row.slot)) {
        if (before?.state === 'Pending' && row.state !== 'Failed') this.assign(row, BY_KUBERNETES);
        else if (!before && !first) this.assign(row, this.unassigned.shift());
      }
      if (row.state === 'Updated' || row.state === 'Pending') this.vacated.delete(row.slot);
      if (row.state === 'Pending' && before && before.state !== 'Pending') {
        this.updates.delete(row.slot);
      }
      this.put(row);
    }
    // In a surge the new pod comes before the old one is removed.
    for (const row of this.unassigned.length > 0 ? this.rows.values() : []) {
      if (row.state === 'Updated' && !this.updates.has(row.slot)) {
        this.assign(row, this.unassigned.shift());
      }
    }
  }

  /** Forgets how pods were updated, since the rollback updates them by methods of its own. */
  startRollback(): void {
    this.updates.clear();
    this.unassigned = [];
    this.byKubernetes.clear();
    this.rows.clear();
    this.rowsHash = 0;
  }

  /** In a rollback too, `Updated` means that a pod runs the new template, so the count goes down. */
  pods(rollingBack: boolean): PodStatus[] {
    return podStatusesOf([...this.rows.values()].map((row) => this.shown(row, rollingBack)));
  }

  /** Unlike `pods`, this does not sort thousands of pods each time that the memo is written. */
  podsForMemo(rollingBack: boolean): PodStatus[] {
    const rows = [...this.rows.values()];
    const listed = rows.length > PODS_IN_MEMO ? rows.filter(isActive) : rows;
    return podsForMemo(podStatusesOf(listed.map((row) => this.shown(row, rollingBack))));
  }

  counts(rollingBack: boolean): Pick<StatusSummary, 'updated' | 'inPlace' | 'recreated'> {
    const counts = { updated: 0, inPlace: 0, recreated: 0 };
    for (const row of this.rows.values()) {
      if (row.state !== (rollingBack ? 'Pending' : 'Updated')) continue;
      counts.updated++;
      const method = rollingBack ? undefined : this.updates.get(row.slot)?.method;
      if (method === 'InPlace') counts.inPlace++;
      if (method === 'Recreate') counts.recreated++;
    }
    return counts;
  }

  names(state: SlotStatus['state']): string[] {
    return [...this.rows.values()].filter((row) => row.state === state).map(({ name }) => name);
  }

  /** The pods that a stall is most likely about: the failed ones, else any with a problem. */
  suspects(): string[] {
    const failed = this.names('Failed');
    if (failed.length > 0) return failed;
    return [...this.rows.values()].filter(({ detail }) => detail).map(({ name }) => name);
  }

  private shown(row: SlotStatus, rollingBack: boolean): SlotStatus {
    const update =
      row.state === 'Pending' || row.state === 'Skipped' ? undefined : this.updates.get(row.slot);
    if (!rollingBack || row.state === 'Skipped') return { ...row, ...update };
    if (row.state === 'Pending') {
      return { ...row, state: 'Updated', why: `to roll back: ${row.why}` };
    }
    const why = update ? `rolled back: ${update.why}` : 'it runs the last good template';
    return { ...row, ...update, state: row.state === 'Updated' ? 'Pending' : row.state, why };
  }

  private assign({ slot, name }: SlotStatus, update: Update | undefined): void {
    if (update) this.updates.set(slot, update);
    if (update === BY_KUBERNETES) this.byKubernetes.add(name);
  }

  private put(row: SlotStatus): void {
    const hash = hashOf(row);
    this.rowsHash ^= (this.rows.get(row.slot)?.hash ?? 0) ^ hash;
    this.rows.set(row.slot, { ...row, hash });
  }

  private drop(slot: string): void {
    const update = this.updates.get(slot);
    if (update?.method === 'Recreate') this.unassigned.push(update);
    this.rowsHash ^= this.rows.get(slot)?.hash ?? 0;
    this.rows.delete(slot);
    this.updates.delete(slot);
    this.vacated.delete(slot);
  }
}
