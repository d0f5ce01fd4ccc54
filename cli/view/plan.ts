import type { Difference, Plan } from '../../core/api/contract.js';
import type { PodStatus } from '../../core/api/status.js';
import { nameOf } from '../../core/api/target.js';
import { listOf, plural } from '../../core/api/text.js';
import { METHODS } from './terms.js';
import { type Colour, clean, cut, paint, table } from './text.js';

/** Beyond this, pods with the same method and reason share a row. */
const MOST_PODS = 30;
const LONGEST_VALUE = 120;

export function renderPlan(plan: Plan): string[] {
  const steps = plan.steps.map(({ step, pods }, index) => [`${index + 1}`, step, listOf(pods, 6)]);
  const labelled = (label: string, colour: Colour, texts: string[]): string[] =>
    texts.map((text) => `${paint(colour, `${label}:`)} ${clean(text)}`);
  const sections = [
    [`${paint('bold', clean(nameOf(plan.target)))}: ${clean(plan.message)}`],
    plan.diff.map(differenceLine),
    steps.length > 1 ? table(['STEP', 'IS', 'PODS'], steps) : [],
    podTable(plan.pods),
    [
      ...(plan.pods.length > 0 ? [budgetLine(plan)] : []),
      ...labelled('Hint', 'cyan', plan.hints),
      ...labelled('Warning', 'yellow', plan.warnings),
    ],
    labelled('REFUSED', 'red', plan.refused ? [plan.refused] : []),
  ];
  return sections
    .filter((lines) => lines.length > 0)
    .flatMap((lines) => ['', ...lines])
    .slice(1);
}

function budgetLine({ maxUnavailable, surge }: Plan): string {
  if (!surge) return `Budget: ${plural(maxUnavailable, 'pod')} at a time.`;
  const down = maxUnavailable > 0 ? `up to ${plural(maxUnavailable, 'pod')}` : 'no pod';
  return `Budget: a surge of ${plural(surge, 'extra pod')} at a time, with ${down} unavailable.`;
}

function differenceLine({ path, from, to }: Difference): string {
  const show = (value: unknown): string =>
    cut(clean(typeof value === 'string' && value ? value : JSON.stringify(value)), LONGEST_VALUE);
  if (from === undefined && to !== undefined)
    return paint('green', `+ ${clean(path)}: ${show(to)}`);
  if (to === undefined && from !== undefined)
    return paint('red', `- ${clean(path)}: ${show(from)}`);
  return `~ ${clean(path)}${from === undefined ? '' : `: ${show(from)} → ${show(to)}`}`;
}

function podTable(pods: PodStatus[]): string[] {
  if (pods.length === 0) return [];
  const how = ({ state, method, why }: PodStatus): string[] => [
    state === 'Skipped' ? 'skip' : METHODS[method],
    why,
  ];
  if (pods.length <= MOST_PODS) {
    const rows = pods.map((pod) => [pod.name, pod.node || '-', ...how(pod)]);
    return table(['POD', 'NODE', 'METHOD', 'WHY'], rows);
  }
  const groups = new Map<string, { names: string[]; cells: string[] }>();
  for (const pod of pods) {
    const cells = how(pod);
    const group = groups.get(cells.join()) ?? { names: [], cells };
    group.names.push(pod.name);
    groups.set(cells.join(), group);
  }
  const rows = [...groups.values()].map(({ names, cells }) => [listOf(names, 2), ...cells]);
  return table(['PODS', 'METHOD', 'WHY'], rows);
}
