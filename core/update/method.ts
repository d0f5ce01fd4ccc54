import { type Versions, lacks } from '../objects/features.js';
import { isSpellingOf, respell } from '../objects/image.js';
import type { Pod, Resources, Template, Toleration } from '../objects/objects.js';
import { statusOf } from '../objects/pod.js';
import { changedBy, restartsOnResize, whyNoResize, whyNotResizable } from '../objects/resources.js';
import {
  allContainers,
  containerNamed,
  isSidecar,
  longRunningContainers,
} from '../objects/template.js';
import type { Change } from '../reasons/change.js';
import type { MethodReason } from '../reasons/method.js';
import type { Admitted } from '../stored/hold.js';
import { recordOf } from '../stored/pod-record.js';
import { type AmountChange, amountChangesOf, cutsForeignMemory, resourcesOf } from './amounts.js';
import { mountsConfig } from './field-readers.js';
import { type TemplateChanges, missingFrom } from './template-changes.js';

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
  /** A container restarts for new config, which it reads from a mounted ConfigMap or Secret. */
  needsFreshFiles?: boolean;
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
  /** `admitted` is known to come from a dry run. */
  dryRun?: boolean;
  /**
   * This is a rollback that cannot recreate the pod, so it patches what it can and leaves the rest.
   */
  mustStay?: boolean;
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

  const amounts = amountChangesOf(pod, changes, input.to, input.admitted).filter(
    (amount) => !(input.mustStay && (isUnverified(input, amount) || cutsForeignMemory(amount))),
  );
  const edit = editOf(input, amounts);
  const obstacle =
    whyUnverified(input, edit, amounts) ??
    whyResizeIsImpossible(input, edit, amounts) ??
    whyTolerationIsOverridden(pod, edit);
  if (obstacle) return recreate(obstacle);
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
  const needsFreshFiles =
    changes.reloads && restarts.some((name) => mountsConfig(input.to.spec, name));
  return { kind: 'InPlace', reason, edit, restarts, resizeRestarts, needsFreshFiles };
}

/** The part of the template's changes that this pod does not have yet. */
function editOf(input: MethodInput, amounts: AmountChange[]): PodEdit {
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
    resources: resourcesOf(amounts),
  };
  for (const { name, image } of allContainers(pod.spec)) {
    const wanted = targetImage(input, name);
    if (changes.images.includes(name) && wanted && wanted !== image) edit.images[name] = wanted;
  }
  return edit;
}

function targetImage({ to, admitted }: MethodInput, name: string): string | undefined {
  return (Object.hasOwn(admitted, name) ? admitted[name] : containerNamed(to.spec, name))?.image;
}

/**
 * Whether only a dry run could tell what amount a new pod would get. An amount that is known to be
 * admission's came from a dry run, whatever `dryRun` says.
 */
function isUnverified({ dryRun }: MethodInput, amount: AmountChange): boolean {
  return !dryRun && amount.foreign && !amount.byAdmission;
}

/**
 * If a pod differs from its own template, as with an image from a mirror, admission may have
 * changed it and would change a new pod too. When no dry run can show how, the pod is recreated.
 */
function whyUnverified(
  input: MethodInput,
  edit: PodEdit,
  amounts: AmountChange[],
): MethodReason | undefined {
  const { pod, to } = input;
  const { from } = input.changes;
  if (input.dryRun || input.mustStay) return undefined;
  const imageIn = ({ spec }: Template, name: string): string =>
    containerNamed(spec, name)?.image ?? '';
  const keys = (field: 'labels' | 'annotations'): string[] =>
    Object.keys(edit[field]).filter(
      (key) => pod.metadata[field]?.[key] !== from.metadata?.[field]?.[key],
    );
  const changes = [
    ...Object.keys(edit.images)
      .filter((name) => edit.images[name] === imageIn(to, name))
      .filter((name) => !isSpellingOf(imageIn(pod, name), imageIn(from, name)))
      .map((container): Change => ({ kind: 'image', container })),
    ...amounts
      .filter((amount) => isUnverified(input, amount))
      .map(({ container, resource }): Change => ({
        kind: 'resources',
        container,
        resources: [resource],
      })),
    ...keys('labels').map((key): Change => ({ kind: 'label', key })),
    ...keys('annotations').map((key): Change => ({ kind: 'annotation', key })),
  ];
  return changes.length > 0 ? { kind: 'noDryRun', changes } : undefined;
}

function whyResizeIsImpossible(
  input: MethodInput,
  edit: PodEdit,
  amounts: AmountChange[],
): MethodReason | undefined {
  const { pod, to } = input;
  const removed = amounts.filter(({ wanted }) => !wanted);
  if (removed.length > 0) return { kind: 'resourcesRemoved', removed };
  if (amounts.length === 0) return undefined;
  const cut = amounts.find(cutsForeignMemory);
  if (cut) return { kind: 'cutsMemory', container: cut.container, limit: cut.present };
  const obstacle =
    whyNoResize(to.spec, input) ?? whyNotResizable(allContainers(pod.spec), edit.resources, input);
  return obstacle && { kind: 'cannotResize', changes: resizesIn(edit, pod), obstacle };
}

/**
 * Admission gives a pod a toleration of five minutes for a lost node, unless its template tolerates
 * that taint. A toleration that is patched in later comes after that one, and has no effect.
 */
function whyTolerationIsOverridden(pod: Pod, edit: PodEdit): MethodReason | undefined {
  const timed = pod.spec.tolerations?.find(
    ({ key, tolerationSeconds }) =>
      tolerationSeconds !== undefined &&
      edit.tolerations.some(
        (added) =>
          (!added.key || added.key === key) && (added.effect || 'NoExecute') === 'NoExecute',
      ),
  );
  return timed && { kind: 'tolerationOverlaps', key: timed.key };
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
function imageThatRestarts(input: MethodInput, name: string): string | undefined {
  const { pod } = input;
  const image = containerNamed(pod.spec, name)?.image ?? '';
  return respell(image, targetImage(input, name) ?? image, statusOf(pod, name)?.imageID);
}
