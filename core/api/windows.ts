export const DAYS = ['Mon', 'Tue', 'Wed', 'Thu', 'Fri', 'Sat', 'Sun'] as const;

/** A window is open whenever the zone's clocks show a time from `from` up to `to`. */
export interface Window {
  /** The days on which it opens. If `to` is before `from`, it closes on the next day. */
  days: (typeof DAYS)[number][];
  from: string;
  to: string;
  timeZone: string;
}

export interface Opening {
  at: number;
  timeZone: string;
}

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;
const WEEK = 7 * DAY;
/** 1 January 1970, where time starts, was a Thursday. */
const FIRST_MONDAY = 4 * DAY;

const clocks = new Map<string, Intl.DateTimeFormat>();

function clockOf(timeZone: string): Intl.DateTimeFormat {
  const options = { timeZone, timeZoneName: 'longOffset' } as const;
  const clock = clocks.get(timeZone) ?? new Intl.DateTimeFormat('en-US', options);
  clocks.set(timeZone, clock);
  return clock;
}

export function isTimeZone(name: string): boolean {
  // Only some versions of Node take an offset such as +01:00, and all workers must agree.
  if (!/^[A-Za-z]/.test(name)) return false;
  try {
    clockOf(name);
    return true;
  } catch {
    return false;
  }
}

/** When the next window opens. Undefined while one is open, or if there are none. */
export function nextOpening(windows: Window[] = [], now: number): Opening | undefined {
  const [first] = windows
    .map((window) => ({ at: firstOpenTime(window, now), timeZone: window.timeZone }))
    .sort((a, b) => a.at - b.at);
  return first && first.at > now ? first : undefined;
}

/** As in `Sat 2027-03-27 02:00 Europe/Berlin`. */
export function describeOpening({ at, timeZone }: Opening): string {
  const shown = at + offsetAt(timeZone, at);
  const day = DAYS[Math.floor(modulo(shown - FIRST_MONDAY, WEEK) / DAY)];
  return `${day} ${new Date(shown).toISOString().slice(0, 16).replace('T', ' ')} ${timeZone}`;
}

function firstOpenTime(window: Window, from: number): number {
  const { timeZone } = window;
  const offset = offsetAt(timeZone, from);
  let opens = from + timeUntilOpen(window, from + offset);
  if (offsetAt(timeZone, opens) === offset) return opens;
  // Daylight saving time begins or ends before the window opens. Find that moment, and calculate
  // again from there.
  for (let before = from; opens - before > 1;) {
    const middle = Math.floor((before + opens) / 2);
    if (offsetAt(timeZone, middle) === offset) before = middle;
    else opens = middle;
  }
  return firstOpenTime(window, opens);
}

/**
 * How long until the window opens, if the zone's clock shows `shown` and its offset does not
 * change.
 */
function timeUntilOpen({ days, from, to }: Window, shown: number): number {
  const length = modulo(timeOfDay(to) - timeOfDay(from), DAY) || DAY;
  const waits = days.map((day) => {
    const opened = FIRST_MONDAY + DAYS.indexOf(day) * DAY + timeOfDay(from);
    const since = modulo(shown - opened, WEEK);
    return since < length ? 0 : WEEK - since;
  });
  return Math.min(...waits);
}

function offsetAt(timeZone: string, time: number): number {
  const [, sign, offset] = /GMT([-+])(\d\d:\d\d)/.exec(clockOf(timeZone).format(time)) ?? [];
  return offset ? (sign === '-' ? -1 : 1) * timeOfDay(offset) : 0;
}

function timeOfDay(text: string): number {
  const [hours = 0, minutes = 0] = text.split(':').map(Number);
  return (hours * 60 + minutes) * MINUTE;
}

function modulo(value: number, divisor: number): number {
  return ((value % divisor) + divisor) % divisor;
}
