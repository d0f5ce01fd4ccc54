import { begin } from './mutated-build.js';
import type { Scenario } from './scenario.js';
import type { Mutant } from './try-mutants.js';

type Trial = Omit<Scenario, 'seed' | 'faults' | 'actions'> & Partial<Scenario>;

const plain = { change: 'image', replicas: 3, maxUnavailable: 1 } as const;

export const MUTANTS: Mutant<Trial>[] = [
  {
    name: 'ignores the budget',
    cuts: [begin('core/planner/budget.js', 'obstacle', 'return undefined')],
    trials: [
      { ...plain, kind: 'Deployment' },
      { ...plain, kind: 'StatefulSet' },
      { ...plain, kind: 'DaemonSet' },
    ],
    verdict: /^Budget: /m,
  },
  {
    name: 'lets a late write land',
    cuts: [['kube/pod-writes.js', /, resourceVersion: pod\.metadata\.resourceVersion/, '']],
    trials: [
      { ...plain, kind: 'StatefulSet', faults: [{ name: 'freeze the worker', after: 0, roll: 1 }] },
    ],
    // It depends on timing whether the pod had been updated and rolled back before the write lands.
    verdict: /^(Once|Truth|Hand-back): /m,
  },
  {
    name: 'holds a Deployment with a strategy that lets every pod go',
    cuts: [
      [
        'core/holders/spec/deployment.js',
        /paused: true,/,
        "$& strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: '100%' } },",
      ],
    ],
    trials: [
      {
        ...{
          ...plain,
          kind: 'Deployment',
          change: 'env',
          replicas: 4,
          canary: 1,
          strategy: 'surge',
        },
        actions: [{ name: 'kubectl rollout resume', when: 'rest', roll: 0 }],
      },
    ],
    verdict: /^No worse: /m,
  },
  {
    name: 'lets a guarded controller report its status during a hold',
    cuts: [['core/holders/hold-write.js', /\['guard', 'hold'\]/, "['guard']"]],
    trials: [
      { ...plain, kind: 'StatefulSet', via: 'guard', slowStop: true },
      { ...plain, kind: 'DaemonSet', via: 'guard', slowStop: true },
    ],
    verdict: /^Truth: it read as rolled out/m,
  },
  {
    name: 'deletes whatever has the pre-pull label',
    cuts: [begin('core/nodes/pre-pull.js', 'isPullPod', 'return true')],
    trials: [{ ...plain, kind: 'StatefulSet', bystanders: true }],
    verdict: /^No new power: .*stayput-pre-pull.* was deleted/m,
  },
  {
    name: 'trusts a second argument',
    cuts: [
      begin('workflows.bundle.cjs', 'carriedOver', 'return given ?? undefined'),
      begin('activities/access.js', 'authorize', 'return'),
    ],
    trials: [
      {
        ...{ ...plain, kind: 'DaemonSet', canary: 1 },
        actions: [{ name: 'forge a second argument', when: 'rest', roll: 1 }],
      },
    ],
    verdict: /^No new power: .*data-cache-0 was deleted/m,
  },
  {
    name: 'looks up the claims of a replacement again after a reset',
    cuts: [
      begin('activities/consent.js', 'firstResult', 'return undefined'),
      begin('core/volumes/claims.js', 'requireConfirmed', 'return'),
    ],
    trials: [
      {
        ...{ ...plain, kind: 'StatefulSet', change: 'replace', claims: true, fresh: true },
        faults: [{ name: 'reset', after: 4, roll: 0 }],
      },
    ],
    verdict: /^Data: .* was deleted again/m,
  },
];
