// npm run chaos -- [--seed N] [--count N] [--seeds N,N] [--lanes N] [--patience SECONDS]
// [--stories DIRECTORY] [--guarded]
import { parseArgs } from 'node:util';
import { withSandbox } from './own-sandbox.js';
import { runChaos } from './run.js';
import { guardedScenarioOf, scenarioOf } from './scenario.js';
import { SEED_OPTIONS, seededRun } from './seeded-run.js';
import { describeFailure, summarize } from './summary.js';

const { guarded, ...values } = parseArgs({
  options: { ...SEED_OPTIONS, guarded: { type: 'boolean' } },
}).values;
const { seeds, lanes, patienceMs, trialEnded, end } = seededRun(values, 18);

const { outcomes, troubles } = await withSandbox((environment) =>
  runChaos(environment, seeds.map(guarded ? guardedScenarioOf : scenarioOf), {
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
