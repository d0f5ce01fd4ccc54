import type { FleetPlan, PlanOrRefusal } from '../../core/api/contract.js';
import { commandLineName, nameOf } from '../../core/api/target.js';
import { listOf, plainText } from '../../core/api/text.js';
import { printError } from './output.js';
import { renderPlan } from './plan.js';
import { type Cell, paint, paragraphs, table } from './text.js';

/** Each plan in full, then a line for each. */
export function renderPlans(plans: PlanOrRefusal[]): string[] {
  const managedCell = (each: PlanOrRefusal): string => {
    if (!('diff' in each)) return '-';
    return each.watched ? 'yes' : 'no';
  };
  const rows = plans.map((each) => [
    commandLineName(each.target),
    managedCell(each),
    isNew(each) ? 'does not exist, so applying the file creates it' : verdict(each),
  ]);
  const unseen = new Set(plans.flatMap((each) => ('diff' in each && each.unseen) || []));
  return paragraphs([
    ...plans.filter((each) => !isNew(each)).map(details),
    table(['WORKLOAD', 'MANAGED', 'PLAN'], rows),
    [...unseen].map((text) => `${paint('dim', 'Not seen:')} ${plainText(text)}`),
  ]);
}

function isNew(each: PlanOrRefusal): boolean {
  return 'missing' in each;
}

export function renderFleetPlan({ name, waves }: FleetPlan): string[] {
  const headings = waves.map((wave, index) => {
    const then = wave.then && index < waves.length - 1 ? `, then ${wave.then}` : '';
    return plainText(`Wave ${wave.name ?? index + 1}: up to ${wave.maxConcurrent} at once${then}`);
  });
  const members = waves.flatMap((wave) => wave.members);
  const refused = members.filter((member) => member.refused).length;
  const conclusion = `${paint('red', 'REFUSED:')} fleet ${name} would not start, since ${refused} of its ${members.length} members would be refused.`;
  return paragraphs([
    ...members.map(details),
    ...waves.map((wave, index) => [
      paint('bold', headings[index] ?? ''),
      ...table(
        ['TASK QUEUE', 'WORKLOAD', 'PLAN'],
        wave.members.map((each) => [each.taskQueue, commandLineName(each.target), verdict(each)]),
      ),
    ]),
    refused > 0 ? [conclusion] : [],
  ]);
}

export function printNotApplied(others: string[]): void {
  if (others.length > 0) printError(plainText(`Not applied: ${listOf(others, 30)}.`));
}

/** Empty for a workload with no change and no warning, since its row in the table says that. */
function details(each: PlanOrRefusal): string[] {
  if (!('diff' in each)) {
    const name = paint('bold', plainText(nameOf(each.target)));
    return [name, `${paint('red', 'REFUSED:')} ${plainText(each.refused)}`];
  }
  const changesPods = each.steps.some(({ pods }) => pods.length > 0);
  const matters = each.refused || changesPods || each.diff.length + each.warnings.length > 0;
  return matters ? renderPlan({ ...each, unseen: undefined }) : [];
}

function verdict(each: PlanOrRefusal): Cell {
  if (each.refused || !('diff' in each)) return { text: 'REFUSED', colour: 'red' };
  return each.message.replace(`${nameOf(each.target)} is `, '');
}
