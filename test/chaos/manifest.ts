import type { SpecInput } from '../../core/api/spec.js';
import type { Workload } from '../../core/objects/objects.js';
import { daemonSet, deployment, statefulSet } from '../harness/builders.js';
import { type Scenario, isManaged } from './scenario.js';

/** What differs between the templates of one trial. */
export interface Version {
  image: string;
  mode: string;
  cpu?: string;
}

export const CRASHING = 'app:2-crash';

/** Trials take turns in a namespace, so each has a name of its own. */
export function nameOf({ seed }: Scenario): string {
  return `app${seed}`;
}

export function oldVersion({ change }: Scenario): Version {
  return { image: 'app:1', mode: 'old', ...(change === 'resize' && { cpu: '10m' }) };
}

export function newVersion(scenario: Scenario): Version {
  const changes = {
    image: { image: 'app:2' },
    crash: { image: CRASHING },
    env: { mode: 'new' },
    resize: { cpu: '20m' },
    replace: {},
  };
  return { ...oldVersion(scenario), ...changes[scenario.change] };
}

export function versionOf({ spec }: Workload): Version {
  const { image = '', env, resources } = spec.template.spec?.containers[0] ?? {};
  const cpu = resources?.requests?.cpu;
  return { image, mode: env?.[0]?.value ?? '', ...(cpu && { cpu }) };
}

export function patchTo({ image, mode, cpu }: Version) {
  const env = [{ name: 'MODE', value: mode }];
  const containers = [{ name: 'app', image, env, resources: cpu && { requests: { cpu } } }];
  return { spec: { template: { spec: { containers } } } };
}

export function changeTo(scenario: Scenario, version: Version): SpecInput['change'] {
  return { patch: { spec: { ...patchTo(version).spec, ...immutableFieldsOf(scenario) } } };
}

/** `options` are those of a managed workload's rollouts. */
export function manifestOf(scenario: Scenario, { image, mode, cpu }: Version, options: object) {
  const { kind, replicas, gate, claims, parallel, infeasible } = scenario;
  const managed = isManaged(scenario) &&
    !scenario.policy && { 'stayput.dev/rollout': JSON.stringify(options) };
  const common = {
    ...{ name: nameOf(scenario), image, replicas, env: { MODE: mode } },
    knobs: {
      backOff: 300,
      ...(scenario.slowStop && { stop: 1500 }),
      ...(infeasible && { resizeOutcome: 'infeasible' as const }),
    },
    app: cpu ? { resources: { requests: { cpu } } } : {},
    podSpec: gate ? { readinessGates: [{ conditionType: 'stayput.dev/serving' }] } : {},
    metadata: {
      annotations: { ...managed },
      ...(scenario.policy && { labels: { app: nameOf(scenario) } }),
    },
    spec: strategyOf(scenario),
  };
  if (kind === 'DaemonSet') return daemonSet(common);
  if (kind === 'Deployment') return deployment(common);
  const policy = parallel ? 'Parallel' : 'OrderedReady';
  return statefulSet({ ...common, policy, claims: claims ? ['data'] : undefined });
}

function strategyOf({ kind, via, strategy }: Scenario): object {
  if (via === 'watch') return { updateStrategy: { type: 'OnDelete' } };
  if (!strategy) return {};
  const rolling = (rollingUpdate: object) => ({ type: 'RollingUpdate', rollingUpdate });
  if (kind === 'StatefulSet') return { updateStrategy: rolling({ partition: 0 }) };
  if (kind === 'DaemonSet') return { updateStrategy: rolling({ maxUnavailable: 1 }) };
  return { strategy: rolling({ maxUnavailable: 1, maxSurge: strategy === 'surge' ? 1 : 0 }) };
}

function immutableFieldsOf({ immutable, parallel }: Scenario): object {
  if (immutable === 'podManagementPolicy') {
    return { podManagementPolicy: parallel ? 'OrderedReady' : 'Parallel' };
  }
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '2Gi' } } };
  return immutable ? { volumeClaimTemplates: [{ metadata: { name: 'data' }, spec }] } : {};
}
