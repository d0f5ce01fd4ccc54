import type { Container, Pod } from '../../../core/objects/objects.js';
import { quantity } from '../../../core/objects/resources.js';
import { resolveImage } from '../../../sandbox/nodes/images.js';
import type { Evidence, Expectations } from './evidence.js';
import { containersOf, dropped, fixedFieldFaults, named } from './fixed-fields.js';
import { replicasOf } from './workloads.js';

/** Compares the template with what the nodes really run. */
export function judgeTruth(evidence: Evidence, expected: Expectations): string[] {
  const { skip = [] } = expected;
  const replicas = replicasOf(evidence.workload);
  const pods = evidence.pods.filter(({ metadata }) => !metadata.deletionTimestamp);
  const faults = pods
    .filter(
      ({ metadata, spec }) => !skip.includes(metadata.name) && !skip.includes(spec.nodeName ?? ''),
    )
    .flatMap((pod) =>
      faultsOf(pod, evidence, expected).map((fault) => `${pod.metadata.name} ${fault}`),
    );
  if (pods.length !== replicas) faults.push(`there are ${pods.length} pods of ${replicas}`);
  return faults.map((fault) => `Truth: ${fault}.`);
}

function faultsOf(pod: Pod, evidence: Evidence, expected: Expectations): string[] {
  const { entries, workload } = evidence;
  const before = evidence.before.spec.template;
  const { admitted = (image) => image, skipInit = [], reloadVariables = [] } = expected;
  const { metadata, spec } = workload.spec.template;
  const own = entries.filter(({ uid }) => uid === pod.metadata.uid);
  const last = own.at(-1);
  const faults = last?.ready && last.open && last.settled ? [] : ['is not ready'];
  for (const map of ['labels', 'annotations'] as const) {
    for (const [key, value] of Object.entries(metadata?.[map] ?? {})) {
      if (pod.metadata[map]?.[key] !== value) faults.push(`lacks ${key}=${value}`);
    }
    for (const key of Object.keys(before.metadata?.[map] ?? {})) {
      if (metadata?.[map]?.[key] !== undefined) continue;
      if (pod.metadata[map]?.[key] !== undefined) faults.push(`still has ${key}`);
    }
  }
  for (const container of containersOf(spec)) {
    if (skipInit.includes(container.name)) continue;
    const its = own.filter((entry) => entry.container === container.name);
    const { image = 'nothing', env = {} } = its.findLast(({ type }) => type === 'started') ?? {};
    const resources = its.findLast((entry) => entry.resources)?.resources;
    const wanted = admitted(container.image ?? '');
    const respelled =
      image.includes('@') && resolveImage(image)?.digest === resolveImage(wanted)?.digest;
    if (image !== wanted && !respelled) faults.push(`runs ${image}, not ${wanted}`);
    const hasRestarted = its.some(
      ({ type, sequence }) => type === 'started' && sequence > evidence.since,
    );
    for (const [name, value] of wantedEnv(container, pod)) {
      if (reloadVariables.includes(name) && hasRestarted) continue;
      if (env[name] !== value) faults.push(`runs with ${name}=${env[name]}, not ${value}`);
    }
    const envBefore = named(containersOf(before.spec), container.name)?.env;
    for (const name of dropped(envBefore, container.env)) {
      if (name in env) faults.push(`still runs with ${name}`);
    }
    for (const side of ['requests', 'limits'] as const) {
      for (const [name, amount] of Object.entries(container.resources?.[side] ?? {})) {
        const actual = resources?.[side]?.[name];
        if (quantity(actual) !== quantity(amount)) {
          faults.push(`has ${side}.${name} ${actual}, not ${amount}`);
        }
      }
    }
  }
  return [...faults, ...fixedFieldFaults(pod, evidence, skipInit)];
}

/** The variables whose value a template or a pod's metadata decides. */
function wantedEnv({ env = [] }: Container, { metadata }: Pod): Map<string, string> {
  const wanted = new Map<string, string>();
  for (const { name, value = '', valueFrom } of env) {
    const field = valueFrom?.fieldRef?.fieldPath ?? '';
    const [, map, key = ''] = /^metadata\.(labels|annotations)\['(.*)'\]$/.exec(field) ?? [];
    if (map) wanted.set(name, metadata[map as 'labels' | 'annotations']?.[key] ?? '');
    else if (!valueFrom) wanted.set(name, value);
  }
  return wanted;
}
