// npm run twin:mutants -- [WORD...]
import { begin } from '../chaos/mutated-build.js';
import { type Mutant, tryMutants } from '../chaos/try-mutants.js';
import { runTwins } from './run.js';
import type { Move, Scenario } from './scenario.js';

const release = (kind: Move['release'], slow = false): Move => ({
  name: 'release',
  roll: 0,
  release: kind,
  slow,
});
const plain = { strategy: 'default', replicas: 3 };
const web = { ...plain, kind: 'Deployment', replicas: 4 } as const;

const MUTANTS: Mutant<Omit<Scenario, 'seed'>>[] = [
  {
    name: 'drains no pod',
    cuts: [begin('core/planner/drain.js', 'drainStepOf', 'return undefined')],
    trials: [
      web,
      { ...plain, kind: 'StatefulSet' as const },
      { ...plain, kind: 'DaemonSet' as const },
    ].map((each) => ({ ...each, moves: [release('image')] })),
    verdict: /^Requests: /m,
  },
  {
    name: 'gives every new pod the new template',
    cuts: [begin('core/hold/new-pods.js', 'getsLastGood', 'return false')],
    trials: (['delete a pod', 'drain a node'] as const).map((name) => ({
      ...plain,
      kind: 'StatefulSet',
      canary: true,
      moves: [release('image'), { name, roll: 0 }],
    })),
    verdict: /^Step: /m,
  },
  {
    name: "leaves a Deployment's status frozen",
    cuts: [
      begin('core/holders/guard/status-in-its-place.js', 'statusInItsPlace', 'return undefined'),
    ],
    trials: [
      { ...web, moves: [release('crash')] },
      {
        ...web,
        autoscaled: true,
        moves: [release('image', true), { name: 'change the load', roll: 1 }],
      },
    ],
    verdict: /^Status: /m,
  },
];

await tryMutants(MUTANTS, async (environment, trials, main) => {
  const scenarios = trials.map((trial, index) => ({ seed: index + 1, ...trial }));
  const { outcomes, troubles } = await runTwins(environment, scenarios, {
    lanes: scenarios.length,
    patienceMs: 20_000,
    main,
  });
  const labelled = outcomes.map((outcome) => ({
    ...outcome,
    label: [outcome.scenario.kind, ...outcome.played].join(', '),
  }));
  return { outcomes: labelled, troubles };
});
