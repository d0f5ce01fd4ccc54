import { digestOf } from '../objects/image.js';
import type { ContainerStatus, Pod } from '../objects/objects.js';
import { gracePeriodMs, reportsGeneration, statusOf } from '../objects/pod.js';
import { containerNamed } from '../objects/template.js';
import type { PodFailure } from '../reasons/pod.js';
import { type Replacement, recordOf } from '../stored/pod-record.js';
import { type Tries, namesImage } from './container-retries.js';
import type { PodObservation } from './pod-observation.js';

export interface Timing {
  now: number;
  timeout: number;
  /** When the user last asked to try again. */
  retriedAt: number;
}

/** Whether the container that a pod shows now was made from its patched spec. */
export type RestartCheck =
  /** `provenByPod`: the pod object alone shows it, with no need to have watched the pod. */
  | { kind: 'replaced'; provenByPod: boolean }
  /**
   * It is new and running, but may be one more run of the old image. Only waiting rules that out.
   */
  | { kind: 'unconfirmed'; until: number }
  /** `observed`: the kubelet has seen the patch. */
  | { kind: 'pending'; observed: boolean }
  /** Admission gave the patched pod its old image back. */
  | { kind: 'reverted' };

/** How long a new image is taken to need, at most, before its container starts. */
const MAX_PULL_MS = 60_000;

export function checkRestart(
  pod: Pod,
  name: string,
  observation: PodObservation,
  timing: Timing,
): RestartCheck {
  const replacements = recordOf(pod)?.containers ?? {};
  const old = replacements[name];
  if (!old) return { kind: 'replaced', provenByPod: true };
  const image = containerNamed(pod.spec, name)?.image;
  if (image === old.image) return { kind: 'reverted' };

  const reports = reportsGeneration(pod);
  const acknowledged = observation.acknowledgements[name];
  if (reports && !acknowledged) return { kind: 'pending', observed: false };
  const status = statusOf(pod, name);
  const revertsTo = old.origin?.image === image ? old.origin : undefined;
  const neverStopped = revertsTo?.id !== undefined && status?.containerID === revertsTo.id;
  if (neverStopped && reports && status?.state?.running) {
    return { kind: 'replaced', provenByPod: false };
  }
  if (!status?.containerID || (status.containerID === old.id && !neverStopped)) {
    return { kind: 'pending', observed: reports || !status?.state?.running };
  }
  if (!neverStopped && digestProves(old, status, revertsTo !== undefined)) {
    return { kind: 'replaced', provenByPod: !old.unsure };
  }
  if (acknowledged && acknowledged.id !== status.containerID) {
    return { kind: 'replaced', provenByPod: false };
  }
  if (!status.state?.running) return { kind: 'pending', observed: true };

  const stopping = gracePeriodMs(pod) * Object.keys(replacements).length;
  const until =
    (acknowledged?.since ?? old.at) + stopping + Math.min(timing.timeout / 2, MAX_PULL_MS);
  return timing.now >= until
    ? { kind: 'replaced', provenByPod: false }
    : { kind: 'unconfirmed', until };
}

function digestProves(old: Replacement, status: ContainerStatus, isRevert: boolean): boolean {
  if (old.unscheduled) return true;
  const digest = digestOf(status.imageID);
  if (!digest) return false;
  if (!old.unsure) return old.digest !== undefined && digest !== old.digest;
  // Say that a patch is rolled back while its tag is being pulled, and both tags have one digest.
  // The first new container may then still be of the abandoned tag, and is restarted once more.
  const mayBeAbandoned = old.running && status.restartCount === (old.origin?.restarts ?? 0) + 1;
  return isRevert && digest === old.origin?.digest && !mayBeAbandoned;
}

/** What a patch records about a container that it is about to replace. */
export function replacementOf(
  pod: Pod,
  name: string,
  observation: PodObservation,
  timing: Timing,
): Replacement {
  const status = statusOf(pod, name);
  const replacement: Replacement = {
    id: status?.containerID,
    digest: digestOf(status?.imageID),
    image: containerNamed(pod.spec, name)?.image ?? '',
    restarts: status?.restartCount ?? 0,
    at: timing.now,
    generation: (pod.metadata.generation ?? 0) + 1,
  };
  if (!pod.spec.nodeName) return { ...replacement, unscheduled: true };
  const earlier = recordOf(pod)?.containers?.[name];
  if (!earlier || checkRestart(pod, name, observation, timing).kind === 'replaced') {
    return replacement;
  }
  const { id, digest, image, restarts } = earlier;
  const origin = earlier.unsure ? earlier.origin : { id, digest, image, restarts };
  return { ...replacement, unsure: true, origin, running: Boolean(status?.state?.running) };
}

/** No further try can pull these. */
const UNPULLABLE = ['InvalidImageName', 'ErrImageNeverPull'];
export const PULL_FAILURES = ['ErrImagePull', 'ImagePullBackOff'];

/** The kubelet can back off after a single exit or failed pull, and the next try often works. */
const TRIES = 3;
/** In this time the kubelet has made `TRIES` pulls, even if its statuses did not show each. */
const PULL_TRIES_MS = 60_000;

/**
 * A failure that is certain before any deadline. `isNew`: the container was made from the present
 * spec. `retried`: when the user last asked to try again, and when the pod's update started.
 */
export function containerFailureOf(
  pod: Pod,
  status: ContainerStatus,
  isNew: boolean,
  retried: { at: number; since: number },
  observed: Pick<PodObservation, 'tries'> & { now: number },
): PodFailure | undefined {
  const reason = status.state?.waiting?.reason ?? '';
  const image = containerNamed(pod.spec, status.name)?.image;
  const tries = observed.tries[status.name];
  const givenUp = PULL_FAILURES.includes(reason) && hasPulledEnough(tries, observed.now);
  const unpullable = givenUp || (UNPULLABLE.includes(reason) && namesImage(pod, status));
  // After the user has asked to try again, the same back-off is ignored until the deadline.
  if (unpullable && retried.at < retried.since) {
    return { kind: 'cannotPull', container: status.name, image, reason };
  }
  const exit = status.lastState?.terminated;
  const crashedAt = Date.parse(exit?.finishedAt ?? '') || 0;
  const looping = reason === 'CrashLoopBackOff' && exitsOf(pod, status, tries) >= TRIES;
  if (looping && isNew && crashedAt >= retried.at) {
    return { kind: 'crashing', container: status.name, image, exitCode: exit?.exitCode };
  }
  return undefined;
}

function hasPulledEnough(tries: Tries | undefined, now: number): boolean {
  if (tries?.firstFailedPullAt === undefined) return false;
  return tries.failedPulls >= TRIES || now - tries.firstFailedPullAt >= PULL_TRIES_MS;
}

/** How often a waiting container has exited since the pod was created or last updated. */
function exitsOf(pod: Pod, { name, restartCount }: ContainerStatus, tries?: Tries): number {
  const record = recordOf(pod);
  const replaced = record?.containers?.[name];
  // The stop that the patch caused is no exit of the new container.
  if (replaced?.id) return restartCount - replaced.restarts;
  return restartCount + 1 - (record?.by ? (tries?.restarts ?? 0) : 0);
}
