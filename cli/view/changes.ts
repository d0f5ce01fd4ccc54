import type { Report } from '../../client/report.js';
import type { PodStatus } from '../../core/api/status.js';
import { plainText, plural } from '../../core/api/text.js';
import { describeEvidence, describeSignal } from '../../core/progress/describe.js';
import { METHOD_LABELS } from './labels.js';
import { titleIn } from './status.js';

const MAX_LINES = 30;

/** What is new in a report, as lines for a log. */
export function renderChanges(before: Report | undefined, now: Report): string[] {
  const known = new Set(before && itemLines(before));
  const items = itemLines(now).filter((line) => !known.has(line));
  const hidden = items.length - MAX_LINES;
  const summary = (report: Report): string =>
    `${titleIn(report)}: ${report.phase}: ${report.message}`;
  return [
    ...items.slice(0, MAX_LINES),
    ...(hidden > 0 ? [`  and ${plural(hidden, 'more change')}`] : []),
    ...addedNotes(factsOf(before), factsOf(now)),
    ...addedNotes(before?.notes ?? [], now.notes).map((note) => `Note: ${note}`),
    ...(now.warning && now.warning !== before?.warning ? [`Warning: ${now.warning}`] : []),
    ...(before && summary(before) === summary(now) ? [] : [summary(now)]),
  ].map(plainText);
}

/** The notes that `after` adds. Repeats are counted, since the same note can be added twice. */
export function addedNotes(before: string[], after: string[]): string[] {
  const unmatched = [...before];
  return after.filter((note) => {
    const index = unmatched.indexOf(note);
    if (index >= 0) unmatched.splice(index, 1);
    return index < 0;
  });
}

function factsOf({ signals = [], evidence = [] }: Partial<Report> = {}): string[] {
  const counted = signals.filter((signal) => signal.counted);
  return [
    ...evidence.flatMap(describeEvidence).map((line) => `  ${line}`),
    ...counted.map((signal) => `Signal: ${describeSignal(signal)}`),
  ];
}

/** Failures come first, so that the limit on lines never hides one. */
function itemLines({ pods, members = [] }: Report): string[] {
  return [
    ...pods.filter(({ state }) => state === 'Failed').map(podLine),
    ...pods.filter(({ state }) => state !== 'Failed' && state !== 'Pending').map(podLine),
    ...members
      .filter(({ phase }) => phase !== 'Pending')
      .map(({ id, phase, message }) => `  ${id}: ${phase}: ${message}`),
  ];
}

function podLine({ name, state, method, why, detail }: PodStatus): string {
  const how = state === 'Skipped' || method === 'None' ? why : `${METHOD_LABELS[method]}, ${why}`;
  return `  ${name}: ${state} (${how})${state === 'Failed' && detail ? `: ${detail}` : ''}`;
}
