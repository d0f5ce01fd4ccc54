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
import type { Change } from '../reasons/change.js';
import type { MethodReason, RemovedResource } from '../reasons/method.js';
import { recordOf } from '../stored/pod-record.js';
import { type TemplateChanges, missingFrom } from './template-changes.js';

/** By container: its image and resources in a new pod, after admission webhooks and LimitRanges. */
export type Admitted = Record<string, { image: string; resources: Resources }>;

interface PodEdit {
  labels: Record<string, string | null>;
  annotations: Record<string, string | null>;
  tolerations: Toleration[];
  images: Record<string, string>;
  /** Written first, through the resize subresource. What it does not name stays as it is. */
  resources: Record<string, Resources>;
}

export interface InPlaceMethod {
  kind: 'InPlace';
  reason: MethodReason;
  edit: PodEdit;
  /** The containers that restart for a new image. */
  restarts: string[];
  /** The containers that restart under their `resizePolicy`. */
  resizeRestarts: string[];
}

export type Method =
  | { kind: 'None'; reason: MethodReason }
  | InPlaceMethod
  | { kind: 'Recreate'; reason: MethodReason };

interface MethodInput extends Versions {
  pod: Pod;
  changes: TemplateChanges;
  to: Template;
  admitted: Admitted;
  restartInPlace: boolean;
  virtualNode: boolean;
}

export function recreate(reason: MethodReason): Method {
  return { kind: 'Recreate', reason };
}

export function disrupts(method: Method): boolean {
  if (method.kind !== 'InPlace') return method.kind === 'Recreate';
  return method.restarts.length + method.resizeRestarts.length > 0;
}

export function resizes(method: Method): boolean {
  return method.kind === 'InPlace' && Object.keys(method.edit.resources).length > 0;
}

/** How one pod gets from its own template to the target, and why. */
export function chooseMethod(input: MethodInput): Method {
  const { pod, changes, kubelet } = input;
  if (changes.blockers.length > 0) {
    return recreate({ kind: 'changes', changes: changes.blockers.map(({ change }) => change) });
  }
  const absent = [...changes.images, ...changes.resources].find(
    (name) => !containerNamed(pod.spec, name),
  );
  if (absent) return recreate({ kind: 'containerMissing', container: absent });

  const edit = editOf(input);
  const noResize = whyResizeIsImpossible(input, edit);
  if (noResize) return recreate(noResize);
  const resizeRestarts = longRunningContainers(pod.spec)
    .filter(({ name }) => Object.hasOwn(edit.resources, name))
    .filter((each) => restartsOnResize(each, changedBy(each.resources, edit.resources[each.name])))
    .map(({ name }) => name);

  const applied = changesIn(edit, pod);
  const restartedByResize = [
    ...resizeRestarts,
    ...Object.keys(recordOf(pod)?.resize?.restarts ?? {}),
  ];
  for (const { container, change, byResize } of changes.restarts) {
    if (input.virtualNode) return recreate({ kind: 'virtualNode', change });
    applied.push(change);
    if (Object.hasOwn(edit.images, container)) continue;
    if (byResize && restartedByResize.includes(container)) continue;
    if (!input.restartInPlace) return recreate({ kind: 'changes', changes: [change] });
    const image = imageThatRestarts(input, container);
    if (!image) return recreate({ kind: 'noDigest', change, container });
    edit.images[container] = image;
  }

  const restarts = longRunningContainers(pod.spec)
    .map(({ name }) => name)
    .filter((name) => Object.hasOwn(edit.images, name));
  const twice = restarts.find((name) => resizeRestarts.includes(name));
  if (twice) return recreate({ kind: 'restartsTwice', container: twice });
  const sidecar = pod.spec.initContainers?.find((c) => isSidecar(c) && restarts.includes(c.name));
  if (sidecar && lacks(kubelet, 'sidecarRestart')) {
    return recreate({
      kind: 'sidecarOnOldKubelet',
      changes: applied,
      container: sidecar.name,
      kubelet,
    });
  }
  if (applied.length === 0) return { kind: 'None', reason: { kind: 'noDifference' } };
  const reason: MethodReason = { kind: 'changes', changes: applied };
  return { kind: 'InPlace', reason, edit, restarts, resizeRestarts };
}

/** The part of the template's changes that this pod does not have yet. */
function editOf(input: MethodInput): PodEdit {
  const { pod, changes } = input;
  const lacking = (field: 'labels' | 'annotations'): Record<string, string | null> =>
    Object.fromEntries(
      Object.entries(changes[field]).filter(
        ([key, value]) => (pod.metadata[field]?.[key] ?? null) !== value,
      ),
    );
  const edit: PodEdit = {
    labels: lacking('labels'),
    annotations: lacking('annotations'),
    tolerations: missingFrom(pod.spec.tolerations ?? [], changes.tolerations),
    images: {},
    resources: {},
  };
  // A resize that was started for another template has to be undone too.
  const resizable = [...changes.resources, ...Object.keys(recordOf(pod)?.resize?.resources ?? {})];
  for (const { name, image, resources } of allContainers(pod.spec)) {
    const wanted = targetContainer(input, name);
    if (changes.images.includes(name) && wanted.image && wanted.image !== image) {
      edit.images[name] = wanted.image;
    }
    if (resizable.includes(name) && changedBy(resources, wanted.resources).length > 0) {
      edit.resources[name] = wanted.resources;
    }
  }
  return edit;
}

function targetContainer({ to, admitted }: MethodInput, name: string): Admitted[string] {
  const wanted = Object.hasOwn(admitted, name) ? admitted[name] : containerNamed(to.spec, name);
  return { image: wanted?.image ?? '', resources: withRequests(wanted?.resources) };
}

function whyResizeIsImpossible(input: MethodInput, edit: PodEdit): MethodReason | undefined {
  const { pod, to } = input;
  const removed = removedResources(input);
  if (removed.length > 0) return { kind: 'resourcesRemoved', removed };
  if (Object.keys(edit.resources).length === 0) return undefined;
  const obstacle =
    whyNoResize(to.spec, input) ?? whyNotResizable(allContainers(pod.spec), edit.resources, input);
  return obstacle && { kind: 'cannotResize', changes: resizesIn(edit, pod), obstacle };
}

/**
 * The requests and limits that the pod would have to lose, which no resize can do. One that no
 * template gave it came from admission, such as a LimitRange, and stays.
 */
function removedResources(input: MethodInput): RemovedResource[] {
  const { pod, changes } = input;
  const earlierResize = new Map(Object.entries(recordOf(pod)?.resize?.resources ?? {}));
  return allContainers(pod.spec).flatMap(({ name, resources }) => {
    if (!changes.resources.includes(name) && !earlierResize.has(name)) return [];
    const old = withRequests(changes.resources.includes(name) ? changes.oldResources[name] : {});
    const wanted = targetContainer(input, name).resources;
    return SIDES.flatMap((side) =>
      RESIZABLE.filter((resource) => {
        const present = resources?.[side]?.[resource];
        const resizedTo = earlierResize.get(name)?.[side]?.[resource];
        if (!present || wanted[side]?.[resource]) return false;
        return (
          old[side]?.[resource] || amountOf(resource, resizedTo) === amountOf(resource, present)
        );
      }).map((resource) => ({ container: name, resource, side })),
    );
  });
}

function resizesIn(edit: PodEdit, pod: Pod): Change[] {
  return Object.entries(edit.resources).map(([container, wanted]) => {
    const resources = changedBy(containerNamed(pod.spec, container)?.resources, wanted);
    return { kind: 'resources', container, resources };
  });
}

function changesIn(edit: PodEdit, pod: Pod): Change[] {
  const running = longRunningContainers(pod.spec).map(({ name }) => name);
  const changes: Change[] = [];
  for (const container of Object.keys(edit.images)) {
    changes.push({ kind: running.includes(container) ? 'image' : 'skippedInitImage', container });
  }
  changes.push(...resizesIn(edit, pod));
  for (const key of Object.keys(edit.labels)) changes.push({ kind: 'label', key });
  for (const key of Object.keys(edit.annotations)) changes.push({ kind: 'annotation', key });
  if (edit.tolerations.length > 0) changes.push({ kind: 'addedToleration' });
  return changes;
}

/** Another name for the image that the container runs. The kubelet restarts it for the new name. */
function imageThatRestarts({ pod, to }: MethodInput, name: string): string | undefined {
  const image = containerNamed(pod.spec, name)?.image ?? '';
  return respell(image, containerNamed(to.spec, name)?.image ?? '', statusOf(pod, name)?.imageID);
}
