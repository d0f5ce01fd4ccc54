import { built } from '../../local/processes/built.js';
import type { Cluster } from '../harness/index.js';
import { replayFailures } from './replay.js';
import type { Scenario } from './scenario.js';
import { type Environment, setStage } from './stage.js';
import { type Outcome, Trial } from './trial.js';

export interface RunOptions {
  /** How many trials run at once. */
  lanes: number;
  /** How long a trial's rollouts may take in all. */
  patienceMs?: number;
  /** The compiled command that the workers run. */
  main?: string;
  onOutcome?(outcome: Outcome): void;
}

export interface Result {
  /** In the order of the scenarios. */
  outcomes: Outcome[];
  /** What went wrong with the workers or a replay, in no trial in particular. */
  troubles: string[];
}

export async function runChaos(
  environment: Environment,
  scenarios: Scenario[],
  { lanes, patienceMs = 180_000, main = built('cli/main.js'), onOutcome }: RunOptions,
): Promise<Result> {
  const stage = await setStage(environment, scenarios, lanes, main);
  const outcomes: Outcome[] = [];
  // Every lane takes its next scenario from this one iterator.
  const waiting = scenarios.entries();
  const play = async (cluster: Cluster) => {
    for (const [index, scenario] of waiting) {
      outcomes[index] = await new Trial(stage, cluster, scenario, patienceMs).run();
      onOutcome?.(outcomes[index]);
    }
  };
  try {
    await Promise.all(stage.lanes.map(play));
    const { temporal } = stage.outside.cluster;
    const failures = await stage.temporal.use(() =>
      replayFailures(temporal, stage.pool.taskQueue, main),
    );
    return { outcomes, troubles: [...stage.pool.troubles, ...failures] };
  } finally {
    await stage.close();
  }
}
