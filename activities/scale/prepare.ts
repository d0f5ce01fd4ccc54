import { milliseconds } from '../../core/api/duration.js';
import { Refusal } from '../../core/api/refusal.js';
import { scaleRequest } from '../../core/api/requests.js';
import { parse } from '../../core/api/schema.js';
import { nameOf } from '../../core/api/target.js';
import { listOf } from '../../core/api/text.js';
import { consentOf, consentTo, requireConfirmed } from '../../core/claims.js';
import { adapterFor, pathOf } from '../../core/kinds/index.js';
import type { Pod, StatefulSet } from '../../core/kube/objects.js';
import { path } from '../../core/kube/paths.js';
import { selectorQuery } from '../../core/kube/selector.js';
import { suspensionOf } from '../../core/retention.js';
import type { Scaling } from '../../core/scaling.js';
import { KEYS } from '../../core/stored/keys.js';
import { NoSuchWorkload } from '../../kube/informers/workload-informers.js';
import { requireRights } from '../../kube/rights.js';
import { type RequestOrigin, firstResult } from '../consent.js';
import type { Runtime } from '../runtime.js';
import { listClaims } from '../volumes/claims.js';
import { lossesAt } from './claim-losses.js';

/** Checks a request to scale. Writes nothing. */
export async function prepareScale(
  runtime: Runtime,
  input: unknown,
  asked?: RequestOrigin,
): Promise<Scaling> {
  const { kube } = runtime;
  const request = parse(scaleRequest, input, 'scale request');
  const { target, replicas: to } = request;
  const { namespace } = target;
  const { scales, resource } = adapterFor(target.kind);
  if (!scales) throw new Refusal(`${nameOf(target)} has no replicas: it runs a pod on each node.`);
  await requireRights(kube, [
    ...['get', 'watch', 'patch'].map((verb) => ({ verb, resource, namespace })),
    ...['list', 'watch'].map((verb) => ({ verb, resource: 'pods' as const, namespace })),
  ]);
  // A Deployment has every field that is read here, or none to lose.
  const workload = await kube.find<StatefulSet>(pathOf(target));
  if (!workload) throw new NoSuchWorkload(target);
  const owner = workload.metadata.ownerReferences?.find(({ controller }) => controller);
  if (owner && !request.allowOwned) {
    throw new Refusal(
      `${nameOf(target)} is controlled by ${owner.kind} ${owner.name}, which may set its replicas back. Scale that instead, or set allowOwned (--allow-owned).`,
    );
  }

  const { doomed, kept } = await lossesAt(kube, workload, to);
  if (Object.keys(doomed).length > 0 && (kept.length > 0 || suspensionOf(workload))) {
    await requireRights(kube, [{ verb: 'delete', resource: 'persistentvolumeclaims', namespace }]);
  }
  const from = workload.spec.replicas ?? 1;
  const first = to < from ? await firstResult<Scaling>(asked?.askedIn) : undefined;
  if (Object.keys(doomed).length > 0) {
    const consent = first
      ? consentTo(first.claims)
      : consentOf(request, await listClaims(kube, namespace), asked?.startedAt);
    requireConfirmed(doomed, consent);
  }

  const since = await kube.serverTime();
  const labelSelector = selectorQuery(workload.spec.selector);
  const elders = (await kube.list<Pod>(path('pods', namespace), { labelSelector }))
    .filter(({ metadata }) => Date.parse(metadata.creationTimestamp) >= since)
    .map(({ metadata }) => metadata.uid);
  return {
    target,
    from,
    to,
    timeoutMs: milliseconds(request.timeout),
    lineage: first?.lineage ?? { id: 'scale', since, elders },
    askedIn: asked?.askedIn,
    claims: doomed,
    notes: kept.length > 0 ? [`The claims of ${listOf(kept)} are kept (${KEYS.keepVolumes}).`] : [],
  };
}
