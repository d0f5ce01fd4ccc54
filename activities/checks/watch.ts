import { cancellationSignal, sleep } from '@temporalio/activity';
import type { Check } from '../../core/api/spec.js';
import type { Target } from '../../core/api/target.js';
import {
  CheckEvaluator,
  type Period,
  type SampleTimes,
  sampleTimesOf,
  warmUpEnd,
} from '../../core/hooks/checks.js';
import { causeOf } from '../http/request.js';
import { withTimeout } from '../http/with-timeout.js';
import type { Prometheus, Runtime } from '../runtime.js';
import { BadQuery, PartialAnswer, queryRange } from './prometheus.js';

const LONGEST_RETRYING_MS = 60_000;
const SHORTEST_RETRYING_MS = 2000;
const QUERY_TIMEOUT_MS = 30_000;
const RETRY_MS = 1000;
/** VictoriaMetrics has no data for a time that its own clock, which may lag, has not reached. */
const SAMPLE_AGE_MS = 1000;

/**
 * Evaluates the checks at each sample time of a timed step that falls within `part`, and returns
 * why one failed. Past times are read from Prometheus's history, so a retry after an outage misses
 * none.
 */
export async function watchChecks(
  { policy }: Runtime,
  _target: Target,
  checks: Check[],
  step: Period,
  part: Period,
): Promise<string | undefined> {
  const { prometheus } = policy;
  if (!prometheus) return 'checks cannot be judged by a worker that has no --prometheus-url';
  const evaluators = checks.map((check) => new CheckEvaluator(check, warmUpEnd(step)));
  const length = step.until - step.from;
  const retryForMs = Math.max(SHORTEST_RETRYING_MS, Math.min(length, LONGEST_RETRYING_MS));
  const { every } = sampleTimesOf(step);
  const start = Math.ceil(part.from / every) * every;
  const end = Math.max(start, Math.floor(part.until / every) * every);
  for (let first = start; first <= end;) {
    await sleep(Math.max(0, first + SAMPLE_AGE_MS - Date.now()));
    const newest = Math.floor((Date.now() - SAMPLE_AGE_MS) / every) * every;
    const last = Math.max(first, Math.min(end, newest));
    const failures = await Promise.all(
      evaluators.map((evaluator) =>
        failureOf(prometheus, evaluator, { first, last, every }, retryForMs),
      ),
    );
    const failure = failures.find(Boolean);
    if (failure) return failure;
    first = last + every;
  }
  return undefined;
}

async function failureOf(
  prometheus: Prometheus,
  evaluator: CheckEvaluator,
  times: SampleTimes,
  retryForMs: number,
): Promise<string | undefined> {
  const { name, query } = evaluator.check;
  for (const giveUpAt = Date.now() + retryForMs; ; await sleep(RETRY_MS)) {
    try {
      const request = (signal: AbortSignal): ReturnType<typeof queryRange> =>
        queryRange(prometheus, query, times, signal);
      return evaluator.failureIn(await withTimeout(QUERY_TIMEOUT_MS, request), times);
    } catch (error) {
      cancellationSignal().throwIfAborted();
      if (error instanceof BadQuery) return `check ${name} was rejected: ${error.message}`;
      if (Date.now() < giveUpAt) continue;
      if (error instanceof PartialAnswer) return `check ${name} was not judged: ${error.message}`;
      return `check ${name} got no answer from Prometheus: ${causeOf(error)}`;
    }
  }
}
