import type { Kind } from '../../core/api/target.js';
import { Dice } from '../chaos/dice.js';

/** How often each is drawn. */
const MOVE_WEIGHTS = {
  release: 10,
  'roll back': 6,
  'kubectl rollout restart': 2,
  'kubectl rollout pause': 3,
  'change the strategy': 3,
  scale: 6,
  'scale to zero and back': 2,
  'change the load': 20,
  'delete a pod': 4,
  'drain a node': 4,
  'kill a node': 4,
  'add a node': 4,
  'fail a probe': 3,
  'delete a ReplicaSet': 2,
  'scale a ReplicaSet': 2,
  'orphan and create again': 1,
};
export type MoveName = keyof typeof MOVE_WEIGHTS;
export const MOVES = Object.keys(MOVE_WEIGHTS) as MoveName[];

/** `image` can go in place, `env` cannot, and `late` cannot be pulled until the trial's end. */
export type Release = 'image' | 'env' | 'resize' | 'label' | 'crash' | 'unready' | 'late';
export const isBad = (release?: Release) => release === 'crash' || release === 'unready';

export interface Move {
  name: MoveName;
  /** Decides its details. */
  roll: number;
  release?: Release;
  /** The release's pods do not become ready until the trial's end, so later moves meet its rollout. */
  slow?: boolean;
  /** What is down meanwhile. */
  outage?: 'workers' | 'Temporal';
}

export const STRATEGIES = {
  Deployment: {
    default: { maxSurge: '25%', maxUnavailable: '25%' },
    'surge only': { maxSurge: 1, maxUnavailable: 0 },
    'no surge': { maxSurge: 0, maxUnavailable: 1 },
    wide: { maxSurge: 1, maxUnavailable: '50%' },
    Recreate: undefined,
  },
  DaemonSet: {
    default: { maxSurge: 0, maxUnavailable: 1 },
    'surge only': { maxSurge: 1, maxUnavailable: 0 },
    wide: { maxSurge: 0, maxUnavailable: 2 },
  },
  StatefulSet: { default: { partition: 0 }, partition: { partition: 1 } },
} satisfies Record<Kind, object>;

export interface Scenario {
  seed: number;
  kind: Kind;
  replicas: number;
  /** A key of `STRATEGIES`. */
  strategy: string;
  parallel?: boolean;
  budget?: 'one pod' | 'no pod';
  preStop?: boolean;
  noProbe?: boolean;
  /** A HorizontalPodAutoscaler sets its replicas. */
  autoscaled?: boolean;
  /** Helm makes its releases, and waits for the last. Default: a patch, as from kubectl. */
  helm?: boolean;
  /** A pod leaves a dead node after a second, rather than after five minutes. */
  quickEviction?: boolean;
  /**
   * The one case with options: the managed workload has the steps `[1, pause]`, and its twin the
   * partition that gives one pod the new template.
   */
  canary?: boolean;
  moves: Move[];
}

type Setting = Omit<Scenario, 'moves'>;

export function scenarioOf(seed: number): Scenario {
  const dice = new Dice(seed);
  const setting = settingOf(seed, dice);
  const names = dice.draw(
    dice.pick([0, 1, 1, 2, 2, 3]),
    MOVES.filter((name) => suits(name, setting)),
    MOVE_WEIGHTS,
  );
  // Mostly the release comes first, and sometimes it meets what an earlier move has left.
  const at = !setting.canary && dice.oneIn(4) && names[0] !== 'roll back' ? 1 : 0;
  const order = names.toSpliced(at, 0, 'release');
  const moves = order.map((name, index): Move => {
    const release = name === 'release' ? releaseOf(setting, dice) : undefined;
    const slow =
      (release === 'image' || release === 'env') &&
      index < order.length - 1 &&
      !setting.canary &&
      !dice.oneIn(4);
    const outage = !setting.canary && dice.oneIn(10) && dice.pick(['workers', 'Temporal'] as const);
    return { name, roll: dice.between(0, 999), ...given({ release, slow, outage }) };
  });
  return { ...setting, moves };
}

function settingOf(seed: number, dice: Dice): Setting {
  const kind = dice.pick([
    'Deployment',
    'Deployment',
    'Deployment',
    'StatefulSet',
    'StatefulSet',
    'DaemonSet',
  ] as const);
  const canary = kind === 'StatefulSet' && dice.oneIn(8);
  const autoscaled = kind !== 'DaemonSet' && !canary && dice.oneIn(8);
  const strategy = canary ? 'default' : dice.pick(['default', ...Object.keys(STRATEGIES[kind])]);
  return {
    ...{ seed, kind, strategy },
    replicas: kind === 'DaemonSet' || canary ? 3 : dice.pick([1, 2, 2, 3, 3, 4, 4]),
    ...given({
      ...{ canary, autoscaled },
      parallel: kind === 'StatefulSet' && dice.oneIn(2),
      budget: dice.oneIn(5) && dice.pick(['one pod', 'no pod'] as const),
      preStop: dice.oneIn(6),
      noProbe: dice.oneIn(10),
      helm: !autoscaled && !canary && dice.oneIn(16),
      quickEviction: dice.oneIn(3),
    }),
  };
}

function releaseOf({ canary, noProbe }: Setting, dice: Dice): Release {
  if (canary) return dice.pick(['image', 'env']);
  // With no probe, how far a crashing release gets is luck, for the twin too.
  const bad: Release[] = noProbe ? ['late'] : ['crash', 'unready', 'late'];
  return dice.pick([
    ...(['image', 'image', 'image', 'image', 'image', 'env', 'env', 'resize', 'label'] as const),
    ...bad,
  ]);
}

function suits(
  name: MoveName,
  { kind, autoscaled = false, canary, noProbe, helm }: Setting,
): boolean {
  if (canary) return ['delete a pod', 'drain a node', 'scale to zero and back'].includes(name);
  switch (name) {
    case 'kubectl rollout pause':
    case 'delete a ReplicaSet':
    case 'scale a ReplicaSet':
      return kind === 'Deployment';
    case 'scale':
    case 'scale to zero and back':
      return kind !== 'DaemonSet' && !autoscaled;
    case 'change the load':
      return autoscaled;
    case 'add a node':
      return kind === 'DaemonSet';
    case 'fail a probe':
      return !noProbe;
    case 'orphan and create again':
      return !helm;
    default:
      return true;
  }
}

type Given<T> = { [Key in keyof T]?: Exclude<T[Key], false> };

function given<T extends object>(fields: T): Given<T> {
  return Object.fromEntries(Object.entries(fields).filter(([, value]) => value)) as Given<T>;
}
