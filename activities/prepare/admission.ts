import { Refusal } from '../../core/api/refusal.js';
import type { Target } from '../../core/api/target.js';
import { adapterFor } from '../../core/kinds/index.js';
import type { LabelSelector, Pod, Template } from '../../core/kube/objects.js';
import { path } from '../../core/kube/paths.js';
import { selects } from '../../core/kube/selector.js';
import { allContainers, containerNamed, templateKey } from '../../core/kube/template.js';
import type { ClusterState } from '../../core/planner/cluster-state.js';
import type { Admitted } from '../../core/update/method.js';
import type { Kube } from '../../kube/client.js';
import { KubeError, isRejection, unless } from '../../kube/errors.js';

export interface Admission {
  admitted: Admitted;
  /** Why the template's own images had to be taken as they are. */
  warning?: string;
  /** Why no pod may be recreated, although the change is not the cause. */
  newPodRejection?: string;
}

const UNASKABLE = /exceeded quota|dry.?run|cannot create resource "pods"/i;

/** Submits, as a dry run, the pod that the controller would make. A rejection is returned. */
async function trialPod(
  kube: Kube,
  target: Target,
  cluster: ClusterState,
  template: Template,
): Promise<Pod | KubeError> {
  const adapter = adapterFor(target.kind);
  const { labels, ownerReferences } = adapter.podMetadata(cluster);
  const metadata = {
    generateName: `${target.name}-`,
    labels: { ...template.metadata?.labels, ...labels },
    annotations: template.metadata?.annotations,
    ownerReferences,
  };
  const pod = { metadata, spec: adapter.podSpec(cluster.workload, template) };
  try {
    const dryRun = { query: { dryRun: 'All' } };
    return await kube.create<Pod>(path('pods', target.namespace), pod, dryRun);
  } catch (error) {
    if (isRejection(error)) return error;
    throw error;
  }
}

/**
 * What admission gives a new pod of this template: a mirror's image, default resources. It refuses
 * a template that admission rejects while it accepts `good`, the last good one.
 */
export async function admissionOf(
  kube: Kube,
  target: Target,
  cluster: ClusterState,
  template: Template,
  good: Template,
): Promise<Admission> {
  const trial = await trialPod(kube, target, cluster, template);
  if (!(trial instanceof KubeError)) return { admitted: admittedIn(trial, template) };
  const admitted = admittedIn(undefined, template);
  const warning = `Images are patched as written, since admission could not be asked what a new pod would get: ${trial.message}`;
  if (UNASKABLE.test(trial.message)) return { admitted, warning };
  const newPodRejection = `The API server would reject a pod of this template: ${trial.message}`;
  // A policy that rejects the running template too may be about who asks, not about the change.
  const before =
    templateKey(good) === templateKey(template)
      ? trial
      : await trialPod(kube, target, cluster, good);
  if (before instanceof KubeError && !UNASKABLE.test(before.message)) {
    return { admitted, warning, newPodRejection };
  }
  throw new Refusal(newPodRejection);
}

function admittedIn(pod: Pod | undefined, template: Template): Admitted {
  const entries = allContainers(template.spec).map((written) => {
    const { image = '', resources = {} } = containerNamed(pod?.spec, written.name) ?? written;
    // A pod, unlike a template, takes a request that is left out from the limit.
    return [
      written.name,
      {
        image,
        resources: { ...resources, requests: { ...resources.limits, ...resources.requests } },
      },
    ] as const;
  });
  return Object.fromEntries(entries);
}

interface Webhook {
  name: string;
  objectSelector?: LabelSelector;
  rules?: { operations?: string[]; resources?: string[] }[];
}

export interface Webhooks {
  /** Labels whose change would change which mutating webhooks see a new pod. */
  injectorLabels: string[];
  /** Webhooks that watch these pods' deletions or evictions. */
  deletionWatchers: string[];
}

/** A worker that may not list webhooks falls back on the injectors that are known by name. */
export async function webhooksOver(kube: Kube, from: Template, to: Template): Promise<Webhooks> {
  const lists = (['mutatingwebhookconfigurations', 'validatingwebhookconfigurations'] as const).map(
    async (resource) => {
      const configurations = await unless(
        [403],
        kube.list<{ webhooks?: Webhook[] }>(path(resource)),
      );
      return (configurations ?? []).flatMap(({ webhooks = [] }) => webhooks);
    },
  );
  const [mutating = [], validating = []] = await Promise.all(lists);
  const on = ({ rules = [] }: Webhook, operation: string, resource: string): boolean =>
    rules.some(
      ({ operations, resources }) =>
        resources?.includes(resource) &&
        operations?.some((each) => each === operation || each === '*'),
    );
  const sees = ({ objectSelector = {} }: Webhook, { metadata }: Template): boolean =>
    selects(objectSelector, metadata?.labels);
  const injectorLabels = mutating
    .filter((hook) => on(hook, 'CREATE', 'pods') && sees(hook, from) !== sees(hook, to))
    .flatMap(({ objectSelector: { matchLabels = {}, matchExpressions = [] } = {} }) => [
      ...Object.keys(matchLabels),
      ...matchExpressions.map(({ key }) => key),
    ]);
  const deletionWatchers = [...mutating, ...validating]
    .filter(
      (hook) =>
        (on(hook, 'DELETE', 'pods') || on(hook, 'CREATE', 'pods/eviction')) && sees(hook, from),
    )
    .map(({ name }) => name);
  return { injectorLabels, deletionWatchers };
}
