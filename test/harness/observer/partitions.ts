import type { Entry } from '../../../sandbox/index.js';
import { countOf } from './budget.js';
import { updated } from './disruptions.js';
import type { Evidence, Expectations, Pause } from './evidence.js';

const REVISION_LABELS = ['controller-revision-hash', 'pod-template-hash'];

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
    entries: evidence.entries
      .filter(({ sequence }) => sequence <= until)
      .map((entry) => withTemplateLabels(entry, evidence)),
  });
  const sizes = evidence.samples.map(({ replicas }) => replicas);
  const counts = passedSteps
    .filter((step) => /^[\d.]+%?$/.test(`${step}`))
    .map((amount) => countOf(amount, Math.max(...sizes), Math.ceil));
  // An updated pod that is deleted or scaled away may leave its place in the step to another.
  const lost = evidence.excused.size + Math.max(...sizes) - Math.min(...sizes);
  return { moved, most: Math.max(0, ...counts) + lost };
}

/** People and operators label pods too, and that is no update. */
function withTemplateLabels(entry: Entry, { before, workload }: Evidence): Entry {
  const templates = [before, workload].map(({ spec }) => spec.template.metadata?.labels ?? {});
  const keys = [...REVISION_LABELS, ...templates.flatMap(Object.keys)];
  const labels = Object.entries(entry.labels ?? {}).filter(([key]) => keys.includes(key));
  return { ...entry, labels: Object.fromEntries(labels) };
}
