/* The RolloutPolicy, ready to apply, that gives a workload the options which keep its pods in place. */
import type { StayOptions, SuggestedPolicy, Suggestion } from '../api/contract.js';
import { canonical, fingerprint } from '../api/fingerprint.js';
import { KEYS } from '../api/keys.js';
import { SHORT_NAMES, type Target } from '../api/target.js';
import { GUARD_GROUP } from '../guard/role.js';
import type { ObservedWorkload, Workload } from '../objects/objects.js';
import { isOwnApplication, priorityOf, readManaged } from '../options/managed.js';
import { parseRolloutAnnotation } from '../options/rollout-annotation.js';
import { addedTo, unionOf } from './stay-options.js';

/** Labels that name a workload. Others, such as a chart's version, may differ in its next release. */
const NAMING_LABELS =
  /^(app\.kubernetes\.io\/(name|instance|component)|app|k8s-app|component|release)$/;
const LONGEST_NAME = 253;

/** `lacking` is what it needs beyond its own options. Undefined if that would change nothing. */
export function suggestionFor(
  target: Target,
  observed: ObservedWorkload,
  lacking: StayOptions,
): Suggestion | undefined {
  const { workload, policies = [] } = observed;
  const managed = readManaged(observed);
  const isNeeded = !managed || Object.keys(lacking).length > 0;
  if (!isNeeded || managed?.problem || isOwnApplication(workload.metadata.labels)) return undefined;
  const options = addedTo(managed?.options ?? {}, lacking);
  const text = workload.metadata.annotations?.[KEYS.rollout];
  const annotated = (text === undefined ? {} : parseRolloutAnnotation(text)) as object;
  const matchLabels = namingLabelsOf(workload);
  const isSelectable = Object.keys(matchLabels).length > 0 && target.namespace !== 'kube-system';
  if (!isSelectable || Object.keys(options).some((key) => key in annotated)) {
    return { target, options: lacking, annotation: JSON.stringify({ ...annotated, ...options }) };
  }
  const name = policyNameOf(target);
  const neighbours = policies.filter(({ metadata }) => metadata.namespace === target.namespace);
  const earlier = neighbours.find(({ metadata }) => metadata.name === name);
  const others = neighbours.filter((policy) => policy !== earlier);
  const policy: SuggestedPolicy = {
    apiVersion: `${GUARD_GROUP}/v1alpha1`,
    kind: 'RolloutPolicy',
    metadata: { name, namespace: target.namespace },
    spec: {
      selector: { matchLabels },
      priority: Math.max(0, ...others.map(priorityOf)) + 1,
      rollout: { ...earlier?.spec?.rollout, ...options },
    },
  };
  return { target, options: lacking, policy };
}

/** Those in its own selector can never change either. */
function namingLabelsOf({ metadata, spec }: Workload): Record<string, string> {
  const labels = Object.entries(metadata.labels ?? {}).filter(
    ([key, value]) => NAMING_LABELS.test(key) || spec.selector.matchLabels?.[key] === value,
  );
  return Object.fromEntries(labels);
}

function policyNameOf({ kind, name }: Target): string {
  const prefix = `in-place-${SHORT_NAMES[kind]}-`;
  return prefix + (prefix.length + name.length > LONGEST_NAME ? fingerprint(name) : name);
}

/**
 * Policies that can be applied together. Those with one selector become one, and each other gets a
 * priority of its own, the narrowest the highest.
 */
export function combinedPolicies(suggestions: Suggestion[]): SuggestedPolicy[] {
  const bySelector = new Map<string, SuggestedPolicy>();
  for (const policy of suggestions.flatMap((each) => each.policy ?? [])) {
    const key = canonical([policy.metadata.namespace, policy.spec.selector]);
    const first = bySelector.get(key) ?? policy;
    const rollout = {
      ...first.spec.rollout,
      ...unionOf([first.spec.rollout, policy.spec.rollout]),
    };
    bySelector.set(key, { ...first, spec: { ...first.spec, rollout } });
  }
  const width = ({ spec }: SuggestedPolicy): number =>
    Object.keys(spec.selector.matchLabels).length;
  const highest = new Map<string, number>();
  return [...bySelector.values()]
    .sort(
      (a, b) =>
        a.metadata.namespace.localeCompare(b.metadata.namespace, 'en') || width(a) - width(b),
    )
    .map((policy) => {
      const { namespace } = policy.metadata;
      const priority = Math.max(policy.spec.priority, (highest.get(namespace) ?? 0) + 1);
      highest.set(namespace, priority);
      return { ...policy, spec: { ...policy.spec, priority } };
    });
}
