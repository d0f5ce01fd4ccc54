import { KEYS } from '../../core/api/keys.js';
import { daemonSet, deployment, statefulSet } from '../harness/builders.js';
import { type Release, STRATEGIES, type Scenario } from './scenario.js';

/** On a side's own nodes, as a label and a taint. A DaemonSet runs on those that have `AGENTS` too. */
export const OWNER = 'twin.example/owner';
export const AGENTS = 'twin.example/agents';

/** What differs between the templates of one trial. */
export interface Version {
  image: string;
  mode: string;
  cpu: string;
  label: string;
}

const DEADLINE_S = 3;

export const FIRST: Version = { image: 'app:1', mode: 'v1', cpu: '10m', label: 'v1' };

export function versionAfter(last: Version, release: Release, number: number): Version {
  const image = `app:${number}`;
  const changes: Record<Release, Partial<Version>> = {
    image: { image },
    env: { image, mode: `v${number}` },
    resize: { cpu: `${10 * number}m` },
    label: { label: `v${number}` },
    crash: { image: `${image}-crash` },
    unready: { image: `${image}-unready` },
    late: { image: `${image}-missing` },
  };
  return { ...last, ...changes[release] };
}

export const nameOf = ({ seed }: Scenario) => `app${seed}`;

export function strategyOf({ kind }: Scenario, name: string): object {
  const rollingUpdate = (STRATEGIES[kind] as Record<string, object | undefined>)[name];
  const strategy = rollingUpdate ? { type: 'RollingUpdate', rollingUpdate } : { type: 'Recreate' };
  return { [kind === 'Deployment' ? 'strategy' : 'updateStrategy']: strategy };
}

/** The two sides' manifests differ only in the annotation, and in the nodes that they run on. */
export function manifestOf(
  scenario: Scenario,
  { namespace, isManaged }: { namespace: string; isManaged: boolean },
  { version, replicas, strategy }: { version: Version; replicas: number; strategy: string },
) {
  const { kind, canary, preStop, noProbe, quickEviction, parallel, moves } = scenario;
  const name = nameOf(scenario);
  const options = canary ? { steps: [1, 'pause'] } : {};
  const podAffinityTerm = {
    labelSelector: { matchLabels: { app: name } },
    topologyKey: 'kubernetes.io/hostname',
  };
  const leavesDeadNode = {
    key: 'node.kubernetes.io/unreachable',
    operator: 'Exists',
    effect: 'NoExecute',
    tolerationSeconds: 1,
  };
  const endsBadly = moves.some(({ release }) => release === 'crash' || release === 'unready');
  const common = {
    ...{ name, replicas, image: version.image, env: { MODE: version.mode }, probe: !noProbe },
    labels: { version: version.label },
    knobs: { stop: 150, ready: 400, backOff: 400 },
    app: {
      resources: { requests: { cpu: version.cpu } },
      ...(preStop && { lifecycle: { preStop: { sleep: { seconds: 1 } } } }),
    },
    podSpec: {
      nodeSelector: { [OWNER]: namespace, ...(kind === 'DaemonSet' && { [AGENTS]: 'true' }) },
      tolerations: [{ key: OWNER, operator: 'Exists' }, ...(quickEviction ? [leavesDeadNode] : [])],
      affinity: {
        podAntiAffinity: {
          preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 100, podAffinityTerm }],
        },
      },
    },
    metadata: { annotations: isManaged ? { [KEYS.rollout]: JSON.stringify(options) } : {} },
    spec: {
      ...strategyOf(scenario, strategy),
      ...(canary &&
        !isManaged && { updateStrategy: { rollingUpdate: { partition: replicas - 1 } } }),
      ...(kind === 'Deployment' && endsBadly && { progressDeadlineSeconds: DEADLINE_S }),
    },
  };
  if (kind === 'DaemonSet') return daemonSet(common);
  if (kind === 'Deployment') return deployment(common);
  return statefulSet({ ...common, policy: parallel ? 'Parallel' : 'OrderedReady' });
}
