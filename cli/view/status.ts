import type { Report } from '../../client/report.js';
import { argumentOf, titleOf } from '../../client/subject.js';
import type { MemberStatus, PodStatus } from '../../core/api/status.js';
import { METHODS, stateCell, subjectIn } from './terms.js';
import { type Cell, type Colour, clean, cut, paint, table, wrap } from './text.js';

export interface Room {
  columns: number;
  rows: number;
}

const BAR = 20;
/** Where there is no screen to fit. */
const MOST_ROWS = 60;
const MOST_NOTES = 3;
/** Which rows to keep when not all fit. Anything else, such as a stalled member, comes first. */
const DULLNESS: Record<string, number> = {
  Updating: 1,
  Progressing: 1,
  Pending: 2,
  Skipped: 3,
  Updated: 4,
  Succeeded: 4,
};

/** A whole status. Given the room of a screen, it fits. */
export function renderStatus(report: Report, room?: Room): string[] {
  const width = room?.columns ?? Infinity;
  const say = (text: string, colour?: Colour): string[] =>
    wrap(clean(text), width).map((line) => paint(colour, line));
  const { run, scale, warning } = report;
  const notes = room ? report.notes.slice(-MOST_NOTES) : report.notes;
  const head = [
    ...heading(report, width),
    ...say(report.message),
    ...(run?.change ? say(`${report.endedAs ? 'Last change' : 'Change'}: ${run.change}`) : []),
    ...(run?.reason ? say(`Reason: ${run.reason}`) : []),
    ...(report.total > 0 ? say(progress(report)) : []),
  ];
  const foot = [
    ...notes.flatMap((note) => say(`Note: ${note}`)),
    ...(scale ? say(`Also scaling (${scale.phase}): ${scale.message}`) : []),
    ...(warning ? say(`Warning: ${warning}`, 'yellow') : []),
    ...nextSteps(report).flatMap((line) => say(line, 'dim')),
  ];
  // Two blank lines, the header and the line that counts the rest.
  const most = room ? room.rows - head.length - foot.length - 4 : MOST_ROWS;
  const body = most > 0 ? rowsOf(report, most, width) : [];
  const lines = [head, body, foot]
    .filter((part) => part.length > 0)
    .flatMap((part) => ['', ...part]);
  return lines.slice(1, room && room.rows + 1);
}

/** What a person can do about a run that will not go on by itself. */
export function nextSteps(report: Report): string[] {
  const subject = subjectIn(report);
  if (!subject || report.run?.type === 'scale' || report.message.includes('stayput ')) return [];
  const command = (name: string): string => clean(`stayput ${name} ${argumentOf(subject)}`);
  if (report.run?.state !== 'Running') {
    const held = report.held && report.phase !== 'Superseded' && report.target;
    return held
      ? [`It is held. Go on: ${command('rollout')} · Hand back: ${command('release')}`]
      : [];
  }
  const back = `Roll back: ${command('abort')}`;
  if (report.phase === 'Waiting') return [`Go on: ${command('advance')} · ${back}`];
  if (report.phase === 'Paused') return [`Go on: ${command('resume')} · ${back}`];
  return report.phase === 'Stalled' ? [`Try again: ${command('advance')} · ${back}`] : [];
}

export function titleIn(report: Report): string {
  const subject = subjectIn(report);
  const title = subject ? titleOf(subject) : (report.run?.id ?? '');
  const type = report.run?.type ?? 'rollout';
  return clean(['rollout', 'fleet'].includes(type) ? title : `${type} of ${title}`);
}

function heading(report: Report, width: number): string[] {
  const { phase, step, steps, run, members } = report;
  const unit = members ? 'wave' : 'step';
  const at = run?.state === 'Running' && steps > 1 ? ` (${unit} ${step} of ${steps})` : '';
  const since = report.endedAs ? ` (changed since the last ${run?.type})` : '';
  const rest = clean(`${run ? since : ' (no rollout on record)'}${at}`);
  const title = titleIn(report);
  const plain = `${title}: ${phase}${rest}`;
  if (plain.length > width) return wrap(plain, width);
  return [`${paint('bold', title)}: ${paint(stateCell(phase).colour, phase)}${rest}`];
}

function progress({ updated, total, inPlace, recreated, endedAs }: Report): string {
  const full = Math.min(BAR, Math.floor((BAR * updated) / total));
  const bar = '█'.repeat(full) + '░'.repeat(BAR - full);
  const how = endedAs ? '' : `, ${inPlace} in place, ${recreated} recreated`;
  return `${bar} ${updated}/${total}${how}`;
}

function rowsOf({ members, pods }: Report, most: number, width: number): string[] {
  const [header, { shown, rest }] = members
    ? [
        ['WAVE', 'MEMBER', 'PHASE', 'UPDATED', 'MESSAGE'],
        pick(members, (m) => m.phase, memberRow, most),
      ]
    : [['POD', 'NODE', 'STATE', 'METHOD', 'WHY'], pick(pods, (pod) => pod.state, podRow, most)];
  if (shown.length === 0) return [];
  return [...table(header, shown, width), ...(rest ? [paint('dim', cut(clean(rest), width))] : [])];
}

function pick<Item>(
  items: Item[],
  stateOf: (item: Item) => string,
  rowOf: (item: Item) => Cell[],
  most: number,
): { shown: Cell[][]; rest?: string } {
  if (items.length <= most + 1) return { shown: items.map(rowOf) };
  const dullness = (item: Item): number => DULLNESS[stateOf(item)] ?? 0;
  const sorted = items.toSorted((a, b) => dullness(a) - dullness(b));
  const counts = new Map<string, number>();
  for (const state of sorted.slice(most).map(stateOf)) {
    counts.set(state, (counts.get(state) ?? 0) + 1);
  }
  const hidden = [...counts].map(([state, count]) => `${count} ${state}`).join(', ');
  return { shown: sorted.slice(0, most).map(rowOf), rest: `and ${hidden} (-o json has all)` };
}

function podRow({ name, node, state, method, why, detail }: PodStatus): Cell[] {
  return [name, node || '-', stateCell(state), METHODS[method], detail ? `${why}: ${detail}` : why];
}

function memberRow({ wave, id, phase, updated, total, message }: MemberStatus): Cell[] {
  return [String(wave), id, stateCell(phase), `${updated}/${total}`, message];
}
