import { setTimeout as sleep } from 'node:timers/promises';
import { type Target, nameOf } from '../../core/api/target.js';
import { pathOf } from '../../core/kinds/index.js';
import type { StatefulSet } from '../../core/objects/objects.js';
import type { Kube } from '../../kube/client.js';
import { Unreachable } from '../../kube/errors.js';

const POLL_MS = 100;
/** How long one wait for a controller may take. Temporal then retries the activity. */
const CONTROLLER_TIMEOUT_MS = 30_000;

export async function waitUntil(
  kube: Kube,
  target: Target,
  what: string,
  condition: (workload: StatefulSet | undefined) => boolean | Promise<boolean>,
): Promise<StatefulSet | undefined> {
  for (const end = Date.now() + CONTROLLER_TIMEOUT_MS; Date.now() < end; await sleep(POLL_MS)) {
    const workload = await kube.find<StatefulSet>(pathOf(target));
    if (await condition(workload)) return workload;
  }
  throw new Unreachable(`${nameOf(target)} has not been ${what} by Kubernetes' controllers yet.`);
}
