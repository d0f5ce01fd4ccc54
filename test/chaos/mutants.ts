// npm run chaos:mutants -- [WORD...]
import { MUTANTS } from './mutations.js';
import { runChaos } from './run.js';
import { tryMutants } from './try-mutants.js';

await tryMutants(MUTANTS, async (environment, trials, main) => {
  const scenarios = trials.map((trial, index) => ({
    ...{ seed: 2 * (index + 1), faults: [], actions: [] },
    ...trial,
  }));
  const options = { lanes: scenarios.length, patienceMs: 60_000, main };
  const { outcomes, troubles } = await runChaos(environment, scenarios, options);
  const labelled = outcomes.map((outcome) => {
    const { scenario, injected, actions } = outcome;
    return {
      ...outcome,
      label: [scenario.kind, scenario.change, ...injected, ...actions].join(', '),
    };
  });
  return { outcomes: labelled, troubles };
});
