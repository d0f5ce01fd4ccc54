import { tolerates } from './node-fit.js';
import type { Node, PodSpec, Toleration } from './objects.js';
import { selects } from './selector.js';

type NodeAffinity = NonNullable<NonNullable<PodSpec['affinity']>['nodeAffinity']>;
type Required = NonNullable<NodeAffinity['requiredDuringSchedulingIgnoredDuringExecution']>;
type Requirement = NonNullable<Required['nodeSelectorTerms'][number]['matchExpressions']>[number];

/** The DaemonSet controller gives these to every pod. */
const BUILT_IN: Toleration[] = ['not-ready', 'unreachable'].map((condition) => ({
  key: `node.kubernetes.io/${condition}`,
  operator: 'Exists',
}));

/** A node with only these taints gets a pod: at once, or as soon as it is ready again. */
const PASSABLE = [
  'disk-pressure',
  'memory-pressure',
  'pid-pressure',
  'unschedulable',
  'not-ready',
  'unreachable',
].map((condition) => `node.kubernetes.io/${condition}`);
const NO_NETWORK = 'node.kubernetes.io/network-unavailable';

/** The fields of a pod spec by which a DaemonSet picks its nodes. */
export function nodeSelectionOf(spec: PodSpec | undefined): object {
  const { nodeName, nodeSelector, affinity, tolerations } = spec ?? {};
  return { nodeName, nodeSelector, nodeAffinity: affinity?.nodeAffinity, tolerations };
}

/** The field for which a DaemonSet with this pod spec would remove its pod from the node. */
export function fieldThatExcludes(node: Node, spec: PodSpec): string | undefined {
  const { name, labels } = node.metadata;
  if (spec.nodeName && spec.nodeName !== name) return 'nodeName';
  if (!selects({ matchLabels: spec.nodeSelector }, labels)) return 'nodeSelector';
  const terms =
    spec.affinity?.nodeAffinity?.requiredDuringSchedulingIgnoredDuringExecution?.nodeSelectorTerms;
  const fits = terms?.some(
    ({ matchExpressions = [], matchFields = [] }) =>
      matchExpressions.length + matchFields.length > 0 &&
      matchExpressions.every((requirement) => meets(requirement, labels)) &&
      matchFields.every((requirement) => meets(requirement, { 'metadata.name': name })),
  );
  if (fits === false) return 'node affinity';
  const tolerations = [...BUILT_IN, ...(spec.tolerations ?? [])];
  const evicting = node.spec?.taints?.some(
    (taint) => taint.effect === 'NoExecute' && !tolerations.some((each) => tolerates(each, taint)),
  );
  return evicting ? 'tolerations' : undefined;
}

/** Whether a DaemonSet with this pod spec would start a pod on the node. */
export function getsNewPod(node: Node, spec: PodSpec): boolean {
  const passable = spec.hostNetwork ? [...PASSABLE, NO_NETWORK] : PASSABLE;
  const isRepelled = node.spec?.taints?.some(
    (taint) =>
      taint.effect === 'NoSchedule' &&
      !passable.includes(taint.key) &&
      !spec.tolerations?.some((each) => tolerates(each, taint)),
  );
  return !isRepelled && fieldThatExcludes(node, spec) === undefined;
}

function meets(requirement: Requirement, labels: Record<string, string> = {}): boolean {
  const { key, operator, values = [] } = requirement;
  if (operator !== 'Gt' && operator !== 'Lt') {
    return selects({ matchExpressions: [requirement] }, labels);
  }
  const difference = Number(labels[key] || NaN) - Number(values[0]);
  return operator === 'Gt' ? difference > 0 : difference < 0;
}
