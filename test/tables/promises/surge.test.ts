import fc from 'fast-check';
import { expect, test } from 'vitest';
import { nameFor } from '../../../core/holders/replicasets/writes.js';
import {
  type ReplicaSetSize,
  raisedSurge,
  scaleToMove,
  surgeFor,
} from '../../../core/holders/spec/replicaset-scaling.js';
import { SEEDED } from './model.js';

/** What the controller of a paused Deployment makes of a scaling: the total is put back. */
function corrected(sets: ReplicaSetSize[], total: number): ReplicaSetSize[] {
  const missing = total - sets.reduce((sum, { replicas }) => sum + replicas, 0);
  const [largest] = sets
    .filter(({ replicas }) => replicas > 0)
    .sort((a, b) => b.replicas - a.replicas || b.createdAt.localeCompare(a.createdAt) * missing);
  return sets.map((set) => (set === largest ? { ...set, replicas: set.replicas + missing } : set));
}

const moves = fc
  .record({
    home: fc.nat(8),
    from: fc.integer({ min: 1, max: 8 }),
    third: fc.oneof(fc.constant(0), fc.nat(8)),
    ages: fc.shuffledSubarray(['1', '2', '3'], { minLength: 3 }),
    count: fc.integer({ min: 1, max: 8 }),
  })
  .map(({ ages, count, ...replicas }) => ({
    count: Math.min(count, replicas.from),
    sets: Object.entries(replicas).map(([name, replicas], index) => ({
      name,
      replicas,
      createdAt: ages[index]!,
    })),
  }));

const replicasIn = (sets: ReplicaSetSize[]) =>
  Object.fromEntries(sets.map(({ name, replicas }) => [name, replicas]));

test('a scaling removes exactly the pods that it says, and only from the chosen ReplicaSet', () => {
  const property = fc.property(moves, ({ sets, count }) => {
    const move = scaleToMove(sets, 'home', 'from', count);
    if (!move) return;
    const before = replicasIn(sets);
    const written = sets.map((set) => (set.name === move.name ? { ...set, ...move } : set));
    const after = replicasIn(corrected(written, before.home! + before.from! + before.third!));
    expect(move.removes).toBeLessThanOrEqual(count);
    expect(after.from).toBe(before.from! - move.removes);
    expect(after.home).toBeGreaterThanOrEqual(before.home!);
    expect(after.third).toBeGreaterThanOrEqual(before.third!);
  });
  fc.assert(property, { ...SEEDED, numRuns: 3000 });
});

test('two ReplicaSets lack a move only when one pod would tie them and the older has to grow', () => {
  const property = fc.property(moves, ({ sets: [home, from], count }) => {
    const tied = from!.replicas === home!.replicas + 1 && home!.createdAt < from!.createdAt;
    const move = scaleToMove([home!, from!], 'home', 'from', count);
    const emptiesTheOnlyOne = home!.replicas === 0 && count === from!.replicas;
    if (!emptiesTheOnlyOne) expect(move === undefined).toBe(tied && count === 1);
  });
  fc.assert(property, { ...SEEDED, numRuns: 3000 });
});

test("a new ReplicaSet does not tie with the controller's of the same second", () => {
  // The controller spells its hashes with these characters.
  const hashes = fc.stringMatching(/^[4-9bcdf]{8,10}$/);
  const property = fc.property(fc.uuid(), hashes, (uid, hash) => {
    const from = { name: `web-${hash}`, replicas: 2, createdAt: '1' };
    const name = nameFor({ metadata: { name: 'web', uid } } as never, 'template');
    const home = { name, replicas: 1, createdAt: '1' };
    expect(scaleToMove([from, home], name, from.name, 1)).toMatchObject({ removes: 1 });
  });
  fc.assert(property, SEEDED);
});

test.for([
  // size, partition, maxSurge, maxUnavailable, at the start, raised from 1
  [3, 1, 1, 0, 1, 1],
  [3, 1, 1, 1, 0, 1],
  [100, 1, 25, 0, 1, 1],
  [100, 10, 25, 0, 10, 10],
  [100, 100, 25, 25, 25, 1],
  [100, 100, 25, 1, 25, 25],
  [2, 2, 5, 0, 2, 1],
  [4, 4, 0, 1, 0, 1],
  [1, 1, 0, 1, 1, 1],
])('the surge for %i pods up to %i, with maxSurge %i and maxUnavailable %i', (row) => {
  const [size, partition, maxSurge, maxUnavailable, first, raised] = row;
  const limits = { size, partition, maxSurge, maxUnavailable };
  expect([surgeFor(limits), raisedSurge(1, limits)]).toEqual([first, raised]);
});
