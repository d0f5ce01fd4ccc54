import type { Difference, Plan } from '../../core/api/contract.js';
import type { PodStatus } from '../../core/api/status.js';
import { nameOf } from '../../core/api/target.js';
import { listOf, plainText, plural, shorten } from '../../core/api/text.js';
import { METHOD_LABELS } from './labels.js';
import { optionSourceLines } from './option-sources.js';
import { type Colour, paint, paragraphs, table } from './text.js';

/** Beyond this, pods with the same method and reason share a row. */
const MAX_POD_ROWS = 30;
const MAX_PODS_IN_ORDER = 10;
const MAX_VALUE_LENGTH = 120;

export function renderPlan(plan: Plan): string[] {
  const steps = plan.steps.map(({ step, pods }, index) => [`${index + 1}`, step, listOf(pods, 6)]);
  const labelled = (label: string, colour: Colour, texts: string[]): string[] =>
    texts.map((text) => `${paint(colour, `${label}:`)} ${plainText(text)}`);
  const sections = [
    [`${paint('bold', plainText(nameOf(plan.target)))}: ${plainText(plan.message)}`],
    plan.diff.map(differenceLine),
    steps.length > 1 ? table(['STEP', 'IS', 'PODS'], steps) : [],
    podTable(plan.pods),
    [
      ...(plan.pods.length > 0 && !plan.native ? [budgetLine(plan)] : []),
      ...orderAndHooks(plan).map(plainText),
      ...optionSourceLines(plan.optionsFrom).map(plainText),
      ...labelled('Hint', 'cyan', plan.suggestion ? [] : plan.hints),
      ...labelled('Warning', 'yellow', plan.warnings),
      ...labelled('Not seen', 'dim', plan.unseen ?? []),
    ],
    labelled('REFUSED', 'red', plan.refused ? [plan.refused] : []),
  ];
  return paragraphs(sections);
}

function orderAndHooks({ order = [], hooks, after = [], roles = [] }: Plan): string[] {
  if (order.length === 0) return [];
  const named = (role: string): string[] =>
    roles
      .filter((each) => each.role === role)
      .map(({ pod, shard }) => (shard ? `${pod} (shard ${shorten(shard, 12)})` : pod));
  const stage = (title: string, labels: string[] = []): string | false =>
    labels.length > 0 && `${title}: ${labels.join(', then ')}.`;
  return [
    after.length > 0 && `Starts after: ${listOf(after, MAX_PODS_IN_ORDER)}.`,
    ...['Leader', 'Follower'].map(
      (role) =>
        named(role).length > 0 && `${role}s now: ${listOf(named(role), MAX_PODS_IN_ORDER)}.`,
    ),
    ...roles
      .filter(({ role }) => role === 'Unknown')
      .slice(0, 3)
      .map(({ pod, why }) => `${pod} does not tell its role: ${why}`),
    order.length > 1 && `Order: ${listOf(order, MAX_PODS_IN_ORDER)}.`,
    stage('Before the first pod', hooks?.beforeRollout),
    stage('A pod goes down only if this passes', hooks?.precondition),
    stage('Each leader hands over by', hooks?.handOver),
    stage('Before each pod goes down', hooks?.beforeUpdate),
    stage('After each pod is ready', hooks?.afterReady),
    stage('After any ending', hooks?.afterRollout),
  ].filter((line) => line !== false);
}

function budgetLine({ maxUnavailable, surge }: Plan): string {
  if (!surge) return `Budget: ${plural(maxUnavailable, 'pod')} at a time.`;
  const down = maxUnavailable > 0 ? `up to ${plural(maxUnavailable, 'pod')}` : 'no pod';
  return `Budget: a surge of ${plural(surge, 'extra pod')} at a time, with ${down} unavailable.`;
}

function differenceLine({ path, from, to }: Difference): string {
  const show = (value: unknown): string =>
    shorten(
      plainText(typeof value === 'string' && value ? value : JSON.stringify(value)),
      MAX_VALUE_LENGTH,
    );
  if (from === undefined && to !== undefined) {
    return paint('green', `+ ${plainText(path)}: ${show(to)}`);
  }
  if (to === undefined && from !== undefined) {
    return paint('red', `- ${plainText(path)}: ${show(from)}`);
  }
  return `~ ${plainText(path)}${from === undefined ? '' : `: ${show(from)} → ${show(to)}`}`;
}

function podTable(pods: PodStatus[]): string[] {
  if (pods.length === 0) return [];
  const methodCells = ({ state, method, why }: PodStatus): string[] => [
    state === 'Skipped' ? 'skip' : METHOD_LABELS[method],
    why,
  ];
  if (pods.length <= MAX_POD_ROWS) {
    const rows = pods.map((pod) => [pod.name, pod.node || '-', ...methodCells(pod)]);
    return table(['POD', 'NODE', 'METHOD', 'WHY'], rows);
  }
  const groups = new Map<string, { names: string[]; cells: string[] }>();
  for (const pod of pods) {
    const cells = methodCells(pod);
    const group = groups.get(cells.join()) ?? { names: [], cells };
    group.names.push(pod.name);
    groups.set(cells.join(), group);
  }
  const rows = [...groups.values()].map(({ names, cells }) => [listOf(names, 2), ...cells]);
  return table(['PODS', 'METHOD', 'WHY'], rows);
}
