import { randomBytes } from 'node:crypto';
import { KEYS } from '../core/api/keys.js';
import { shorten } from '../core/api/text.js';
import type { KubeObject, Pod } from '../core/objects/objects.js';
import { type Resource, path } from '../core/objects/paths.js';
import { DRAINING, hasGate, hasReadyCondition } from '../core/objects/pod.js';
import { containerPatch, mapValues } from '../core/objects/template.js';
import type { PlannerInput } from '../core/planner/planner-input.js';
import { resizeRecord } from '../core/planner/pod-patch.js';
import { withRecord } from '../core/stored/pod-record.js';
import type { Method } from '../core/update/method.js';
import { closedBy } from '../core/update/readiness-gate.js';
import type { Kube } from './client.js';
import { KubeError, Unreachable, hasCode, isRejection, unless } from './errors.js';

type Patch = { metadata?: { annotations?: object; labels?: object }; [field: string]: unknown };

export function podPath({ metadata }: KubeObject, sub?: string): string {
  return path('pods', metadata.namespace, metadata.name, sub);
}

export function preconditionsOf({ metadata: { uid, resourceVersion } }: KubeObject): {
  uid: string;
  resourceVersion: string;
} {
  return { uid, resourceVersion };
}

export function newFencingToken(): Record<string, string> {
  return { [KEYS.stamp]: `${Date.now()}-${randomBytes(3).toString('hex')}` };
}

/** Gives each object a new fencing token, so that a write to its earlier version fails. */
export async function touch<T extends KubeObject>(
  kube: Kube,
  resource: Resource,
  objects: T[],
): Promise<T[]> {
  const touchOne = ({ metadata: { namespace, name } }: T): Promise<T | undefined> => {
    const patch = { metadata: { annotations: newFencingToken() } };
    return unless([404], kube.patch<T>(path(resource, namespace, name), patch));
  };
  const touched = await Promise.all(objects.map(touchOne));
  return touched.filter((object) => object !== undefined);
}

/** Conditional on the pod's resourceVersion. Undefined if someone else has changed or deleted it. */
export async function patchPod(
  kube: Kube,
  pod: Pod,
  patch: Patch,
  sub?: string,
): Promise<Pod | undefined> {
  try {
    return await sendPatch(kube, pod, patch, sub);
  } catch (error) {
    if (!hasCode(error, 404, 409)) throw error;
    // The conflict may be with this very patch, whose first answer was lost.
    const now = error.resent ? await kube.find<Pod>(podPath(pod)) : undefined;
    return now?.metadata.uid === pod.metadata.uid && hasAnnotations(now, patch) ? now : undefined;
  }
}

async function sendPatch(kube: Kube, pod: Pod, patch: Patch, sub?: string): Promise<Pod> {
  // No UID is needed, since a recreated pod has another resourceVersion.
  const metadata = { ...patch.metadata, resourceVersion: pod.metadata.resourceVersion };
  try {
    return await kube.patch<Pod>(podPath(pod, sub), { ...patch, metadata }, { as: 'strategic' });
  } catch (error) {
    // Only a pod that has changed or gone proves that the first attempt cannot land later.
    const isOpen = error instanceof KubeError && error.resent && !hasCode(error, 404, 409);
    throw isOpen ? unanswered(pod, error) : error;
  }
}

/** The activity fails with it, so the pod is fenced before anything else is decided. */
function unanswered({ metadata }: Pod, { message }: Error): Unreachable {
  return new Unreachable(
    `A write to pod ${metadata.name} got no answer, and its repetition failed: ${message}`,
  );
}

/** A patch that takes a pod down also writes its record, which tells that patch from any other. */
function hasAnnotations({ metadata }: Pod, patch: Patch): boolean {
  const written = Object.entries(patch.metadata?.annotations ?? {});
  return (
    written.length > 0 &&
    written.every(([key, value]) => (metadata.annotations?.[key] ?? null) === value)
  );
}

/** Opens the pod's readiness gate, if it has one, and writes the other conditions with it. */
export function openGate(kube: Kube, pod: Pod, others: object[] = []): Promise<Pod | undefined> {
  return setConditions(kube, pod, { status: 'True', reason: 'Serving', message: null }, others);
}

/** Takes the pod out of its Services. A gate's condition names the workflow that is to open it. */
export function closeGate(
  kube: Kube,
  pod: Pod,
  workflowId: string,
  others: object[],
  annotations: object,
): Promise<Pod | undefined> {
  const gate = { status: 'False', reason: DRAINING, message: closedBy(workflowId) };
  return setConditions(kube, pod, gate, others, annotations);
}

function setConditions(
  kube: Kube,
  pod: Pod,
  gate: object,
  others: object[],
  annotations?: object,
): Promise<Pod | undefined> {
  const own = { type: KEYS.gate, ...gate, lastTransitionTime: new Date().toISOString() };
  const conditions = hasGate(pod.spec) ? [own, ...others] : others;
  return patchPod(kube, pod, { metadata: { annotations }, status: { conditions } }, 'status');
}

export async function resizePod(
  kube: Kube,
  input: PlannerInput,
  pod: Pod,
  method: Extract<Method, { kind: 'InPlace' }>,
  budgets: string[],
): Promise<Pod | undefined> {
  const record = resizeRecord(input, pod, method, budgets);
  const recorded = await patchPod(kube, pod, { metadata: { annotations: withRecord(record) } });
  if (!recorded) return undefined;
  const spec = containerPatch(
    pod.spec,
    mapValues(method.edit.resources, (resources) => ({ resources })),
  );
  try {
    return (await unless([409], sendPatch(kube, recorded, { spec }, 'resize'))) ?? recorded;
  } catch (error) {
    // A server with no resize subresource answers 404. If the pod is gone instead, the next write
    // finds out.
    if (!(hasCode(error, 404) || isRejection(error)) || !record.resize) throw error;
    // Admission, such as a quota or a LimitRange, would refuse a new pod of that size too.
    if (error.code === 403) throw error;
    const resize = { ...record.resize, refused: shorten(error.message, 300) };
    return patchPod(kube, recorded, {
      metadata: { annotations: withRecord({ ...record, resize }) },
    });
  }
}

/** False if the pod has changed or gone. Throws a 429 if a PodDisruptionBudget forbids it. */
export async function evictPod(kube: Kube, pod: Pod, dryRun = false): Promise<boolean> {
  const deleteOptions = {
    preconditions: preconditionsOf(pod),
    dryRun: dryRun ? ['All'] : undefined,
  };
  const eviction = {
    apiVersion: 'policy/v1',
    kind: 'Eviction',
    metadata: { name: pod.metadata.name, annotations: { [KEYS.checked]: 'true' } },
    deleteOptions,
  };
  try {
    return (
      (await unless(
        [404, 409],
        kube.create(podPath(pod, 'eviction'), eviction, { retry: false }),
      )) !== undefined
    );
  } catch (error) {
    // A budget that broken pods have used up must not keep them from being repaired.
    if (hasReadyCondition(pod) || !hasCode(error, 429, 500)) throw error;
    return deletePod(kube, pod, deleteOptions);
  }
}

/** Sent once, like an eviction: a repetition could not tell its own deletion from another's. */
export async function deletePod(
  kube: Kube,
  pod: Pod,
  options = { preconditions: preconditionsOf(pod) },
): Promise<boolean> {
  return (
    (await unless([404, 409], kube.delete(podPath(pod), options, { retry: false }))) !== undefined
  );
}
