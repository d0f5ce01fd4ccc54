import type { Pins } from '../core/api/contract.js';
import type { PinInput, UnpinInput } from '../core/api/requests.js';
import { BRIEFLY, activity } from './activities.js';
import { singleActivity } from './entry.js';

/** Pins a StatefulSet's pods to their nodes until they are unpinned. */
export function pin(request: PinInput): Promise<Pins> {
  return singleActivity(request, () =>
    activity("Record each pod's node, to pin it", BRIEFLY).pinPods(request),
  );
}

export function unpin(request: UnpinInput): Promise<Pins> {
  return singleActivity(request, () =>
    activity('Forget nodes, and free pods that wait for theirs', BRIEFLY).unpinPods(request),
  );
}
