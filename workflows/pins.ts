import type { Pins } from '../core/api/contract.js';
import type { PinInput, UnpinInput } from '../core/api/requests.js';
import { escapeMarkdown } from '../core/api/text.js';
import { BRIEFLY, activity } from './activities.js';
import { listedActivity } from './entry.js';

/** Pins a StatefulSet's pods to their nodes until they are unpinned. */
export function pin(request: PinInput): Promise<Pins> {
  return listedActivity(
    request,
    () => activity("Record each pod's node, to pin it", BRIEFLY).pinPods(request),
    detailsOf,
  );
}

export function unpin(request: UnpinInput): Promise<Pins> {
  return listedActivity(
    request,
    () => activity('Forget nodes, and free pods that wait for theirs', BRIEFLY).unpinPods(request),
    detailsOf,
  );
}

function detailsOf({ message }: Pins): string {
  return escapeMarkdown(message);
}
