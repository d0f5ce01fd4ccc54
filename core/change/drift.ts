/*
 * Compares running pods with the dry run of a new one. Images, CPU and memory are left to the
 * planner, which can change them in place.
 */
import { canonical } from '../api/fingerprint.js';
import { KEYS } from '../api/keys.js';
import type { Container, Pod, Template } from '../objects/objects.js';
import { amountOf } from '../objects/quantity.js';
import { RESIZABLE, SIDES, withRequests } from '../objects/resources.js';
import { allContainers, containerNamed, longRunningContainers } from '../objects/template.js';
import { FIELD_MANAGER } from '../ownership/field-managers.js';
import { type Difference, type Drift, shortUid } from '../stored/drift.js';
import { isReloadVariable } from '../update/reload-marks.js';

export interface DryRuns {
  /** The pod that was submitted, and what admission made of it. */
  asked: Template;
  pod: Pod;
  /**
   * A second dry run, under another name. A field in which the two differ is generated for each
   * pod.
   */
  sibling?: Pod;
  /** Every template of the workload that is known. */
  templates: Template[];
}

/** What is kept of a pod once it has been compared. */
export interface Compared {
  uid: string;
  createdAt: string;
  differences: Difference[];
}

/** One field of a pod. A list is split into its items, so that one generated item hides no other. */
interface Part {
  what: string;
  container?: string;
  items: Map<string, string>;
}

/** Controllers, the scheduler and pins set these for each pod, or they are compared elsewhere. */
const SKIPPED_POD_FIELDS = [
  ...['nodeName', 'hostname', 'subdomain', 'affinity', 'schedulingGates', 'ephemeralContainers'],
  ...['containers', 'initContainers', 'volumes', 'resources', 'tolerations', 'nodeSelector'],
];
/** The default of `resizePolicy` depends on the version of Kubernetes that created the pod. */
const SKIPPED_CONTAINER_FIELDS = [
  'name',
  'image',
  'resources',
  'env',
  'volumeMounts',
  'resizePolicy',
];

const MOST_DIFFERENCES = 8;
/** Each takes 15 bytes of the hold. */
const MOST_EXCEPTIONS = 1000;
const MOST_GROUPS = 8;

/** Returns the function that compares one pod, which must have all of its fields. */
export function comparerFor(runs: DryRuns): (pod: Pod) => Compared {
  const [first, second] = [partsOf(runs.pod), partsOf(runs.sibling ?? runs.pod)];
  return (pod) => {
    const whats = [
      ...specDifferences(pod, first, second),
      ...schedulingDifferences(pod, runs),
      ...metadataDifferences(pod, runs),
      ...droppedLimits(pod, runs),
    ];
    const differences = [...new Set(whats)].map((what): Difference => ({ what }));
    return {
      uid: shortUid(pod),
      createdAt: pod.metadata.creationTimestamp,
      differences: whats.length > 0 ? differences.slice(0, MOST_DIFFERENCES) : staleEnv(pod, runs),
    };
  };
}

export function driftOf({ asked, pod, templates }: DryRuns, pods: Compared[]): Drift {
  const groups = new Map<string, Drift['exceptions'][number]>();
  for (const { uid, differences } of pods) {
    const group = groups.get(canonical(differences)) ?? { pods: [], differences };
    group.pods.push(uid);
    groups.set(canonical(differences), group);
  }
  const [largest, ...exceptions] = [...groups.values()].sort(
    (a, b) => b.pods.length - a.pods.length,
  );
  const overridden = (field: 'labels' | 'annotations'): Record<string, string | null> =>
    Object.fromEntries(
      templates
        .flatMap(({ metadata }) => Object.keys(metadata?.[field] ?? {}))
        .filter((key) => pod.metadata[field]?.[key] !== asked.metadata?.[field]?.[key])
        .map((key) => [key, pod.metadata[field]?.[key] ?? null]),
    );
  const fits =
    exceptions.length <= MOST_GROUPS &&
    pods.length - (largest?.pods.length ?? 0) <= MOST_EXCEPTIONS;
  return {
    newest: pods.reduce((newest, { createdAt }) => (createdAt > newest ? createdAt : newest), ''),
    // If the exceptions do not fit in the hold, every pod is recreated, as Kubernetes would do.
    usual: fits ? (largest?.differences ?? []) : [{ what: 'fields of too many pods to list' }],
    exceptions: fits ? exceptions : [],
    labels: overridden('labels'),
    annotations: overridden('annotations'),
  };
}

function partsOf({ metadata, spec }: Pod): Map<string, Part> {
  const parts = new Map<string, Part>();
  // The hash is in the name of the pod's ReplicaSet, which injectors copy into env.
  const hash = metadata.labels?.['pod-template-hash'];
  const textOf = (value: unknown): string =>
    hash ? canonical(value).replaceAll(`-${hash}`, '-') : canonical(value);
  const add = (what: string, items: [string, unknown][], container?: string): void => {
    const texts = items.map(([key, value]) => [key, textOf(value)] as const);
    parts.set(what, { what, container, items: new Map(texts) });
  };
  // A volume goes by its source, since its name may be generated, as the token's is.
  const sourceOf = (name: string): unknown => {
    const volume = spec.volumes?.find((each) => each.name === name);
    return volume?.persistentVolumeClaim ? name : { ...volume, name: undefined };
  };

  for (const [field, value] of Object.entries(spec)) {
    if (!SKIPPED_POD_FIELDS.includes(field)) add(field, [['', value]]);
  }
  for (const container of allContainers(spec)) {
    const { name, env = [], volumeMounts = [], resources } = container;
    add(`container ${name}`, [['', true]]);
    for (const [field, value] of Object.entries(container)) {
      if (!SKIPPED_CONTAINER_FIELDS.includes(field)) {
        add(`${field} of ${name}`, [['', value]], name);
      }
    }
    const variables = env
      .filter((each) => !isReloadVariable(each.name))
      .map((each): [string, unknown] => [each.name, each]);
    const mounts = volumeMounts.map((each): [string, unknown] => [
      each.mountPath,
      { ...each, name: sourceOf(each.name) },
    ]);
    const fixedAmounts = SIDES.flatMap((side) =>
      Object.entries(resources?.[side] ?? {})
        .filter(([resource]) => !RESIZABLE.includes(resource))
        .map(([resource, text]): [string, unknown] => [side + resource, amountOf(resource, text)]),
    );
    add(`env of ${name}`, variables, name);
    add(`volumes of ${name}`, mounts, name);
    add(`resources of ${name}`, fixedAmounts, name);
  }
  return parts;
}

function specDifferences(pod: Pod, first: Map<string, Part>, second: Map<string, Part>): string[] {
  const own = partsOf(pod);
  const isInBoth = (name: string): boolean =>
    own.has(`container ${name}`) && first.has(`container ${name}`);
  return [...new Map([...first, ...own]).values()]
    .filter(({ container }) => container === undefined || isInBoth(container))
    .map(({ what }) => what)
    .filter((what) =>
      differs(own.get(what)?.items, first.get(what)?.items, second.get(what)?.items),
    );
}

const NO_ITEMS = new Map<string, string>();

function differs(own = NO_ITEMS, first = NO_ITEMS, second = NO_ITEMS): boolean {
  const shared = [...first.keys()].filter((key) => second.has(key));
  const lacks = shared.some((key) =>
    first.get(key) === second.get(key) ? own.get(key) !== first.get(key) : !own.has(key),
  );
  const hasGeneratedKeys = shared.length < Math.max(first.size, second.size);
  return lacks || (!hasGeneratedKeys && [...own.keys()].some((key) => !first.has(key)));
}

/**
 * Controllers add tolerations and affinity after admission, so a running pod may have more of them.
 */
function schedulingDifferences({ spec }: Pod, { asked, pod, sibling = pod }: DryRuns): string[] {
  // A DaemonSet's controller gives its pods the default tolerations with no time limit.
  const itemsOf = (each: Template['spec']): Record<string, string[]> => ({
    tolerations: (each?.tolerations ?? []).map((t) => canonical({ ...t, tolerationSeconds: 0 })),
    nodeSelector: Object.entries(each?.nodeSelector ?? {}).map(canonical),
  });
  const [own, written, second] = [itemsOf(spec), itemsOf(asked.spec), itemsOf(sibling.spec)];
  return Object.entries(itemsOf(pod.spec))
    .filter(([field, items]) =>
      items.some(
        (item) =>
          second[field]?.includes(item) &&
          !written[field]?.includes(item) &&
          !own[field]?.includes(item),
      ),
    )
    .map(([field]) => field);
}

/** An annotation's value does not count, since it often tells when and by whom a pod was made. */
function metadataDifferences({ metadata }: Pod, { asked, pod, sibling = pod }: DryRuns): string[] {
  const given = (field: 'labels' | 'annotations'): [string, string][] =>
    Object.entries(pod.metadata[field] ?? {}).filter(
      ([key, value]) =>
        value !== asked.metadata?.[field]?.[key] &&
        value === sibling.metadata[field]?.[key] &&
        key !== KEYS.pinnedTo,
    );
  return [
    ...given('labels')
      .filter(([key, value]) => metadata.labels?.[key] !== value)
      .map(([key]) => `label ${key}`),
    ...given('annotations')
      .filter(([key]) => metadata.annotations?.[key] === undefined)
      .map(([key]) => `annotation ${key}`),
  ];
}

/** Limits that admission gave the pod and gives no more. No resize can remove one. */
function droppedLimits({ metadata, spec }: Pod, { pod, templates }: DryRuns): string[] {
  const isRightSized = metadata.managedFields?.some(
    ({ subresource, manager }) => subresource === 'resize' && manager !== FIELD_MANAGER,
  );
  return (isRightSized ? [] : longRunningContainers(spec)).flatMap(({ name, resources }) =>
    RESIZABLE.filter(
      (resource) =>
        resources?.limits?.[resource] &&
        containerNamed(pod.spec, name) &&
        ![pod, ...templates].some(
          (each) => containerNamed(each.spec, name)?.resources?.limits?.[resource],
        ),
    ).map((resource) => `${resource} limit of ${name}`),
  );
}

/**
 * Env vars that read a label, annotation or amount which admission changes. A comparison of the
 * templates alone would miss them.
 */
function staleEnv(own: Pod, { asked, pod, sibling = pod }: DryRuns): Difference[] {
  const running = longRunningContainers(pod.spec);
  return allContainers(pod.spec).flatMap((container) => {
    const written = containerNamed(asked.spec, container.name)?.env ?? [];
    const isStale = (variable: Variable): boolean => {
      const valueIn = (each: Template): unknown => valueRead(variable, container.name, each);
      const isOfTemplate =
        written.some(({ name }) => name === variable.name) && valueIn(asked) === valueIn(pod);
      return !isOfTemplate && valueIn(pod) === valueIn(sibling) && valueIn(pod) !== valueIn(own);
    };
    if (!container.env?.some(isStale)) return [];
    const restarts = running.includes(container) ? container.name : undefined;
    return [{ what: `env of ${container.name}`, restarts }];
  });
}

type Variable = NonNullable<Container['env']>[number];

function valueRead({ valueFrom }: Variable, reader: string, { metadata, spec }: Template): unknown {
  const { fieldRef, resourceFieldRef } = valueFrom ?? {};
  const label = /^metadata\.labels\['(.*)'\]$/.exec(fieldRef?.fieldPath ?? '')?.[1];
  if (label) return metadata?.labels?.[label];
  const [side, resource = ''] = resourceFieldRef?.resource.split('.') ?? [];
  if (side !== 'limits' && side !== 'requests') return undefined;
  const container = containerNamed(spec, resourceFieldRef?.containerName || reader);
  return amountOf(resource, withRequests(container?.resources)[side]?.[resource]);
}
