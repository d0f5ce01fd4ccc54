import type { PodStatus, StatusSummary } from '../api/status.js';
import type { PodAction } from './reconcile-result.js';
import {
  type SlotStatus,
  type StatusDelta,
  type StatusDigest,
  hashOf,
  isActive,
  pack,
  podStatusesOf,
  unpack,
} from './status-delta.js';

type Deed = Pick<SlotStatus, 'method' | 'why'>;

export interface SavedPodStatuses {
  rows: StatusDelta;
  deeds: StatusDelta;
  vacated: string[];
  orphans: Deed[];
  strays: string[];
}

const BY_KUBERNETES: Deed = {
  method: 'Recreate',
  why: 'Kubernetes brought it back on this template',
};

/** The workflow's copy of every slot, and the one thing that the cluster forgets: how each got there. */
export class PodStatusCache {
  private readonly rows = new Map<string, SlotStatus & { hash: number }>();
  private digest = 0;
  private deeds = new Map<string, Deed>();
  /** Deeds of slots that went with their pod, for the slots that succeed them. */
  private orphans: Deed[] = [];
  readonly vacated: Set<string>;
  /** Pods that moved to the template with no help from Stayput. */
  readonly strays: Set<string>;

  constructor(saved?: SavedPodStatuses) {
    for (const row of saved ? unpack(saved.rows) : []) this.put(row);
    for (const { slot, method, why } of saved ? unpack(saved.deeds) : [])
      this.deeds.set(slot, { method, why });
    this.orphans = saved?.orphans ?? [];
    this.vacated = new Set(saved?.vacated);
    this.strays = new Set(saved?.strays);
  }

  save(): SavedPodStatuses {
    const deeds = [...this.deeds].map(([slot, deed]): SlotStatus => ({
      slot,
      name: '',
      node: '',
      state: 'Updated',
      ...deed,
    }));
    return {
      rows: pack([...this.rows.values()], true),
      deeds: pack(deeds, true),
      vacated: [...this.vacated],
      orphans: this.orphans,
      strays: [...this.strays],
    };
  }

  get size(): number {
    return this.rows.size;
  }

  known(acting: PodAction[] = []): StatusDigest {
    const slots = new Set(acting.map(({ slot }) => slot));
    for (const row of this.rows.values()) if (isActive(row) || row.detail) slots.add(row.slot);
    let rest = this.digest;
    for (const slot of slots) rest ^= this.rows.get(slot)?.hash ?? 0;
    return { slots: [...slots], all: this.digest, rest };
  }

  /** Noted before the writes, since their answer can be lost. */
  intend(actions: PodAction[]): void {
    for (const { slot, method, verb, why } of actions) {
      if (!method || why === undefined) continue;
      if (verb === 'evict' || verb === 'retire') this.vacated.add(slot);
      // What is left after a resize would hide the resize.
      const resized = verb === 'patch' && this.deeds.get(slot)?.method === 'InPlace';
      if (!resized) this.deeds.set(slot, { method, why });
    }
  }

  apply(report: StatusDelta, known: StatusDigest): void {
    const rows = unpack(report);
    const present = new Set(rows.map(({ slot }) => slot));
    const first = this.rows.size === 0;
    for (const slot of report.whole ? [...this.rows.keys()] : known.slots) {
      if (!present.has(slot)) this.drop(slot);
    }
    for (const row of rows) {
      const before = this.rows.get(row.slot);
      const moved = row.state !== 'Pending' && row.state !== 'Skipped' && row.method === 'None';
      if (moved && !this.deeds.has(row.slot)) {
        if (before?.state === 'Pending' && row.state !== 'Failed') this.credit(row, BY_KUBERNETES);
        else if (!before && !first && this.orphans.length > 0)
          this.credit(row, this.orphans.shift());
      }
      if (row.state === 'Updated' || row.state === 'Pending') this.vacated.delete(row.slot);
      if (row.state === 'Pending' && before && before.state !== 'Pending')
        this.deeds.delete(row.slot);
      this.put(row);
    }
    // A surge makes the successor before the pod that it succeeds is retired.
    for (const row of this.orphans.length > 0 ? this.rows.values() : []) {
      if (row.state === 'Updated' && !this.deeds.has(row.slot))
        this.credit(row, this.orphans.shift());
    }
  }

  /** A rollback has its own methods and reasons. */
  turnAround(): void {
    this.deeds = new Map();
    this.orphans = [];
    this.strays.clear();
    this.rows.clear();
    this.digest = 0;
  }

  /** Always against the new template, so that a rollback counts down. */
  pods(rollingBack: boolean): PodStatus[] {
    return podStatusesOf([...this.rows.values()].map((row) => this.shown(row, rollingBack)));
  }

  counts(rollingBack: boolean): Pick<StatusSummary, 'updated' | 'inPlace' | 'recreated'> {
    const counts = { updated: 0, inPlace: 0, recreated: 0 };
    for (const row of this.rows.values()) {
      if (row.state !== (rollingBack ? 'Pending' : 'Updated')) continue;
      counts.updated++;
      const method = rollingBack ? undefined : this.deeds.get(row.slot)?.method;
      if (method === 'InPlace') counts.inPlace++;
      if (method === 'Recreate') counts.recreated++;
    }
    return counts;
  }

  names(state: SlotStatus['state']): string[] {
    return [...this.rows.values()].filter((row) => row.state === state).map(({ name }) => name);
  }

  private shown(row: SlotStatus, rollingBack: boolean): SlotStatus {
    const deed =
      row.state === 'Pending' || row.state === 'Skipped' ? undefined : this.deeds.get(row.slot);
    if (!rollingBack || row.state === 'Skipped') return { ...row, ...deed };
    if (row.state === 'Pending')
      return { ...row, state: 'Updated', why: `to roll back: ${row.why}` };
    const why = deed ? `rolled back: ${deed.why}` : 'it runs the last good template';
    return { ...row, ...deed, state: row.state === 'Updated' ? 'Pending' : row.state, why };
  }

  private credit({ slot, name }: SlotStatus, deed: Deed | undefined): void {
    if (deed) this.deeds.set(slot, deed);
    if (deed === BY_KUBERNETES) this.strays.add(name);
  }

  private put(row: SlotStatus): void {
    const hash = hashOf(row);
    this.digest ^= (this.rows.get(row.slot)?.hash ?? 0) ^ hash;
    this.rows.set(row.slot, { ...row, hash });
  }

  private drop(slot: string): void {
    const deed = this.deeds.get(slot);
    if (deed?.method === 'Recreate') this.orphans.push(deed);
    this.digest ^= this.rows.get(slot)?.hash ?? 0;
    this.rows.delete(slot);
    this.deeds.delete(slot);
    this.vacated.delete(slot);
  }
}
