import { hash } from '../api/fingerprint.js';
import type { PodState, PodStatus } from '../api/status.js';
import { bytesOf, plainText, shorten } from '../api/text.js';

/** One slot, as an activity reports it to the workflow. */
export interface SlotStatus extends PodStatus {
  slot: string;
}

/** The statuses that the workflow has, in a few bytes, so that any worker can answer with only the difference. */
export interface StatusDigest {
  /** The slots that are expected to change. */
  slots: string[];
  /** Digests of all rows, and of those outside `slots`. */
  all: number;
  rest: number;
}

export interface StatusDelta {
  /** If false, it replaces only the rows that it has, and those of `StatusDigest.slots`. */
  whole: boolean;
  rows: SlotStatus[];
}

export function hashOf({ slot, name, node, state, method, why, detail = '' }: SlotStatus): number {
  return hash([slot, name, node, state, method, why, detail].join('\n'));
}

export function digestOfStatuses(rows: SlotStatus[]): number {
  return rows.reduce((digest, row) => digest ^ hashOf(row), 0);
}

export function isActive({ state }: PodStatus): boolean {
  return state === 'Updating' || state === 'Failed';
}

export function deltaOf(rows: SlotStatus[], known: StatusDigest): StatusDelta {
  const expected = new Set(known.slots);
  const others = rows.filter(({ slot }) => !expected.has(slot));
  const changed = rows.filter(({ slot }) => expected.has(slot));
  const rest = digestOfStatuses(others);
  if (rest === known.rest) return { whole: false, rows: changed };
  // A recreated pod of a Deployment is a slot that the workflow does not have yet.
  const arrivals = others.filter(isActive);
  if ((rest ^ digestOfStatuses(arrivals)) === known.rest) {
    return { whole: false, rows: [...changed, ...arrivals] };
  }
  return { whole: true, rows };
}

/** A payload may have 2 MiB. Beyond each of these sizes, a list of pods is made smaller. */
const SHORTEN_REASONS_AT = 1_000_000;
const OMIT_PODS_AT = 1_350_000;
/** A plan names every pod in its steps too, so with long names the list takes less. */
const BYTES_WITH_OMISSIONS = 700_000;
const KEPT_FIRST: PodState[] = ['Failed', 'Updating', 'Skipped', 'Pending', 'Updated'];

/** Rows as users see them. Where their size demands it, reasons are cut and then pods left out. */
export function podStatusesOf(rows: PodStatus[]): PodStatus[] {
  const fixed = rows.reduce((bytes, { name, node }) => bytes + name.length + node.length + 85, 0);
  const room = Math.max(24, Math.floor((SHORTEN_REASONS_AT - fixed) / rows.length));
  const pods = [...rows]
    .sort((a, b) => (a.ordinal ?? 0) - (b.ordinal ?? 0) || (a.name < b.name ? -1 : 1))
    .map(({ name, node, state, method, why, detail, ordinal }) => ({
      name,
      node,
      state,
      method,
      why: plainText(shorten(why, room)),
      ...(detail && { detail: plainText(shorten(detail, room)) }),
      ...(ordinal !== undefined && { ordinal }),
    }));
  if (bytesOf(JSON.stringify(pods)) <= OMIT_PODS_AT) return pods;
  let left = BYTES_WITH_OMISSIONS;
  const kept = new Set(
    KEPT_FIRST.flatMap((state) => pods.filter((pod) => pod.state === state)).filter(
      (pod) => (left -= bytesOf(JSON.stringify(pod)) + 1) >= 0,
    ),
  );
  return pods.filter((pod) => kept.has(pod));
}

/** Says so if `podStatusesOf` left pods out. */
export function omissionNote(shown: number, all: number): string[] {
  if (shown === all) return [];
  return [
    `Only ${shown} of ${all} pods are listed, to stay within Temporal's payload limit. Failed and updating pods come first.`,
  ];
}

export function countFailed(statuses: SlotStatus[]): number {
  return statuses.filter(({ state }) => state === 'Failed').length;
}

/** A digest that ignores details, such as a crashing pod that goes from running to back-off. */
export function outlineOf(statuses: Iterable<SlotStatus>): number {
  let outline = 0;
  for (const { slot, node, state } of statuses) {
    outline ^= hash(`${slot} ${node} ${state === 'Failed' ? 'Updating' : state}`);
  }
  return outline;
}
