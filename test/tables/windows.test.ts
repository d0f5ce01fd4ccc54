import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { options } from '../../core/api/spec.js';
import { DAYS, type Window, describeOpening, nextOpening } from '../../core/api/windows.js';
import { templateKey } from '../../core/objects/template.js';
import { NOW, OLD, old, restarting, unready } from './planner/builders.js';
import { planFor } from './planner/outcome.js';
import { SEEDED } from './promises/model.js';

const windowOf = (from: string, to: string, timeZone = 'Europe/Berlin', days = ['Sun']) =>
  ({ from, to, timeZone, days }) as Window;

// Berlin's clocks skip from 02:00 to 03:00 on 2027-03-28, and repeat that hour on 2027-10-31.
test.for([
  ['in winter', '02:00', '05:00', '2027-03-20T12:00Z', '2027-03-21T01:00Z'],
  ['in summer', '02:00', '05:00', '2027-03-28T03:00Z', '2027-04-04T00:00Z'],
  ['at a skipped time', '02:30', '05:00', '2027-03-27T12:00Z', '2027-03-28T01:00Z'],
  ['wholly in the skipped hour', '02:10', '02:50', '2027-03-27T12:00Z', '2027-04-04T00:10Z'],
  ['at a repeated time', '02:30', '02:45', '2027-10-30T12:00Z', '2027-10-31T00:30Z'],
  ['at its repetition', '02:30', '02:45', '2027-10-31T00:45Z', '2027-10-31T01:30Z'],
  ['at the moment of opening', '02:00', '05:00', '2027-03-21T01:00Z', undefined],
  ['overnight, on the next day', '22:00', '04:00', '2027-03-22T02:59Z', undefined],
  ['overnight, on its own morning', '22:00', '04:00', '2027-03-21T02:00Z', '2027-03-21T21:00Z'],
  ['for a whole day', '00:00', '24:00', '2027-03-21T22:59Z', undefined],
])('a window %s', ([, from, to, now, opens]) => {
  expect(nextOpening([windowOf(from!, to!)], Date.parse(now!))?.at).toBe(
    opens && Date.parse(opens),
  );
});

test('the earliest of several opens next, and is told in its own zone', () => {
  const windows = [windowOf('02:00', '05:00'), windowOf('02:00', '05:00', 'Asia/Kathmandu')];
  const opening = nextOpening(windows, Date.parse('2027-03-20T12:00Z'))!;
  expect(describeOpening(opening)).toBe('Sun 2027-03-21 02:00 Asia/Kathmandu');
});

test("it opens at the first quarter of an hour at which the zone's clocks are inside it", () => {
  const QUARTER = 900_000;
  const time = fc.nat(95).map((n) => new Date(n * QUARTER).toISOString().slice(11, 16));
  const changes = fc.constantFrom(
    ['Europe/Berlin', '2027-03-28'],
    ['Europe/Berlin', '2027-10-31'],
    ['America/Santiago', '2027-04-04'],
    ['America/Santiago', '2027-09-05'],
    ['Australia/Lord_Howe', '2027-04-04'],
    ['Australia/Lord_Howe', '2027-10-03'],
  );
  const days = fc.subarray([...DAYS], { minLength: 1 });
  const quarters = fc.integer({ min: -300, max: 100 });
  const holds = fc.property(
    changes,
    days,
    time,
    time,
    quarters,
    ([timeZone, date], days, from, to, offset) => {
      fc.pre(from !== to);
      const clock = new Intl.DateTimeFormat('en-GB', {
        timeZone,
        weekday: 'short',
        hour: '2-digit',
        minute: '2-digit',
      });
      const isOpen = (at: number) => {
        const [day, shown] = clock.format(at).split(/,? /) as [Window['days'][0], string];
        if (from < to) return days.includes(day) && shown >= from && shown < to;
        const dayBefore = DAYS.at(DAYS.indexOf(day) - 1)!;
        return (days.includes(day) && shown >= from) || (days.includes(dayBefore) && shown < to);
      };
      const now = Date.parse(date) + offset * QUARTER;
      let first = now;
      while (!isOpen(first)) first += QUARTER;
      expect(nextOpening([{ days, from, to, timeZone }], now)?.at ?? now).toBe(first);
    },
  );
  fc.assert(holds, SEEDED);
});

test.for([
  [{ from: 120, to: '05:00' }, 'a time of day in quotes'],
  [{ from: '24:00', to: '05:00' }, 'a time of day'],
  [{ from: '02:00', to: '02:00' }, 'must differ'],
  [{ from: '02:00', to: '05:00', timeZone: 'Berlin' }, 'a time zone such as'],
  [{ from: '02:00', to: '05:00', timeZone: '+01:00' }, 'a time zone such as'],
  [{ from: '02:00', to: '05:00', days: ['Saturday'] }, 'Sat'],
])('%j is refused', ([window, why]) => {
  expect(options.safeParse({ windows: [window] }).error?.issues[0]?.message).toContain(why);
});

describe.for(['StatefulSet', 'DaemonSet', 'Deployment'] as const)(
  'outside its windows, a %s',
  (kind) => {
    const options = { windows: [{ from: '02:00', to: '05:00' }] };

    test('starts no pod, and says when it will', () => {
      const opensAt = NOW - 60_000 + 7_200_000;
      const { next } = planFor(kind, {}, { options });
      expect(next).toMatchObject({
        kind: 'wait',
        opensAt,
        why: expect.stringMatching(/Tue 2030-01-01 02:00 UTC/),
      });
      expect(planFor(kind, { now: opensAt }, { options }).podWrites).toHaveLength(1);
    });

    test('does not count that time against its timeout', () => {
      const { next } = planFor(kind, {}, { options, blockedSince: NOW - 86_400_000 });
      expect(next.kind).toBe('wait');
    });

    test('still fails on a pod that it has started', () => {
      const pods = [old, old, { ...restarting, ready: false, waiting: 'ImagePullBackOff' }];
      expect(planFor(kind, { pods, now: NOW + 3_600_000 }, { options }).next.kind).toBe('failed');
    });

    test('repairs a pod that an earlier release has left down, and no other', () => {
      const pods = [old, old, unready];
      const hold = { abandoned: [templateKey(OLD)] };
      expect(planFor(kind, { pods, hold }, { options }).podWrites).toHaveLength(1);
      expect(planFor(kind, { pods }, { options }).podWrites).toEqual([]);
    });
  },
);
