import { Refusal } from '../../core/api/refusal.js';
import type { Check } from '../../core/api/spec.js';
import type { Prometheus, Runtime } from '../runtime.js';
import { BadQuery, NoAccess, PartialAnswer, queryRange } from './prometheus.js';

const QUERY_TIMEOUT_MS = 5000;

/** Refuses checks that could never pass. */
export async function refuseBadChecks({ policy }: Runtime, checks: Check[]): Promise<void> {
  if (checks.length === 0) return;
  const { prometheus } = policy;
  if (!prometheus) {
    throw new Refusal('checks need a worker that was started with --prometheus-url.');
  }
  const problems = await Promise.all(
    checks.map((check, index) => problemOf(prometheus, check, index)),
  );
  const first = problems.find(Boolean);
  if (first) throw new Refusal(first);
}

async function problemOf(
  prometheus: Prometheus,
  { query }: Check,
  index: number,
): Promise<string | undefined> {
  const now = Math.floor(Date.now() / 1000) * 1000;
  const times = { first: now, last: now, every: 1000 };
  try {
    await queryRange(prometheus, query, times, AbortSignal.timeout(QUERY_TIMEOUT_MS));
  } catch (error) {
    if (error instanceof BadQuery) {
      return `checks[${index}].query is rejected by Prometheus: ${error.message}`;
    }
    if (error instanceof NoAccess) {
      return `The worker cannot query Prometheus: ${error.message}. Check its --prometheus-url and credentials.`;
    }
    if (error instanceof PartialAnswer) {
      return `checks[${index}] cannot be judged by Prometheus: ${error.message}. If a warning is harmless, start the worker with --prometheus-ignore-warnings.`;
    }
  }
  // An outage is no reason to refuse: Prometheus may be back by the timed step.
  return undefined;
}
