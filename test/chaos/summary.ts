import { ACTIONS, FAULTS } from './scenario.js';
import type { Outcome } from './trial.js';

const FEATURES = [
  'http hook',
  'exec hook',
  'activity hook',
  'check that passes',
  'check that fails',
  'readiness gate closed',
  'pre-pull',
  'pinned pod',
  'resize in place',
  'resize that fell back to recreation',
  'fresh volumes',
  'StatefulSet object replaced',
  'managed workload',
  'guarded workload',
  "command's own guard",
  'fleet',
  'continue-as-new',
  'replace reset to its start',
  'bystanders',
  'stray second argument',
  'action with both workers dead',
  'action with the workers cut off',
  "advance after another's write",
  "abort after another's write",
  "supersede after another's write",
  'strategy restored by hand',
  'maxSurge raised by one',
  'pod stopped by its own controller',
  'controller acted beside a pod in flight, over both limits',
] as const;

export type Feature = (typeof FEATURES)[number];

export function describeFailure({
  scenario,
  failure,
  story,
}: Pick<Outcome, 'failure' | 'story'> & { scenario: { seed: number } }): string {
  const lines = [`Seed ${scenario.seed} failed. ${failure}`, JSON.stringify(scenario), ...story];
  return `${lines.join('\n')}\n`;
}

export function summarize(outcomes: Outcome[]): string {
  const faults = outcomes.flatMap(({ injected }) => injected);
  const actions = outcomes.flatMap(({ actions }) => actions);
  const turnedDown = outcomes.flatMap(({ turnedDown }) => turnedDown);
  const failed = outcomes.filter(({ failure }) => failure).map(({ scenario }) => scenario.seed);
  const refusals = (name: string) => {
    const count = turnedDown.filter((one) => one === name).length;
    return count > 0 ? ` (and ${count} turned down)` : '';
  };
  return [
    'Endings',
    ...tally(outcomes.map(({ scenario, ending = 'FAILED' }) => `${scenario.kind} ${ending}`)),
    '\nChanges',
    ...tally(outcomes.map(({ scenario }) => scenario.change)),
    '\nTrials in which a feature came into play',
    ...tally(
      outcomes.flatMap(({ features }) => features),
      FEATURES,
    ),
    '\nFaults that struck',
    ...tally(faults, FAULTS),
    '\nActions that took effect',
    ...tally(actions, ACTIONS).map((line, index) => line + refusals(ACTIONS[index]!)),
    `\n${outcomes.length} trials, ${faults.length} faults, ${actions.length} actions, ${failed.length} failed`,
    ...(failed.length > 0 ? [`To run those again: --seeds ${failed.join(',')}`] : []),
  ].join('\n');
}

export function tally(
  words: string[],
  rows: readonly string[] = [...new Set(words)].sort(),
): string[] {
  return rows.map(
    (row) => `${`${words.filter((word) => word === row).length}`.padStart(5)}  ${row}`,
  );
}
