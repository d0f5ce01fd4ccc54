import { listOf } from '../api/text.js';
import { type Versions, lacks } from '../kube/features.js';
import { respell } from '../kube/image.js';
import type { Pod, Resources, Template, Toleration } from '../kube/objects.js';
import { statusOf } from '../kube/pod.js';
import { amountOf } from '../kube/quantity.js';
import {
  RESIZABLE,
  SIDES,
  changedBy,
  restartsOnResize,
  whyNoResize,
  whyNotResizable,
  withRequests,
} from '../kube/resources.js';
import {
  allContainers,
  containerNamed,
  isSidecar,
  longRunningContainers,
} from '../kube/template.js';
import { recordOf } from '../stored/pod-record.js';
import { type TemplateChanges, missingFrom } from './template-changes.js';

/** What admission makes of a template's containers in a new pod. */
export type Admitted = Record<string, { image: string; resources: Resources }>;

export interface PodEdit {
  labels: Record<string, string | null>;
  annotations: Record<string, string | null>;
  tolerations: Toleration[];
  images: Record<string, string>;
  /** Written first, through the resize subresource. What it does not name stays as it is. */
  resources: Record<string, Resources>;
}

export type Method =
  | { kind: 'None'; why: string }
  | { kind: 'InPlace'; why: string; edit: PodEdit; restarts: string[]; resizeRestarts: string[] }
  | { kind: 'Recreate'; why: string };

export interface MethodInput extends Versions {
  pod: Pod;
  needs: TemplateChanges;
  to: Template;
  admitted: Admitted;
  restartInPlace: boolean;
  virtualNode: boolean;
}

export function recreate(...reasons: string[]): Method {
  return { kind: 'Recreate', why: listOf([...new Set(reasons)], 8, '; ') };
}

export function disrupts(method: Method): boolean {
  if (method.kind !== 'InPlace') return method.kind === 'Recreate';
  return method.restarts.length + method.resizeRestarts.length > 0;
}

/** How one pod gets from its own template to the target, and why. */
export function chooseMethod(situation: MethodInput): Method {
  const { pod, needs } = situation;
  if (needs.blockers.length > 0) return recreate(...needs.blockers.map(({ why }) => why));
  const absent = [...needs.images, ...needs.resources].find((n) => !containerNamed(pod.spec, n));
  if (absent) return recreate(`the pod has no container ${absent}`);

  const edit = editOf(situation);
  const resizing = Object.keys(edit.resources);
  const removed = removedResources(situation);
  if (removed.length > 0) return recreate(...removed);
  const refused =
    resizing.length > 0 &&
    (whyNoResize(situation.to.spec, situation) ??
      whyNotResizable(allContainers(pod.spec), edit.resources, situation));
  if (refused) return recreate(`${listOf(resizesOf(edit, pod))}: ${refused}`);
  const resizeRestarts = longRunningContainers(pod.spec)
    .filter(({ name }) => resizing.includes(name))
    .filter((c) => restartsOnResize(c, changedBy(c.resources, edit.resources[c.name])))
    .map(({ name }) => name);

  const reasons = reasonsFor(edit, pod);
  const restartedByResize = [
    ...resizeRestarts,
    ...Object.keys(recordOf(pod)?.resize?.restarts ?? {}),
  ];
  for (const { container, why, byResize } of needs.restarts) {
    if (situation.virtualNode) return recreate(`${why}, on a virtual node`);
    reasons.push(why);
    if (Object.hasOwn(edit.images, container)) continue;
    if (byResize && restartedByResize.includes(container)) continue;
    if (!situation.restartInPlace) return recreate(why);
    const image = respelled(situation, container);
    if (!image)
      return recreate(`${why}; the node names no digest by which to restart ${container}`);
    edit.images[container] = image;
  }

  const restarts = longRunningContainers(pod.spec)
    .map(({ name }) => name)
    .filter((name) => Object.hasOwn(edit.images, name));
  const twice = restarts.find((name) => resizeRestarts.includes(name));
  if (twice) return recreate(`a resize and a new image would restart ${twice} twice`);
  const sidecar = pod.spec.initContainers?.find((c) => isSidecar(c) && restarts.includes(c.name));
  if (sidecar && lacks(situation.kubelet, 'sidecarRestart')) {
    return recreate(
      ...reasons,
      `kubelet 1.${situation.kubelet} does not restart the native sidecar ${sidecar.name} for a new image`,
    );
  }
  if (reasons.length === 0) return { kind: 'None', why: 'it lacks nothing' };
  return {
    kind: 'InPlace',
    why: listOf([...new Set(reasons)], 8, '; '),
    edit,
    restarts,
    resizeRestarts,
  };
}

/** Only what this pod does not have yet. */
function editOf(situation: MethodInput): PodEdit {
  const { pod, needs } = situation;
  const lacking = (field: 'labels' | 'annotations'): Record<string, string | null> =>
    Object.fromEntries(
      Object.entries(needs[field]).filter(
        ([k, value]) => (pod.metadata[field]?.[k] ?? null) !== value,
      ),
    );
  const edit: PodEdit = {
    labels: lacking('labels'),
    annotations: lacking('annotations'),
    tolerations: missingFrom(pod.spec.tolerations ?? [], needs.tolerations),
    images: {},
    resources: {},
  };
  // A resize that was begun for another template has to be undone too.
  const resizable = [...needs.resources, ...Object.keys(recordOf(pod)?.resize?.resources ?? {})];
  for (const { name, image, resources } of allContainers(pod.spec)) {
    const wanted = wantedOf(situation, name);
    if (needs.images.includes(name) && wanted.image && wanted.image !== image) {
      edit.images[name] = wanted.image;
    }
    if (resizable.includes(name) && changedBy(resources, wanted.resources).length > 0) {
      edit.resources[name] = wanted.resources;
    }
  }
  return edit;
}

function wantedOf({ to, admitted }: MethodInput, name: string): Admitted[string] {
  const wanted = Object.hasOwn(admitted, name) ? admitted[name] : containerNamed(to.spec, name);
  return { image: wanted?.image ?? '', resources: withRequests(wanted?.resources) };
}

/**
 * The requests and limits that the pod would have to lose, which no resize can do. One that no
 * template gave it came from admission, such as a LimitRange, and stays.
 */
function removedResources(situation: MethodInput): string[] {
  const { pod, needs } = situation;
  const begun = new Map(Object.entries(recordOf(pod)?.resize?.resources ?? {}));
  return allContainers(pod.spec).flatMap(({ name, resources }) => {
    if (!needs.resources.includes(name) && !begun.has(name)) return [];
    const old = withRequests(needs.resources.includes(name) ? needs.oldResources[name] : {});
    const wanted = wantedOf(situation, name).resources;
    return SIDES.flatMap((side) =>
      RESIZABLE.filter((resource) => {
        const [has, asked] = [resources, begun.get(name)].map((each) => each?.[side]?.[resource]);
        if (!has || wanted[side]?.[resource]) return false;
        return old[side]?.[resource] || amountOf(resource, asked) === amountOf(resource, has);
      }).map((resource) => `the ${resource} ${side.slice(0, -1)} of ${name} would be removed`),
    );
  });
}

function resizesOf(edit: PodEdit, pod: Pod): string[] {
  return Object.entries(edit.resources).map(([name, wanted]) => {
    const changed = changedBy(containerNamed(pod.spec, name)?.resources, wanted);
    return `${changed.join(' and ')} of ${name}`;
  });
}

function reasonsFor(edit: PodEdit, pod: Pod): string[] {
  const lasting = longRunningContainers(pod.spec).map(({ name }) => name);
  return [
    ...Object.keys(edit.images).map((name) =>
      lasting.includes(name)
        ? `image of ${name}`
        : `image of init container ${name}, not run again`,
    ),
    ...resizesOf(edit, pod),
    ...Object.keys(edit.labels).map((key) => `label ${key}`),
    ...Object.keys(edit.annotations).map((key) => `annotation ${key}`),
    ...(edit.tolerations.length > 0 ? ['an added toleration'] : []),
  ];
}

function respelled({ pod, to }: MethodInput, name: string): string | undefined {
  const image = containerNamed(pod.spec, name)?.image ?? '';
  return respell(image, containerNamed(to.spec, name)?.image ?? '', statusOf(pod, name)?.imageID);
}
