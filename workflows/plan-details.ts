import type { Difference, Plan } from '../core/api/contract.js';
import { escapeMarkdown, listOf, shorten } from '../core/api/text.js';
import { ownTitle, section } from './details.js';

const MOST_ITEMS = 30;
const LONGEST_VALUE = 120;

/** Current Details of a plan in the Temporal UI, as Markdown. */
export function detailsOfPlan(plan: Plan): string {
  const { message, refused, diff, steps, warnings, hints } = plan;
  const sections = {
    'It would be refused': refused ? [refused] : [],
    Changes: diff.map(describeDifference),
    Steps: steps.map(({ step, pods }) => (pods.length > 0 ? `${step}: ${listOf(pods, 10)}` : step)),
    Pods: podsByMethod(plan),
    'Warnings and hints': [...warnings, ...hints],
  };
  const lists = Object.entries(sections).flatMap(([title, items]) => {
    const more = items.length > MOST_ITEMS ? `and ${items.length - MOST_ITEMS} more` : undefined;
    return items.length > 0 ? section(title, [...items.slice(0, MOST_ITEMS), more]) : [];
  });
  return [`**${escapeMarkdown(ownTitle())}**: ${escapeMarkdown(message)}`, ...lists].join('\n\n');
}

function describeDifference({ path, from, to }: Difference): string {
  if (from === undefined && to === undefined) return path;
  const show = (value: unknown = 'none'): string =>
    shorten(typeof value === 'string' ? value : JSON.stringify(value), LONGEST_VALUE);
  return `${path}: ${show(from)} → ${show(to)}`;
}

function podsByMethod({ pods }: Plan): string[] {
  const names = new Map<string, string[]>();
  for (const { name, state, method, why } of pods) {
    const how = `${state === 'Skipped' ? state : method} (${why})`;
    if (!names.has(how)) names.set(how, []);
    names.get(how)?.push(name);
  }
  return [...names].map(([how, group]) => `${listOf(group, 10)}: ${how}`);
}
