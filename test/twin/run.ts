import { built } from '../../local/processes/built.js';
import type { Environment } from '../chaos/stage.js';
import { tally } from '../chaos/summary.js';
import type { Scenario } from './scenario.js';
import { setStage } from './stage.js';
import { type Outcome, Trial } from './trial.js';

export interface RunOptions {
  /** How many trials run at once. */
  lanes: number;
  /** How long a trial waits with no write by a worker. */
  patienceMs?: number;
  /** The compiled command that the workers run. */
  main?: string;
  onOutcome?(outcome: Outcome): void;
}

export async function runTwins(
  environment: Environment,
  scenarios: Scenario[],
  { lanes, patienceMs = 90_000, main = built('cli/main.js'), onOutcome }: RunOptions,
) {
  const stage = await setStage(environment, scenarios, lanes, main);
  const outcomes: Outcome[] = [];
  // Every lane takes its next scenario from this one iterator.
  const waiting = scenarios.entries();
  try {
    await Promise.all(
      stage.lanes.map(async (lane) => {
        for (const [index, scenario] of waiting) {
          outcomes[index] = await new Trial(stage, lane, scenario, patienceMs).run();
          onOutcome?.(outcomes[index]);
        }
      }),
    );
    return { outcomes, troubles: stage.pool.troubles };
  } finally {
    await stage.close();
  }
}

export function summarize(outcomes: Outcome[]): string {
  const failed = outcomes.filter(({ failure }) => failure).map(({ scenario }) => scenario.seed);
  const stopped = (side: number) =>
    outcomes.reduce((sum, each) => sum + each.stoppedUnderRequests[side]!, 0);
  return [
    'Endings of the managed side and the twin',
    ...tally(outcomes.map(({ scenario, endings }) => `${scenario.kind} ${endings.join(' / ')}`)),
    '\nReleases',
    ...tally(
      outcomes.flatMap(({ scenario }) => scenario.moves.flatMap(({ release }) => release ?? [])),
    ),
    '\nMoves',
    ...tally(outcomes.flatMap(({ played }) => played)),
    `\nPods stopped while in their Service: ${stopped(0)}, and ${stopped(1)} of the twins`,
    `${outcomes.length} trials, ${failed.length} failed`,
    ...(failed.length > 0 ? [`To run those again: --seeds ${failed.join(',')}`] : []),
  ].join('\n');
}
