import fc from 'fast-check';
import { expect, test } from 'vitest';
import { SignalLog, readSignal } from '../../core/progress/signal-log.js';
import { SEEDED } from './promises/model.js';

const outcome = (why?: string) => ({ time: '2030-01-01T00:00:00.000Z', verified: false, why });

test('any payload gives a signature of short, plain lines', () => {
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.constant('x\n'.repeat(5000)),
    fc.jsonValue(),
  );
  const payloads = fc.oneof(fc.jsonValue(), fc.record({ by: text, reason: text, id: text }));
  const holds = fc.property(payloads, (payload) => {
    for (const value of Object.values(readSignal('abort', payload).signature)) {
      expect(value ?? '').toMatch(/^\P{Cc}{0,1024}$/u);
    }
  });
  fc.assert(holds, SEEDED);
});

test('a flood of ignored signals pushes out neither an approval nor its ID', () => {
  const saved = { latest: [], ids: [] };
  const approval = readSignal('advance', { by: 'alice', id: 'a' });
  const record = new SignalLog(saved).add(approval, outcome());
  // The next run gets it as JSON, when the workflow continues as new.
  const log = new SignalLog(JSON.parse(JSON.stringify(saved)));
  for (let id = 0; id < 200; id++) log.add(readSignal('resume', { id: `${id}` }), outcome('no'));
  expect(log.latest).toHaveLength(30);
  expect(log.answerTo(approval)).toEqual(record);
  const reused = readSignal('abort', { by: 'alice', id: 'a' });
  expect([log.hasSeenId(reused), log.answerTo(reused)]).toEqual([true, undefined]);
});
