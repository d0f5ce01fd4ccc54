import type { Check } from '../api/spec.js';
import { shorten } from '../api/text.js';

/** A timed step, in milliseconds since the epoch. */
export interface Period {
  from: number;
  until: number;
}

/** The times `first`, `first + every`, … `last`. */
export interface SampleTimes {
  first: number;
  last: number;
  every: number;
}

/** One series of a range query, as Prometheus sends it. Times are in seconds. */
export interface Series {
  metric?: Record<string, string>;
  values?: [number, string][];
}

const LONGEST_INTERVAL_S = 15;
const LONGEST_WARM_UP_MS = 120_000;

/**
 * When a step's checks are sampled: at least once. Each time is a multiple of the interval, since
 * query caches would round it to one.
 */
export function sampleTimesOf({ from, until }: Period): SampleTimes {
  const every = 1000 * Math.min(LONGEST_INTERVAL_S, Math.ceil((until - from) / 60_000) || 1);
  const first = Math.ceil(from / every) * every;
  return { first, last: Math.max(first, Math.floor(until / every) * every), every };
}

/**
 * Until this time a check may have no data, since a new pod's series take a scrape or two to
 * appear. The last sample always needs data.
 */
export function warmUpEnd(period: Period): number {
  const half = (period.until - period.from) / 2;
  return Math.min(period.from + Math.min(half, LONGEST_WARM_UP_MS), sampleTimesOf(period).last);
}

/** Evaluates one check over the samples of a timed step, in order. */
export class CheckEvaluator {
  constructor(
    readonly check: Check,
    /** A check may have no data before this time, unless it has had a value already. */
    private warmUpUntil: number,
  ) {}

  /** Why the check failed at the earliest of these times at which it did. */
  failureIn(series: Series[], { first, last, every }: SampleTimes): string | undefined {
    const { name, min = -Infinity, max = Infinity } = this.check;
    const byTime = series.map(({ metric, values = [] }) => ({
      labels: labelsOf(metric),
      values: new Map(values.map(([seconds, text]) => [Math.round(seconds * 1000), text])),
    }));
    for (let at = first; at <= last; at += every) {
      const samples = byTime.flatMap(({ labels, values }) => {
        const text = values.get(at);
        return text === undefined
          ? []
          : [{ labels, value: Number(text.trim().replace('Inf', 'Infinity') || NaN) }];
      });
      const failed = (what: string): string => `check ${name} ${what} at ${clockOf(at)}`;
      const outside = samples.find(({ value }) => value < min || value > max);
      if (outside) {
        const bound = outside.value < min ? `below its min of ${min}` : `above its max of ${max}`;
        const value = Number(outside.value.toPrecision(6));
        return failed(`was ${value}${outside.labels}, ${bound},`);
      }
      const nan = samples.find(({ value }) => Number.isNaN(value));
      if (samples.length > 0 && !nan) this.warmUpUntil = 0;
      else if (at >= this.warmUpUntil) return failed(nan ? `was NaN${nan.labels}` : 'had no data');
    }
    return undefined;
  }
}

/** A distributed Thanos puts this before another querier's warnings, which it joins with commas. */
const FROM_REMOTE_QUERIER = /remote query warning \([^)]*\): /g;
/** Any comma but the one inside the hint that a metric might not be a counter. */
const BETWEEN_WARNINGS = /, (?!name does not end in )/;

/**
 * Whether a warning only remarks on the query, so that the answer is whole. Prometheus 3 and Mimir
 * send hints as `infos`, but Thanos and some releases of Prometheus 2 send them as `warnings`.
 */
export function isHint(warning: string): boolean {
  const relayed = warning.replace(FROM_REMOTE_QUERIER, '');
  const parts = relayed === warning ? [warning] : relayed.split(BETWEEN_WARNINGS);
  return parts.every((part) => part.startsWith('PromQL info: '));
}

function labelsOf(metric: Record<string, string> = {}): string {
  const pairs = Object.entries(metric).filter(([key]) => key !== '__name__');
  const text = pairs.map(([key, value]) => `${key}="${value}"`).join(',');
  return text && ` for {${shorten(text, 120)}}`;
}

function clockOf(at: number): string {
  return `${new Date(at).toISOString().slice(11, 19)} UTC`;
}
