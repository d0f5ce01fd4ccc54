import { execFileSync, spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { rolloutName } from '../../../core/guard/objects.js';
import type { ObjectStatus, RolloutObject } from '../../../core/objects/rollout-object.js';
import type { Cluster, Workload } from '../../harness/index.js';

type Reported = RolloutObject & { status: ObjectStatus };

export const stay = ({ target }: Workload) => `stay/${rolloutName(target)}`;

/** Waits until the workload's Rollout object has that phase, or a status that passes. */
export async function shows(
  cluster: Cluster,
  { target }: Workload,
  goal: ObjectStatus['phase'] | ((status: ObjectStatus) => unknown),
): Promise<Reported> {
  const objects = await cluster.watch<Reported>('rollouts');
  const find = () => objects.values().find(({ metadata }) => metadata.name === rolloutName(target));
  const isReached = ({ status }: Reported) =>
    typeof goal === 'string' ? status.phase === goal : status.phase && goal(status);
  return cluster.changes
    .until(
      () => [find()].find((object) => object && isReached(object)),
      () => `${goal}: ${JSON.stringify(find()?.status)}`,
    )
    .finally(() => objects.stop());
}

/** Flux's kstatus has no rule for this kind, so this is its generic one, written from its source. */
export function kstatusOf({ metadata, status }: RolloutObject) {
  const isTrue = (type: string) =>
    status?.conditions?.some((each) => each.type === type && each.status === 'True');
  const { observedGeneration = metadata.generation } = status ?? {};
  if (observedGeneration !== metadata.generation || isTrue('Reconciling')) return 'InProgress';
  return isTrue('Stalled') ? 'Failed' : 'Current';
}

/** Argo CD's interpreter implements Lua 5.1. */
export const LUA = ['lua5.1', 'luajit', 'lua'].find((name) => !spawnSync(name, ['-v']).error);

const RULE = fileURLToPath(new URL('../../../examples/argocd-health.lua', import.meta.url));

function luaOf(value: unknown): string {
  if (typeof value === 'string') {
    return `"${[...Buffer.from(value)].map((byte) => `\\${byte}`).join('')}"`;
  }
  if (typeof value !== 'object' || value === null) return `${value ?? 'nil'}`;
  if (Array.isArray(value)) return `{${value.map(luaOf).join()}}`;
  const fields = Object.entries(value).map(([key, each]) => `[${luaOf(key)}]=${luaOf(each)}`);
  return `{${fields.join()}}`;
}

/** Runs the shipped rule with only the libraries that Argo CD opens by default. */
export function argoHealthOf(object: object) {
  const input = `obj = ${luaOf(object)}
    local rule, write = assert(loadfile(${luaOf(RULE)})), io.write
    string, math, io, os = nil, nil, nil, nil
    local health = rule()
    write(health.status, "\\n", health.message)`;
  const [status, message] = execFileSync(LUA!, ['-'], { input, encoding: 'utf8' }).split('\n');
  return { status, message };
}
