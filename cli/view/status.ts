import type { Report } from '../../client/report.js';
import type { MemberStatus, PodStatus } from '../../core/api/status.js';
import { argumentOf, titleOf } from '../../core/api/subject.js';
import { plainText, shorten } from '../../core/api/text.js';
import {
  describeEvidence,
  describeOrigin,
  describeSignal,
  describeTime,
} from '../../core/progress/describe.js';
import { withCommandFlags } from './commands.js';
import { METHOD_LABELS, stateCell, subjectIn } from './labels.js';
import { optionSourceLines } from './option-sources.js';
import { type Cell, type Colour, paint, table, wrap } from './text.js';

export interface ScreenSize {
  columns: number;
  rows: number;
}

const BAR_WIDTH = 20;
/** How many pods or members are listed when the output is not a terminal. */
const MAX_ROWS = 60;
const MAX_NOTES = 3;
/** When not all rows fit, low ranks are kept first. A state not listed, such as Failed, has 0. */
const ROW_ORDER: Record<string, number> = {
  Updating: 1,
  Progressing: 1,
  Pending: 2,
  Skipped: 3,
  Updated: 4,
  Succeeded: 4,
};

/** In these phases the run's own message already says what to do about a workload that is held. */
const EXPLAINS_HOLD: Report['phase'][] = ['Succeeded', 'RolledBack', 'Superseded', 'Terminated'];

/** Renders a whole status. Given a screen size, it leaves out what does not fit. */
export function renderStatus(report: Report, screen?: ScreenSize): string[] {
  const width = screen?.columns ?? Infinity;
  const paragraph = (text: string, colour?: Colour): string[] =>
    wrap(withCommandFlags(plainText(text)), width).map((line) => paint(colour, line));
  const { run, scale, warning } = report;
  const notes = screen ? report.notes.slice(-MAX_NOTES) : report.notes;
  const head = [
    ...heading(report, width),
    ...paragraph(report.message),
    ...(run?.change
      ? paragraph(`${report.endedAs ? 'Last change' : 'Change'}: ${run.change}`)
      : []),
    ...(run?.reason ? paragraph(`Reason: ${run.reason}`) : []),
    ...(run?.origin ? paragraph(`Started by ${describeOrigin(run.origin)}`) : []),
    ...(report.total > 0 ? paragraph(progress(report)) : []),
  ];
  const counted = (report.signals ?? []).filter((signal) => signal.counted).slice(-MAX_NOTES);
  const foot = [
    ...(report.evidence ?? []).flatMap(describeEvidence).flatMap((line) => paragraph(line)),
    ...counted.flatMap((each) => paragraph(`${describeTime(each.time)}: ${describeSignal(each)}`)),
    ...optionSourceLines(report.optionsFrom).flatMap((line) => paragraph(line, 'dim')),
    ...notes.flatMap((note) => paragraph(`Note: ${note}`)),
    ...(scale ? paragraph(`Also scaling (${scale.phase}): ${scale.message}`) : []),
    ...(warning ? paragraph(`Warning: ${warning}`, 'yellow') : []),
    ...nextSteps(report).flatMap((line) => paragraph(line, 'dim')),
  ];
  // Four rows go to two blank lines, the table's header and the count of hidden rows.
  const maxRows = screen ? screen.rows - head.length - foot.length - 4 : MAX_ROWS;
  const body = maxRows > 0 ? rowsOf(report, maxRows, width) : [];
  const lines = [head, body, foot]
    .filter((part) => part.length > 0)
    .flatMap((part) => ['', ...part]);
  return lines.slice(1, screen && screen.rows + 1);
}

/** What a person can do about a run that will not go on by itself. */
export function nextSteps(report: Report): string[] {
  const subject = subjectIn(report);
  if (!subject || report.run?.type === 'scale') return [];
  const command = (name: string): string => plainText(`stayput ${name} ${argumentOf(subject)}`);
  if (report.run?.state !== 'Running') {
    const isOwnEnding = report.run && !report.endedAs && EXPLAINS_HOLD.includes(report.phase);
    return report.held && report.target && !isOwnEnding
      ? [`It is held. Go on: ${command('rollout')} · Hand back: ${command('release')}`]
      : [];
  }
  const { phase, accepts } = report;
  const goOn = phase === 'Paused' ? 'resume' : 'advance';
  const labels = {
    [goOn]: phase === 'Stalled' ? 'Try again' : 'Go on',
    abort: ['rollout', 'fleet'].includes(report.run.type) ? 'Roll back' : 'Stop',
  };
  const offers = Object.entries(labels)
    .filter(([name]) => accepts?.some((each) => each === name) ?? true)
    .map(([name, label]) => `${label}: ${command(name)}`);
  return ['Waiting', 'Paused', 'Stalled'].includes(phase) ? [offers.join(' · ')] : [];
}

export function titleIn(report: Report): string {
  const subject = subjectIn(report);
  const title = subject ? titleOf(subject) : (report.run?.id ?? '');
  const type = report.run?.type ?? 'rollout';
  return plainText(['rollout', 'fleet'].includes(type) ? title : `${type} of ${title}`);
}

function heading(report: Report, width: number): string[] {
  const { phase, step, steps, run, members } = report;
  const unit = members ? 'wave' : 'step';
  const at = run?.state === 'Running' && steps > 1 ? ` (${unit} ${step} of ${steps})` : '';
  const since = report.endedAs ? ` (changed since the last ${run?.type})` : '';
  const rest = plainText(`${run ? since : ' (no rollout on record)'}${at}`);
  const title = titleIn(report);
  const plain = `${title}: ${phase}${rest}`;
  if (plain.length > width) return wrap(plain, width);
  return [`${paint('bold', title)}: ${paint(stateCell(phase).colour, phase)}${rest}`];
}

function progress({ updated, total, inPlace, recreated, endedAs }: Report): string {
  const full = Math.min(BAR_WIDTH, Math.floor((BAR_WIDTH * updated) / total));
  const bar = '█'.repeat(full) + '░'.repeat(BAR_WIDTH - full);
  const how = endedAs ? '' : `, ${inPlace} in place, ${recreated} recreated`;
  return `${bar} ${updated}/${total}${how}`;
}

function rowsOf({ members, pods }: Report, maxRows: number, width: number): string[] {
  const [header, { shown, rest }] = members
    ? [
        ['WAVE', 'MEMBER', 'PHASE', 'UPDATED', 'MESSAGE'],
        selectRows(members, (m) => m.phase, memberRow, maxRows),
      ]
    : [
        ['POD', 'NODE', 'STATE', 'METHOD', 'WHY'],
        selectRows(pods, (pod) => pod.state, podRow, maxRows),
      ];
  if (shown.length === 0) return [];
  return [
    ...table(header, shown, width),
    ...(rest ? [paint('dim', shorten(plainText(rest), width))] : []),
  ];
}

function selectRows<Item>(
  items: Item[],
  stateOf: (item: Item) => string,
  rowOf: (item: Item) => Cell[],
  maxRows: number,
): { shown: Cell[][]; rest?: string } {
  if (items.length <= maxRows + 1) return { shown: items.map(rowOf) };
  const rank = (item: Item): number => ROW_ORDER[stateOf(item)] ?? 0;
  const sorted = items.toSorted((a, b) => rank(a) - rank(b));
  const counts = new Map<string, number>();
  for (const state of sorted.slice(maxRows).map(stateOf)) {
    counts.set(state, (counts.get(state) ?? 0) + 1);
  }
  const hidden = [...counts].map(([state, count]) => `${count} ${state}`).join(', ');
  return { shown: sorted.slice(0, maxRows).map(rowOf), rest: `and ${hidden} (-o json has all)` };
}

function podRow({ name, node, state, method, why, detail }: PodStatus): Cell[] {
  return [
    name,
    node || '-',
    stateCell(state),
    METHOD_LABELS[method],
    detail ? `${why}: ${detail}` : why,
  ];
}

function memberRow({ wave, id, phase, updated, total, message }: MemberStatus): Cell[] {
  return [String(wave), id, stateCell(phase), `${updated}/${total}`, message];
}
