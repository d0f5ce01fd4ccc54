import { fingerprint } from '../api/fingerprint.js';
import { KEYS } from '../api/keys.js';
import type { Target } from '../api/target.js';
import { shorten } from '../api/text.js';
import type { NodeInfo } from '../kinds/cluster-state.js';
import { adapterFor } from '../kinds/index.js';
import type {
  Container,
  LabelSelector,
  Pod,
  PodSpec,
  Resources,
  Template,
  Workload,
} from '../objects/objects.js';
import { isLeaving, statusOf } from '../objects/pod.js';
import { selects } from '../objects/selector.js';
import { allContainers } from '../objects/template.js';

export interface PullOrder {
  target: Target;
  template: Template;
  images: string[];
  skip: string[];
  /** How long the pull may take on one node. */
  timeoutMs: number;
}

export interface PullPod {
  metadata: { name: string; labels: Record<string, string>; [field: string]: unknown };
  spec: PodSpec;
}

export type PullState = 'pulling' | 'pulled' | { failed: string };

/** No image has this file, so the node pulls the image and then has nothing to start. */
const NO_PROGRAM = '/stayput-pre-pull-runs-nothing';
const NAME_PREFIX = 'stayput-pre-pull-';
/** The pod's deadline comes after the timeout, so that its status still shows why it timed out. */
const EXTRA_DEADLINE_S = 30;
const MINIMAL_RESOURCES: Resources = {
  requests: { cpu: '0', memory: '0' },
  limits: { cpu: '100m', memory: '64Mi' },
};

const PULL_FAILURES = ['ErrImagePull', 'ImagePullBackOff', 'InvalidImageName', 'ErrImageNeverPull'];
/** The kubelet reports these only after the image has been pulled. */
const AFTER_PULL = ['CreateContainerConfigError', 'CreateContainerError', 'RunContainerError'];

/** The value of the label that marks a workload's pre-pull pods. */
export function pullLabelOf({ kind, name }: Target): string {
  return fingerprint([kind, name]);
}

export function nodesToPullOn(pods: Pod[], nodes: Map<string, NodeInfo>, skip: string[]): string[] {
  const skipped = new Set(skip);
  const names = pods
    .filter((pod) => !isLeaving(pod) && !skipped.has(pod.metadata.name))
    .map(({ spec }) => spec.nodeName ?? '');
  return [...new Set(names)].filter((node) => !skipped.has(node) && nodes.get(node)?.ready).sort();
}

/**
 * `withAppResources` is for a namespace that rejects pods with less CPU and memory than the
 * application's.
 */
export function pullPod(
  order: PullOrder,
  owner: Workload,
  node: string,
  withAppResources = false,
): PullPod {
  const { target, template, images, timeoutMs } = order;
  const { imagePullSecrets, serviceAccountName, tolerations, runtimeClassName } =
    template.spec ?? {};
  const containers = images.map((image, index): Container => {
    const original = allContainers(template.spec).find((each) => each.image === image);
    return {
      name: `image-${index}`,
      image,
      imagePullPolicy: original?.imagePullPolicy,
      command: [NO_PROGRAM],
      // Common admission policies ask for a probe, for NET_RAW by name, and for the name label below.
      readinessProbe: { exec: { command: [NO_PROGRAM] } },
      resources: withAppResources ? cpuAndMemoryOf(original?.resources) : MINIMAL_RESOURCES,
      securityContext: {
        allowPrivilegeEscalation: false,
        readOnlyRootFilesystem: true,
        capabilities: { drop: ['ALL', 'NET_RAW'] },
      },
    };
  });
  const labels = {
    [KEYS.prePull]: pullLabelOf(target),
    'app.kubernetes.io/name': 'stayput-pre-pull',
    'sidecar.istio.io/inject': 'false',
  };
  const { uid } = owner.metadata;
  const { apiVersion } = adapterFor(target.kind);
  return {
    metadata: {
      name: `${NAME_PREFIX}${fingerprint([uid, node, images, imagePullSecrets])}`,
      labels: notSelectedBy(owner.spec.selector, labels),
      annotations: { 'linkerd.io/inject': 'disabled' },
      ownerReferences: [{ apiVersion, kind: target.kind, name: target.name, uid }],
    },
    spec: {
      imagePullSecrets,
      serviceAccountName,
      tolerations,
      runtimeClassName,
      containers,
      nodeName: node,
      restartPolicy: 'Never',
      activeDeadlineSeconds: Math.ceil(timeoutMs / 1000) + EXTRA_DEADLINE_S,
      terminationGracePeriodSeconds: 0,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      // No user is named, since some clusters allow only their own range of IDs.
      securityContext: { runAsNonRoot: true, seccompProfile: { type: 'RuntimeDefault' } },
    },
  };
}

export function pullStateOf(pod: Pod): PullState {
  let waiting = false;
  for (const { name, image } of pod.spec.containers) {
    if (!name.startsWith('image-')) continue;
    const status = statusOf(pod, name);
    const { reason = '', message = reason } = status?.state?.waiting ?? {};
    if (PULL_FAILURES.includes(reason) && !saysPullIsRateLimited(message)) {
      return { failed: `cannot pull ${image}: ${shorten(message, 300)}` };
    }
    waiting ||= !status?.imageID && !AFTER_PULL.includes(reason);
  }
  if (!waiting) return 'pulled';
  if (pod.status?.phase !== 'Failed') return 'pulling';
  const { reason = 'it failed', message = reason } = pod.status;
  return { failed: `did not run the pod that pulls: ${shorten(message, 300)}` };
}

/**
 * A pull that the kubelet's own rate limit has put off is no fault of the image. Only the message
 * tells it from a real failure.
 */
function saysPullIsRateLimited(message: string): boolean {
  return message.includes('QPS exceeded');
}

/**
 * Whether the pod was created as a pre-pull pod. Anyone who may patch a pod can give it the label,
 * so this goes by fields that cannot be changed. A webhook may have added containers.
 */
export function isPullPod({ metadata, spec }: Pod): boolean {
  return (
    metadata.name.startsWith(NAME_PREFIX) &&
    spec.restartPolicy === 'Never' &&
    spec.containers.some(({ command }) => command?.[0] === NO_PROGRAM)
  );
}

/** Whether no rollout can still be waiting for this pre-pull pod. */
export function isLeftOver({ metadata, spec }: Pod, now: number): boolean {
  return now > Date.parse(metadata.creationTimestamp) + (spec.activeDeadlineSeconds ?? 0) * 1000;
}

/**
 * Labels that keep the workload's selector from matching a pre-pull pod. A selector made only of
 * NotIn and DoesNotExist matches every pod that has no label to contradict it.
 */
function notSelectedBy(
  selector: LabelSelector,
  labels: Record<string, string>,
): Record<string, string> {
  const [term] = selector.matchExpressions ?? [];
  if (!term || !selects(selector, labels)) return labels;
  return { ...labels, [term.key]: term.values?.[0] ?? 'pre-pull' };
}

function cpuAndMemoryOf({ requests, limits }: Resources = {}): Resources {
  const pick = (amounts: Record<string, string> = {}): Record<string, string> =>
    Object.fromEntries(Object.entries(amounts).filter(([key]) => ['cpu', 'memory'].includes(key)));
  return { requests: pick(requests), limits: pick(limits) };
}
