import type { History, Listed } from '../../client/history.js';
import { SHORT_NAMES } from '../../core/api/target.js';
import { describeSender, describeTime } from '../../core/progress/describe.js';
import { stateCell } from './labels.js';
import { type Cell, age, table } from './text.js';

export function renderList(runs: Listed[]): string[] {
  if (runs.length === 0) return ['No rollouts.'];
  const rows = runs.map((listed): Cell[] => {
    const { target, fleet, run, message, warning } = listed;
    const other = fleet === undefined ? run.id : `fleet/${fleet}`;
    const name = target ? `${SHORT_NAMES[target.kind]}/${target.name}` : other;
    return [target?.namespace ?? '-', name, ...outcome(listed), warning ?? message];
  });
  return table(['NAMESPACE', 'TARGET', 'TYPE', 'PHASE', 'UPDATED', 'AGE', 'MESSAGE'], rows);
}

export function renderHistory({ revisions, runs }: History): string[] {
  const revisionRows = revisions.map(({ revision, current, createdAt, images }) => [
    `${revision}${current ? ' (current)' : ''}`,
    age(createdAt),
    Object.entries(images)
      .map(([container, image]) => `${container}=${image}`)
      .join(', '),
  ]);
  const runRows = runs.map((listed): Cell[] => [
    String(listed.revision ?? '-'),
    ...outcome(listed),
    listed.run.startedBy ?? listed.run.origin?.manager ?? '-',
    listed.run.change ?? '-',
    listed.run.reason ?? listed.run.origin?.changeCause ?? '',
  ]);
  const header = ['REVISION', 'TYPE', 'PHASE', 'UPDATED', 'AGE', 'STARTED BY', 'CHANGE', 'REASON'];
  return [
    ...table(['REVISION', 'AGE', 'IMAGES'], revisionRows),
    '',
    ...(runRows.length > 0
      ? table(header, runRows)
      : ['Temporal has no rollouts of it on record.']),
    ...renderSignals(runs),
  ];
}

function renderSignals(runs: History['runs']): string[] {
  const rows = runs.flatMap(({ revision, signals = [] }) =>
    signals
      .toReversed()
      .map((signal): Cell[] => [
        String(revision ?? '-'),
        signal.name,
        describeTime(signal.time),
        describeSender(signal),
        signal.counted ? 'yes' : `no: ${signal.why}`,
        signal.reason ?? '',
      ]),
  );
  const header = ['REVISION', 'SIGNAL', 'TIME', 'BY', 'COUNTED', 'REASON'];
  return rows.length > 0 ? ['', ...table(header, rows)] : [];
}

function outcome({ run, phase, updated, total }: Listed): Cell[] {
  return [run.type, stateCell(phase), `${updated}/${total}`, age(run.startedAt)];
}
