import { fingerprint, same } from '../core/api/fingerprint.js';
import { KINDS } from '../core/api/target.js';
import { adapterFor } from '../core/kinds/index.js';
import type { KubeObject, PolicyStatus, RolloutPolicy, Workload } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { policyStatusesOf } from '../core/options/policy-status.js';
import { unless } from '../kube/errors.js';
import type { ClusterContext } from './context.js';
import { WorkQueue } from './work-queue.js';
import { ADMISSION, type GuardCaches } from './workload/guard-caches.js';

/** Helm writes a release's objects one by one. */
const GATHER_CHANGES_MS = 200;

/** Keeps the status of each RolloutPolicy, a namespace at a time. */
export class PolicyStatusWriter {
  private readonly queue: WorkQueue<string>;
  private readonly subscriptions: (() => void)[];
  /**
   * By policy UID: what this worker last wrote. It never writes that twice in a row, since two
   * installations with different flags would overwrite each other for ever.
   */
  private readonly written = new Map<string, string>();

  constructor(
    private readonly context: ClusterContext,
    private readonly guards: GuardCaches,
  ) {
    const { informers } = context.runtime;
    this.queue = new WorkQueue({
      keyOf: (namespace) => namespace,
      reconcile: (namespace) => this.reconcile(namespace),
      concurrency: 4,
      log: context.log,
    });
    const changed = (object?: KubeObject): void =>
      this.queue.add(object?.metadata.namespace ?? '', GATHER_CHANGES_MS);
    const changedAll = (): void => {
      for (const namespace of context.runtime.policy.namespaces ?? [undefined]) {
        informers.served('rolloutpolicies', namespace).list().forEach(changed);
      }
    };
    const settings = ({ metadata }: KubeObject): unknown => [metadata.labels, metadata.annotations];
    this.subscriptions = [
      informers.subscribe('rolloutpolicies', {
        onChange: (policy, before) => {
          if (!policy && before) this.written.delete(before.metadata.uid);
          changed(policy ?? before);
        },
      }),
      ...KINDS.map((kind) =>
        informers.subscribe(adapterFor(kind).resource, {
          onChange(workload, before) {
            if (workload && before && same(settings(workload), settings(before))) return;
            changed(workload ?? before);
          },
        }),
      ),
      ...ADMISSION.map((resource) => informers.subscribe(resource, { onChange: changedAll })),
    ];
  }

  stop(): void {
    for (const unsubscribe of this.subscriptions) unsubscribe();
    this.queue.stop();
  }

  private async reconcile(namespace: string): Promise<number | undefined> {
    const { informers, policy: settings } = this.context.runtime;
    const { all: policies = [], count } = this.guards.policiesIn(namespace);
    if (policies.length === 0) return undefined;
    const served = KINDS.map((kind) => ({
      kind,
      informer: informers.served<Workload>(adapterFor(kind).resource, namespace),
    }));
    const isListed = served.every(({ informer }) => informer.listed);
    if (!isListed || !this.guards.areListed(namespace)) return GATHER_CHANGES_MS;
    const workloads = served.flatMap(({ kind, informer }) =>
      informer.list(namespace).map((workload) => ({ kind, workload })),
    );
    const { policyQueues } = settings;
    const scope = { policies, workloads, policyQueues, count, now: Date.now() };
    for (const [policy, status] of policyStatusesOf(scope)) await this.write(policy, status);
    return undefined;
  }

  private async write(
    { metadata, status: stored }: RolloutPolicy,
    status: PolicyStatus,
  ): Promise<void> {
    const { namespace, name, uid, resourceVersion } = metadata;
    const conditions = status.conditions.map((each) => ({
      ...each,
      lastTransitionTime: undefined,
    }));
    const content = fingerprint({ ...status, conditions });
    if (same(stored, status)) return void this.written.set(uid, content);
    if (this.written.get(uid) === content) return;
    const at = path('rolloutpolicies', namespace, name, 'status');
    const patch = { metadata: { resourceVersion }, status };
    // A 403 or 404 comes from a chart or a CRD that is older than the worker.
    if (await unless([403, 404, 409], this.context.runtime.kube.patch(at, patch))) {
      this.written.set(uid, content);
    }
  }
}
