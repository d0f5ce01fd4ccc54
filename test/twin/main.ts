// npm run twin -- [--seed N] [--count N] [--seeds N,N] [--lanes N] [--patience SECONDS] [--stories DIRECTORY]
import { parseArgs } from 'node:util';
import { withSandbox } from '../chaos/own-sandbox.js';
import { SEED_OPTIONS, seededRun } from '../chaos/seeded-run.js';
import { describeFailure } from '../chaos/summary.js';
import { runTwins, summarize } from './run.js';
import { scenarioOf } from './scenario.js';

const { seeds, lanes, patienceMs, trialEnded, end } = seededRun(
  parseArgs({ options: SEED_OPTIONS }).values,
  12,
);

const { outcomes, troubles } = await withSandbox((environment) =>
  runTwins(environment, seeds.map(scenarioOf), {
    lanes,
    patienceMs,
    onOutcome: (outcome) =>
      trialEnded(outcome.scenario.seed, outcome.failure, () => describeFailure(outcome)),
  }),
);
end(
  summarize(outcomes),
  troubles,
  outcomes.some(({ failure }) => failure),
);
