import { KEYS } from '../core/api/keys.js';
import type { Pod } from '../core/objects/objects.js';
import { Kube } from '../kube/client.js';
import { unless } from '../kube/errors.js';
import { withPin } from './pin-review.js';
import type { AdmissionRequest, Read } from './review.js';
import { withRightTemplate } from './template-review.js';

/** Below the webhook's timeout, so that after a slow read the pod is admitted as it is. */
const READ_TIMEOUT_MS = 4000;

/** The JSON patch that gives a new pod its template and its pin, if it needs one. */
export async function podPatch(
  kube: Kube,
  request: AdmissionRequest,
): Promise<object[] | undefined> {
  const { namespace, dryRun, object } = request;
  if (!namespace || !object?.metadata || !object.spec) return undefined;
  const signal = AbortSignal.timeout(READ_TIMEOUT_MS);
  // A worker without the rights for pins still chooses templates.
  const read: Read = (at) => unless([403, 404], kube.get(at, { signal, urgent: true }));

  const templated = (await withRightTemplate(read, request, object as Pod)) ?? (object as Pod);
  const isProbe = dryRun && templated.metadata.annotations?.[KEYS.probeFor] !== undefined;
  const pinned = await withPin(read, request, templated).catch((error: unknown) => {
    // A pin that cannot be read must not cost the pod its template, or a probe its answer.
    if (templated === object && !isProbe) throw error;
  });
  const pod = pinned ?? templated;
  const { labels = {}, annotations = {} } = pod.metadata;
  if (pod === object && !isProbe) return undefined;
  const answer = isProbe && { [KEYS.answered]: 'true' };
  return [
    { op: 'add', path: '/metadata/labels', value: labels },
    { op: 'add', path: '/metadata/annotations', value: { ...annotations, ...answer } },
    { op: 'add', path: '/spec', value: pod.spec },
  ];
}
