import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import type { Pod } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import type { Kube, RequestOptions } from '../../kube/client.js';
import { KubeError, hasCode } from '../../kube/errors.js';

/** Sends the nodes' writes, and retries them through a restart of the API server. */
export class ApiWriter {
  private readonly limit = pLimit(16);

  constructor(
    readonly kube: Kube,
    private readonly events: boolean,
  ) {}

  async send(
    method: string,
    target: string,
    body: object,
    as?: RequestOptions['as'],
  ): Promise<void> {
    const query = method === 'DELETE' ? {} : { fieldManager: 'kubelet' };
    for (;;) {
      try {
        await this.limit(() =>
          this.kube.request(method, target, body, { as, query, retry: false }),
        );
        return;
      } catch (error) {
        if (isObsolete(error)) return;
        // A kubelet only logs a status that admission has denied.
        if (hasCode(error, 403) && target.endsWith('/status')) return;
        if (hasCode(error, 400, 422)) return console.error(method, target, error.message);
        await sleep(200);
      }
    }
  }

  /** Removes a pod at once, and never its successor of the same name. */
  remove({ metadata: { namespace, name, uid } }: Pod): Promise<void> {
    const options = { gracePeriodSeconds: 0, preconditions: { uid } };
    return this.send('DELETE', path('pods', namespace, name), options);
  }

  report(
    pod: Pod,
    fieldPath: string,
    reason: 'Killing' | 'Pulling' | 'BackOff',
    message: string,
  ): void {
    if (!this.events || pod.metadata.deletionTimestamp) return;
    const { namespace, name, uid } = pod.metadata;
    const now = new Date().toISOString();
    void this.send('POST', path('events', namespace), {
      metadata: { generateName: `${name}.event-` },
      involvedObject: { apiVersion: 'v1', kind: 'Pod', namespace, name, uid, fieldPath },
      type: reason === 'BackOff' ? 'Warning' : 'Normal',
      reason,
      message,
      source: { component: 'kubelet', host: pod.spec.nodeName },
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    });
  }
}

/** The object or its namespace is deleted or terminating, or the write was made already. */
function isObsolete(error: unknown): boolean {
  if (!(error instanceof KubeError)) return false;
  return [404, 409].includes(error.code) || /metadata\.uid|being terminated/.test(error.message);
}
