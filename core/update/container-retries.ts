import { KEYS } from '../api/keys.js';
import type { ContainerStatus, Pod } from '../objects/objects.js';
import { statusesOf } from '../objects/pod.js';
import { containerNamed } from '../objects/template.js';

/** What watching one container has shown of the kubelet's attempts to start it. */
export interface Tries {
  /** The image and the pod's record. Counting starts again when either changes. */
  key: string;
  /** Its restart count when counting began. */
  restarts: number;
  reason?: string;
  failedPulls: number;
  firstFailedPullAt?: number;
}

export function triesOf(
  before: Record<string, Tries> | undefined,
  pod: Pod,
  now: number,
): Record<string, Tries> {
  return Object.fromEntries(
    statusesOf(pod).map((status) => [
      status.name,
      updateTries(before?.[status.name], pod, status, now),
    ]),
  );
}

/**
 * Whether a waiting container's message is about the image in the pod's spec. Just after a patch,
 * the status still shows the failure of the previous image.
 */
export function namesImage(pod: Pod, { name, state }: ContainerStatus): boolean {
  const image = containerNamed(pod.spec, name)?.image;
  return state?.waiting?.message?.includes(`"${image}"`) ?? false;
}

function updateTries(
  before: Tries | undefined,
  pod: Pod,
  status: ContainerStatus,
  now: number,
): Tries {
  const image = containerNamed(pod.spec, status.name)?.image;
  const key = `${image} ${pod.metadata.annotations?.[KEYS.record]}`;
  const known =
    before?.key === key ? before : { key, restarts: status.restartCount, failedPulls: 0 };
  if (status.state?.running) return { key, restarts: known.restarts, failedPulls: 0 };
  const reason = status.state?.waiting?.reason;
  // Only the message of ImagePullBackOff spells the image as the pod does, so counting starts
  // there. Each ErrImagePull after it is one more failed pull.
  if (known.failedPulls === 0 && reason === 'ImagePullBackOff' && namesImage(pod, status)) {
    return { ...known, reason, failedPulls: 1, firstFailedPullAt: now };
  }
  const again = known.failedPulls > 0 && reason === 'ErrImagePull' && before?.reason !== reason;
  return { ...known, reason, failedPulls: known.failedPulls + (again ? 1 : 0) };
}
