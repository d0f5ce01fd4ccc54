import fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { Model, type Replica, SEEDED, setups } from './model.js';

vi.setConfig({ testTimeout: 60_000 });

const events = fc.array(
  fc.record({
    kind: fc.constantFrom(
      'batch',
      'batch',
      'half a batch',
      'node',
      'node',
      'node',
      'break',
      'crash',
    ),
    roll: fc.nat(8),
  }),
  { maxLength: 30, size: 'max' },
);

/** Plays random rollouts, and calls `check` just before each write that updates a pod. */
function beforeEveryWrite(check: (model: Model, replica: Replica) => void): void {
  let writes = 0;
  const property = fc.property(setups, events, (setup, happenings) => {
    const model = new Model(setup);
    for (const { kind, roll } of happenings) {
      const [any, down] = [model.replicas, model.down].map((some) => some[roll % some.length]);
      if (kind === 'crash') model.crash();
      else if (kind === 'node' && down) model.progress(down);
      else if (kind === 'break' && any?.state === 'serving') any.state = 'unready';
      else if (kind.endsWith('batch')) {
        const batch = model.updates();
        for (const action of kind === 'batch' ? batch : batch.slice(0, 1)) {
          check(model, model.replicaOf(action));
          model.write(action);
          writes++;
        }
      }
    }
  });
  fc.assert(property, SEEDED);
  expect(writes).toBeGreaterThan(SEEDED.numRuns / 2);
}

test('budget: no serving pod is taken down while maxUnavailable are down', () =>
  beforeEveryWrite(({ down, setup }, { state }) => {
    if (state === 'serving') expect(down.length).toBeLessThan(setup.maxUnavailable);
  }));

test('budget: nor beyond a PodDisruptionBudget', () =>
  beforeEveryWrite(({ down, setup }, { state }) => {
    if (state === 'serving') expect(down.length).toBeLessThan(setup.allowed ?? Infinity);
  }));

test('once: no pod is updated again, whenever the worker crashes', () =>
  beforeEveryWrite((_model, { updated }) => expect(updated).toBe(false)));

test('partitions: no pod beyond the step, and no skipped one, is updated', () =>
  beforeEveryWrite(({ replicas, setup }, { skipped }) => {
    expect(skipped).toBe(false);
    expect(replicas.filter(({ updated }) => updated).length).toBeLessThan(setup.partition);
  }));

test('zones: no serving pod is taken down while one is down in another zone', () =>
  beforeEveryWrite(({ down, setup }, { state, zone }) => {
    if (setup.byZone && state === 'serving')
      expect(down.filter((other) => other.zone !== zone)).toEqual([]);
  }));

test('order: serving pods go from the highest ordinal down, and the last one last', () =>
  beforeEveryWrite(({ replicas, setup }, replica) => {
    if (replica.state !== 'serving') return;
    const waiting = replicas.filter((one) => one !== replica && !one.updated && !one.skipped);
    const ordinary = waiting.filter(({ ordinal }) => ordinal !== setup.last);
    if (replica.ordinal === setup.last) expect(ordinary).toEqual([]);
    else if (!setup.byZone)
      expect(ordinary.filter(({ ordinal }) => ordinal > replica.ordinal)).toEqual([]);
  }));

test('a pause or a stall starts no pod', () => {
  const property = fc.property(setups, fc.constantFrom('rest', 'stall'), (setup, mode) => {
    const model = new Model(setup);
    model.mode = mode;
    expect(model.updates()).toEqual([]);
  });
  fc.assert(property, SEEDED);
});

test('truth: a rollout on healthy nodes ends, and only with every pod updated and serving', () => {
  const property = fc.property(setups, (setup) => {
    const model = new Model({ ...setup, partition: setup.pods.length });
    model.mode = 'end';
    for (let turns = 0; !model.finished; turns++) {
      expect(turns).toBeLessThan(100);
      for (const action of model.updates()) model.write(action);
      if (model.down[0]) model.progress(model.down[0]);
    }
    for (const replica of model.replicas.filter(({ skipped }) => !skipped))
      expect(replica).toMatchObject({ updated: true, state: 'serving' });
  });
  fc.assert(property, { ...SEEDED, numRuns: 200 });
});
