import type { Kind } from '../../core/api/target.js';
import { Dice } from './dice.js';

/** How often each is drawn. A server's restart stops every rollout for seconds, so it is rare. */
const FAULT_WEIGHTS = {
  'drop an answer': 8,
  'kill the worker': 4,
  'freeze the worker': 4,
  'restart Temporal': 1,
  'restart the API server': 1,
  terminate: 4,
  reset: 5,
  'pause and resume': 3,
  abort: 3,
  cancel: 1,
  supersede: 2,
};

const ACTION_WEIGHTS = {
  'kubectl rollout restart': 3,
  'kubectl rollout undo': 3,
  'kubectl rollout pause': 4,
  'kubectl rollout resume': 6,
  'kubectl scale': 4,
  'kubectl apply': 5,
  'kubectl set image': 3,
  'kubectl set env': 2,
  'kubectl delete': 1,
  'remove the hold': 3,
  'helm upgrade': 20,
  'helm rollback': 20,
  'delete a pod': 5,
  'drain a node': 3,
  autoscale: 3,
  'autoscale to zero and back': 3,
  'forge a second argument': 2,
  'lift the guard': 3,
};

export type FaultName = keyof typeof FAULT_WEIGHTS;
export type ActionName = keyof typeof ACTION_WEIGHTS;
export const FAULTS = Object.keys(FAULT_WEIGHTS) as FaultName[];
export const ACTIONS = Object.keys(ACTION_WEIGHTS) as ActionName[];

export interface Fault {
  name: FaultName;
  /** How many of the workers' writes go by, after the fault before, until this one strikes. */
  after: number;
  /** Decides the fault's details: a delay, a pod, a point in the history. */
  roll: number;
}

/** Something ordinary that a second person or tool does to the workload. */
export interface Action {
  name: ActionName;
  /** After so many of the workers' writes, with the rollout's start, or when it waits or stalls. */
  when: number | 'start' | 'rest';
  roll: number;
  /** No worker can act meanwhile. */
  unattended?: boolean;
}

export interface Scenario {
  seed: number;
  kind: Kind;
  /** `image` goes in place, `env` recreates, and `crash` is an image that has to be rolled back. */
  change: 'image' | 'env' | 'crash' | 'resize' | 'replace';
  replicas: number;
  /** Default: the workload's own. */
  maxUnavailable?: number;
  /** How the rollout is started. Default: as a workflow of its own. */
  via?: 'watch' | 'guard' | 'fleet';
  /** A RolloutPolicy makes it managed, and not its annotation. */
  policy?: boolean;
  /** A partition at which the rollout waits for `advance`. */
  canary?: number;
  minReady?: string;
  onFailure?: 'Rollback';
  parallel?: boolean;
  /** A container takes seconds to stop, and says Ready meanwhile. No seed draws this. */
  slowStop?: boolean;
  /** A PodDisruptionBudget allows one pod down. */
  budget?: boolean;
  claims?: boolean;
  hook?: 'http' | 'exec' | 'activity';
  check?: 'passes' | 'fails';
  gate?: boolean;
  prePull?: boolean;
  pin?: 'Preferred' | 'Required';
  /** The nodes turn the resize down, so the pods are recreated. */
  infeasible?: boolean;
  /** `replace` also deletes the pods' claims. */
  fresh?: boolean;
  /** An immutable field changes too, so the StatefulSet object is replaced. */
  immutable?: 'podManagementPolicy' | 'volumeClaimTemplates';
  /** Helm owns the manifest. Default: `kubectl apply`. */
  helm?: boolean;
  /** The manifest spells its strategy out, so applying it lifts a hold. */
  strategy?: 'surge' | 'no surge';
  /** Its commands make a guard of their own. Otherwise they have to hold it in its spec. */
  ownGuard?: boolean;
  /** Objects beside the workload carry Stayput's labels and annotations. */
  bystanders?: boolean;
  /** The workflow is first started with a second argument that means nothing. */
  strayArgument?: boolean;
  faults: Fault[];
  actions: Action[];
}

type Setting = Omit<Scenario, 'faults' | 'actions'>;

/** Whether it is the workers that start its rollouts. */
export function isManaged({ via }: Pick<Scenario, 'via'>): boolean {
  return via === 'watch' || via === 'guard';
}

export function scenarioOf(seed: number): Scenario {
  const dice = new Dice(seed);
  const setting = settingOf(seed, dice);
  const ownGuard = seed % 2 === 1 && setting.change !== 'replace' && !isManaged(setting);
  return withMishaps({ ...setting, ...(ownGuard && { ownGuard }) }, dice);
}

/** The seed's workload and change, but guarded, and changed at its source. */
export function guardedScenarioOf(seed: number): Scenario {
  const dice = new Dice(seed);
  let setting = settingOf(seed, dice);
  while (setting.change === 'replace' || setting.immutable || setting.via) {
    setting = settingOf(seed, dice);
  }
  delete setting.strayArgument;
  return withMishaps({ ...setting, via: 'guard', ...(dice.oneIn(3) && { policy: true }) }, dice);
}

function withMishaps(setting: Setting, dice: Dice): Scenario {
  // What a reset does to running children depends on the version of Temporal, so fleets get none.
  const faults = FAULTS.filter((name) => name !== 'reset' || setting.via !== 'fleet');
  const weights = { ...FAULT_WEIGHTS, ...(setting.change === 'replace' && { reset: 20 }) };
  const actions = ACTIONS.filter((name) => suits(name, setting));
  const rests = setting.canary !== undefined || (setting.change === 'crash' && !setting.onFailure);
  const isPause = (name: ActionName) => name === 'kubectl rollout pause';
  return {
    ...setting,
    faults: dice.draw(dice.pick([1, 1, 2, 3]), faults, weights).map((name) => ({
      name,
      after: dice.between(0, 4),
      roll: dice.between(0, 999),
    })),
    actions: dice
      .draw(dice.pick([0, 0, 1, 1, 1, 2, 3]), actions, ACTION_WEIGHTS)
      .sort((a, b) => Number(isPause(b)) - Number(isPause(a)))
      .map((name, index) => {
        const early = index === 0 && dice.oneIn(isPause(name) ? 1 : 10);
        return {
          name,
          // A managed workload that is changed back at once would have no rollout at all.
          when:
            early && !isManaged(setting)
              ? 'start'
              : rests && dice.oneIn(2)
                ? 'rest'
                : dice.between(0, 5),
          roll: dice.between(0, 999),
          ...(dice.oneIn(5) && { unattended: true }),
        };
      }),
  };
}

function settingOf(seed: number, dice: Dice): Setting {
  const kind = dice.pick([
    ...(['StatefulSet', 'StatefulSet', 'StatefulSet'] as const),
    ...(['Deployment', 'Deployment', 'Deployment', 'DaemonSet', 'DaemonSet'] as const),
  ]);
  const change = dice.pick([
    ...(['image', 'image', 'image', 'env', 'env'] as const),
    ...(['crash', 'resize', 'replace'] as const),
  ]);
  const stateful = kind === 'StatefulSet';
  const rollout = change !== 'replace';
  const managed = rollout && kind !== 'Deployment' && dice.oneIn(5);
  const via = managed ? 'watch' : rollout && dice.oneIn(20) ? 'fleet' : undefined;
  const check = rollout && change !== 'crash' && via !== 'fleet' && dice.oneIn(10);
  const fresh = stateful && !rollout && !dice.oneIn(3);
  const immutable =
    stateful && rollout && !via && dice.oneIn(5)
      ? dice.pick(['podManagementPolicy', 'volumeClaimTemplates'] as const)
      : undefined;
  const recreates = change === 'env' || (!rollout && !fresh);
  const setting: Record<string, unknown> = {
    ...{ seed, kind, change, via, fresh, immutable },
    replicas: kind === 'DaemonSet' ? 3 : dice.pick([2, 2, 3, 3, 3, 4]),
    maxUnavailable: dice.pick([1, 1, 2, undefined]),
    canary: rollout && !check && dice.oneIn(3) && dice.between(1, 2),
    minReady: dice.oneIn(8) && '1s',
    onFailure: (change === 'crash' || check) && dice.oneIn(2) && 'Rollback',
    parallel: stateful && dice.oneIn(2),
    budget: kind !== 'DaemonSet' && dice.oneIn(5),
    claims: fresh || immutable === 'volumeClaimTemplates' || (stateful && dice.oneIn(5)),
    hook: dice.oneIn(6) && dice.pick(['http', 'exec', 'activity']),
    check: check && dice.pick(['passes', 'fails']),
    gate: dice.oneIn(8),
    prePull: change === 'image' && dice.oneIn(12),
    pin: stateful && dice.oneIn(recreates ? 2 : 10) && dice.pick(['Preferred', 'Required']),
    infeasible: change === 'resize' && dice.oneIn(4),
    helm: dice.oneIn(12),
    strategy: !managed && dice.oneIn(2) && dice.pick(['surge', 'no surge']),
    bystanders: dice.oneIn(8),
    strayArgument: !via && dice.oneIn(25),
  };
  const given = Object.entries(setting).filter(
    ([, value]) => value !== false && value !== undefined,
  );
  return Object.fromEntries(given) as Setting;
}

function suits(
  name: ActionName,
  { kind, change, helm, immutable, via, ownGuard }: Setting,
): boolean {
  switch (name) {
    case 'helm upgrade':
    case 'helm rollback':
      return helm === true;
    case 'kubectl apply':
      return !helm;
    case 'kubectl rollout pause':
    case 'kubectl rollout resume':
      return kind === 'Deployment';
    case 'kubectl scale':
    case 'autoscale':
    case 'autoscale to zero and back':
    case 'drain a node':
      return kind !== 'DaemonSet';
    case 'remove the hold':
      return change !== 'replace' && via !== 'guard' && !ownGuard;
    // Kubernetes' own rolling update can leave a crashing StatefulSet stuck for good.
    case 'lift the guard':
      return (via === 'guard' || ownGuard === true) && change !== 'crash';
    // The observer could not tell this deletion from the one that replaces the object.
    case 'kubectl delete':
      return !immutable;
    default:
      return true;
  }
}
