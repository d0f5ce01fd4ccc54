import fc from 'fast-check';
import { expect, test } from 'vitest';
import { PodStatusCache } from '../../../core/progress/pod-status-cache.js';
import { type SlotStatus, deltaOf, digestOfStatuses } from '../../../core/progress/status-delta.js';
import { SEEDED } from './model.js';

const rows = fc.uniqueArray(
  fc
    .record({
      ordinal: fc.nat(7),
      node: fc.constantFrom('', 'n1', 'n2'),
      state: fc.constantFrom('Pending', 'Updating', 'Updated', 'Failed', 'Skipped'),
      method: fc.constantFrom('None', 'InPlace', 'Recreate'),
      why: fc.string({ maxLength: 5 }),
    })
    .map((row): SlotStatus => ({ ...row, slot: `app-${row.ordinal}`, name: `app-${row.ordinal}` })),
  { selector: ({ slot }) => slot },
);

/** Successive snapshots of a workload, each a few rows off the last, as most reports are. */
const snapshots = fc.array(fc.tuple(rows, fc.nat(12))).map((changes) => {
  let snapshot: SlotStatus[] = [];
  return changes.map(([changed, gone]) => {
    const some = changed.slice(0, snapshot.length > 0 ? 2 : undefined);
    const kept = snapshot.filter(({ ordinal }) => !some.some((row) => row.ordinal === ordinal));
    return (snapshot = [...kept, ...some].filter(({ ordinal }) => ordinal !== gone));
  });
});

function report(cache: PodStatusCache, snapshot: SlotStatus[]): void {
  const digest = cache.digest();
  cache.apply(deltaOf(snapshot, digest), digest);
}

test('a cache that is told only differences has every row', () => {
  const property = fc.property(snapshots, (all) => {
    const cache = new PodStatusCache();
    for (const snapshot of all) {
      report(cache, snapshot);
      expect(cache.digest().all).toBe(digestOfStatuses(snapshot));
      const states = cache.pods(false).map(({ name, state }) => `${name} ${state}`);
      expect(states).toEqual(snapshot.map(({ name, state }) => `${name} ${state}`).sort());
    }
  });
  fc.assert(property, SEEDED);
});

test('continuing as new changes nothing that a cache reports', () => {
  const property = fc.property(snapshots, (all) => {
    const steady = new PodStatusCache();
    let carried = new PodStatusCache();
    for (const snapshot of all) {
      report(steady, snapshot);
      report(carried, snapshot);
      carried = new PodStatusCache(JSON.parse(JSON.stringify(carried.save())));
      expect(carried.pods(false)).toEqual(steady.pods(false));
      expect(carried.counts(false)).toEqual(steady.counts(false));
    }
  });
  fc.assert(property, SEEDED);
});
