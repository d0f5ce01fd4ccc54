import { Refusal } from '../../core/api/refusal.js';
import type { Target } from '../../core/api/target.js';
import {
  type Admission,
  type Webhook,
  type Webhooks,
  admittedIn,
  newPodOf,
  siblingOf,
  webhooksAffecting,
} from '../../core/change/admission.js';
import { type Compared, comparerFor, driftOf } from '../../core/change/drift.js';
import type { ClusterState } from '../../core/kinds/cluster-state.js';
import { adapterFor } from '../../core/kinds/index.js';
import type { Pod, Template } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { selectorQuery } from '../../core/objects/selector.js';
import { templateKey } from '../../core/objects/template.js';
import type { Drift } from '../../core/stored/drift.js';
import type { Kube } from '../../kube/client.js';
import { dryRunPod } from '../../kube/dry-run-pod.js';
import { saysDryRunIsImpossible } from '../../kube/error-message.js';
import { KubeError, unless } from '../../kube/errors.js';

/** For a list, even with a selector, the API server goes through every pod of the namespace. */
const MOST_PODS_READ_BY_NAME = 50;

async function readDrift(
  kube: Kube,
  target: Target,
  cluster: ClusterState,
  { asked, pod, lastGood }: { asked: Template; pod: Pod; lastGood: Template },
): Promise<Drift> {
  const { spec } = cluster.workload;
  const revisions = adapterFor(target.kind).revisions(cluster);
  const templates = [asked, lastGood, spec.template, ...revisions.map(({ template }) => template)];
  const runs = { asked, pod, templates };
  const compare = comparerFor(runs);
  let compareWithSibling: typeof compare | undefined;
  const compared: Compared[] = [];
  for await (const pods of wholePodsOf(kube, cluster)) {
    // A second dry run can only explain differences away, so it is made only if there are some.
    if (!compareWithSibling && pods.some((each) => compare(each).differences.length > 0)) {
      const sibling = await dryRunSibling(kube, target, siblingOf(target, cluster, asked));
      compareWithSibling = comparerFor({ ...runs, sibling });
    }
    compared.push(...pods.map(compareWithSibling ?? compare));
  }
  return driftOf(runs, compared);
}

/** If this fails, more differences count, and at worst a pod is recreated. */
async function dryRunSibling(kube: Kube, target: Target, pod: Template): Promise<Pod | undefined> {
  const sibling = await unless([409, 500], dryRunPod(kube, target, pod));
  return sibling instanceof KubeError ? undefined : sibling;
}

/** The watched pods lack most of their fields, so they are read again, a page at a time. */
async function* wholePodsOf(kube: Kube, { workload, pods }: ClusterState): AsyncGenerator<Pod[]> {
  const { namespace } = workload.metadata;
  if (pods.length <= MOST_PODS_READ_BY_NAME) {
    const reads = pods.map(({ metadata }) =>
      kube.find<Pod>(path('pods', namespace, metadata.name)),
    );
    yield (await Promise.all(reads)).filter((pod) => pod !== undefined);
    return;
  }
  const query = { labelSelector: selectorQuery(workload.spec.selector) };
  for await (const { items } of kube.pages<Pod>(path('pods', namespace), query)) yield items;
}

/**
 * What admission gives a new pod of this template, such as a mirror's image or default resources.
 * Refuses a template that admission rejects while it accepts the last good one.
 */
export async function admissionOf(
  kube: Kube,
  target: Target,
  cluster: ClusterState,
  template: Template,
  lastGood: Template,
): Promise<Admission> {
  const asked = newPodOf(target, cluster, template);
  const result = await dryRunPod(kube, target, asked);
  if (!(result instanceof KubeError)) {
    const drift = await readDrift(kube, target, cluster, { asked, pod: result, lastGood });
    return { admitted: admittedIn(result), drift };
  }
  const admitted = admittedIn(template);
  const warning = `Images are patched as written, and a pod that differs from its template in what changes is recreated, since admission could not be asked what a new pod would get: ${result.message}`;
  if (saysDryRunIsImpossible(result.message)) return { admitted, warning };
  const newPodRejection = `The API server would reject a pod of this template: ${result.message}`;
  // A policy that rejects the running template too may object to the worker, not to the change.
  const before =
    templateKey(lastGood) === templateKey(template)
      ? result
      : await dryRunPod(kube, target, newPodOf(target, cluster, lastGood));
  if (before instanceof KubeError && !saysDryRunIsImpossible(before.message)) {
    return { admitted, warning, newPodRejection };
  }
  throw new Refusal(newPodRejection);
}

/** A worker that may not list webhooks falls back on the injectors that are known by name. */
export async function readWebhooks(kube: Kube, from: Template, to: Template): Promise<Webhooks> {
  const lists = (['mutatingwebhookconfigurations', 'validatingwebhookconfigurations'] as const).map(
    async (resource) => {
      const configurations = await unless(
        [403],
        kube.listShared<{ webhooks?: Webhook[] }>(path(resource)),
      );
      return (configurations ?? []).flatMap(({ webhooks = [] }) => webhooks);
    },
  );
  const [mutating = [], validating = []] = await Promise.all(lists);
  return webhooksAffecting(mutating, validating, from, to);
}
