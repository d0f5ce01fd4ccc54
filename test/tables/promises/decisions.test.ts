import fc from 'fast-check';
import { expect, test } from 'vitest';
import { Model, type Replica, SEEDED, setups } from './model.js';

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

/** What must be true just before each write that updates a pod. */
const RULES: Record<string, (model: Model, replica: Replica) => boolean> = {
  'budget: no serving pod is taken down while maxUnavailable are down': (
    { down, setup },
    { state },
  ) => state !== 'serving' || down.length < setup.maxUnavailable,

  'budget: nor beyond a PodDisruptionBudget': ({ down, setup }, { state }) =>
    state !== 'serving' || down.length < (setup.allowed ?? Infinity),

  'once: no pod is updated again, whenever the worker crashes': (_model, { updated }) => !updated,

  'partitions: no pod beyond the step, and no skipped one, is updated': (
    { replicas, setup },
    { skipped },
  ) => !skipped && replicas.filter(({ updated }) => updated).length < setup.partition,

  'zones: no serving pod is taken down while one is down in another zone': (
    { down, setup },
    { state, zone },
  ) => !setup.byZone || state !== 'serving' || down.every((other) => other.zone === zone),

  'order: serving pods go from the highest ordinal down, and the last one last': (
    { replicas, setup },
    replica,
  ) => {
    if (replica.state !== 'serving') return true;
    const waiting = replicas.filter((one) => one !== replica && !one.updated && !one.skipped);
    const ordinary = waiting.filter(({ ordinal }) => ordinal !== setup.last);
    if (replica.ordinal === setup.last) return ordinary.length === 0;
    return setup.byZone || ordinary.every(({ ordinal }) => ordinal < replica.ordinal);
  },
};

test('random rollouts keep to the budget, the partition, zones and the order, and update a pod once', () => {
  let writes = 0;
  const property = fc.property(setups, events, (setup, sequence) => {
    const model = new Model(setup);
    for (const { kind, roll } of sequence) {
      const [any, down] = [model.replicas, model.down].map((some) => some[roll % some.length]);
      if (kind === 'crash') model.crash();
      else if (kind === 'node' && down) model.progress(down);
      else if (kind === 'break' && any?.state === 'serving') any.state = 'unready';
      else if (kind.endsWith('batch')) {
        const batch = model.updates();
        for (const action of kind === 'batch' ? batch : batch.slice(0, 1)) {
          for (const [rule, holds] of Object.entries(RULES)) {
            if (!holds(model, model.replicaOf(action))) {
              throw new Error(`${action.pod} broke ${rule}`);
            }
          }
          model.write(action);
          writes++;
        }
      }
    }
  });
  fc.assert(property, SEEDED);
  expect(writes).toBeGreaterThan(SEEDED.numRuns / 2);
});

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
    for (const replica of model.replicas.filter(({ skipped }) => !skipped)) {
      expect(replica).toMatchObject({ updated: true, state: 'serving' });
    }
  });
  fc.assert(property, { ...SEEDED, numRuns: 200 });
});
