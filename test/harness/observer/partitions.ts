import { countOf } from './budget.js';
import { updated } from './disruptions.js';
import type { Evidence, Expectations, Pause } from './evidence.js';

export function judgePartitions(evidence: Evidence, expected: Expectations): string[] {
  const { partition, pauses = [], skip = [], interference } = expected;
  // Under interference a pause's count does not hold, so the test says how many pods it allows.
  const limits = interference ? [] : pauses.map((pause) => limitAt(pause, evidence));
  if (partition !== undefined) limits.push({ moved: updated(evidence), most: partition });
  return [
    ...limits
      .filter(({ moved, most }) => moved.length > most)
      .map(({ moved, most }) => `Partitions: ${moved.join(', ')} were updated; ${most} may be.`),
    ...updated(evidence)
      .filter((slot) => skip.includes(slot))
      .map((slot) => `Partitions: ${slot} was to be skipped.`),
  ];
}

function limitAt({ passedSteps, runStart, until }: Pause, evidence: Evidence) {
  const earlier = evidence.entries.findLast(({ time }) => time < runStart)?.sequence ?? 0;
  const moved = updated({
    ...evidence,
    since: Math.max(evidence.since, earlier),
    entries: evidence.entries.filter(({ sequence }) => sequence <= until),
  });
  const sizes = evidence.samples.map(({ replicas }) => replicas);
  const counts = passedSteps
    .filter((step) => /^[\d.]+%?$/.test(`${step}`))
    .map((amount) => countOf(amount, Math.max(...sizes), Math.ceil));
  // An updated pod that is deleted or scaled away may leave its place in the step to another.
  const lost = evidence.excused.size + Math.max(...sizes) - Math.min(...sizes);
  return { moved, most: Math.max(0, ...counts) + lost };
}
