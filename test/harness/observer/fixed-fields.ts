import { isDeepStrictEqual } from 'node:util';
import type { Container, Pod, PodSpec, StatefulSet } from '../../../core/objects/objects.js';
import type { Evidence } from './evidence.js';

/** No running pod can change these, so a pod whose spec differs has missed part of its update. */
const FIXED_FIELDS = [
  'command',
  'args',
  'workingDir',
  'readinessProbe',
  'livenessProbe',
  'startupProbe',
  'lifecycle',
  'envFrom',
  'securityContext',
] as const;

export const containersOf = (spec?: PodSpec): Container[] => [
  ...(spec?.initContainers ?? []),
  ...(spec?.containers ?? []),
];

/** Where the pod's spec differs from the template, in what only a new pod can be given. */
export function fixedFieldFaults({ spec }: Pod, evidence: Evidence, skipInit: string[]): string[] {
  const [before, wanted] = [
    evidence.before.spec.template.spec,
    evidence.workload.spec.template.spec,
  ];
  // The StatefulSet controller puts a claim template in place of a volume of the same name.
  const claims = (evidence.workload as StatefulSet).spec.volumeClaimTemplates ?? [];
  const isOwn = ({ name }: Named) => !claims.some(({ metadata }) => metadata?.name === name);
  const volumesOf = (of?: PodSpec) => of?.volumes?.filter(isOwn);
  const faults = [
    ...listFaults('volume', spec.volumes, volumesOf(wanted), volumesOf(before)),
    ...dropped(containersOf(before), containersOf(wanted))
      .filter((name) => named(containersOf(spec), name))
      .map((name) => `still has the container ${name}`),
  ];
  for (const container of containersOf(wanted).filter(({ name }) => !skipInit.includes(name))) {
    const own = named(containersOf(spec), container.name);
    const field = (of: object | undefined, key: string) => (of as Record<string, unknown>)?.[key];
    faults.push(
      ...FIXED_FIELDS.filter(
        (key) => !isDeepStrictEqual(field(own, key), field(container, key)),
      ).map((key) => `has another ${key} in ${container.name}`),
      ...listFaults(
        'mount of',
        own?.volumeMounts,
        container.volumeMounts,
        named(containersOf(before), container.name)?.volumeMounts,
      ),
    );
  }
  return faults;
}

type Named = { name: string };

export const named = <T extends Named>(list: T[] = [], name: string) =>
  list.find((item) => item.name === name);

/** The names that the template had at the mark, and has no more. */
export function dropped(before: Named[] = [], wanted: Named[] = []): string[] {
  return before.map(({ name }) => name).filter((name) => !named(wanted, name));
}

/** Admission and the StatefulSet controller add to these lists, so a pod may have more. */
function listFaults(what: string, own: Named[] = [], wanted: Named[] = [], before?: Named[]) {
  return [
    ...wanted
      .filter((item) => !own.some((other) => isDeepStrictEqual(item, other)))
      .map(({ name }) => `lacks the template's ${what} ${name}`),
    ...dropped(before, wanted)
      .filter((name) => named(own, name))
      .map((name) => `still has the ${what} ${name}`),
  ];
}
