import type { Slot } from '../kinds/layout.js';
import type { Pod } from '../objects/objects.js';
import { statusOf } from '../objects/pod.js';
import { longRunningContainers } from '../objects/template.js';
import { isLastingGuard } from '../stored/hold.js';
import { withAdmitted, withOverrides } from '../update/admitted-changes.js';
import { type Method, chooseMethod, disrupts, recreate, resizes } from '../update/method.js';
import type { TemplateChanges } from '../update/template-changes.js';
import { trafficRiskOf } from './drain.js';
import type { PlannerInput } from './planner-input.js';
import { wasUpdatedByRollout } from './update-progress.js';

// Every pod's method is asked for at every watch event, and a pod object never changes.
const cache = new WeakMap<Pod, { key: string; method: Method }>();

/** The least disruptive method that the pod allows, unless the run or the workload rules it out. */
export function methodFor(input: PlannerInput, slot: Slot, pod: Pod): Method {
  const { options, unresponsiveNodes } = input.desired;
  if (input.policy.podsToReplace) return recreate({ kind: 'requested' });
  const method = leastDisruptiveMethod(input, slot, pod);
  if (method.kind === 'Recreate') return method;
  const inPlace = method.reason;
  if (slot.surgeReason) return recreate({ kind: 'surge', inPlace, surge: slot.surgeReason });
  if (slot.successor) {
    return recreate({ kind: 'surge', inPlace, surge: { kind: 'daemonSetSurges' } });
  }
  const container = containerLeftUnready(input, slot, pod, method);
  if (container) return recreate({ kind: 'staysUnready', inPlace, container });
  if (method.kind === 'None') return method;
  if (options.strategy === 'Recreate') {
    return input.recreationBan ? method : recreate({ kind: 'recreateStrategy', inPlace });
  }
  const { node = '' } = slot;
  const needsNode = disrupts(method) || resizes(method);
  if (needsNode && input.givesUpDeadNodes && input.cluster.nodes.get(node)?.ready === false) {
    return recreate({ kind: 'nodeNotReady', inPlace, node });
  }
  const mayChoose = disrupts(method) && !input.recreationBan && options.strategy !== 'InPlaceOnly';
  const risk = mayChoose && trafficRiskOf(input, pod);
  if (risk) return recreate({ kind: 'losesRequests', inPlace, risk });
  if (method.restarts.length > 0 && unresponsiveNodes.includes(node)) {
    return recreate({ kind: 'nodeIgnoresPatches', inPlace, node });
  }
  return method;
}

/**
 * A rolling update cures a stuck process along the way. A patch does not, if it restarts none of the
 * containers that are not ready.
 */
function containerLeftUnready(
  input: PlannerInput,
  { runs }: Slot,
  pod: Pod,
  method: Method,
): string | undefined {
  const { hold, target, desired, recreationBan } = input;
  const mayRecreate =
    isLastingGuard(hold?.holder) && !recreationBan && desired.options.strategy !== 'InPlaceOnly';
  if (!mayRecreate || runs === target.key || wasUpdatedByRollout(input, pod)) return undefined;
  const unready = longRunningContainers(pod.spec)
    .map(({ name }) => name)
    .filter((name) => statusOf(pod, name)?.containerID && !statusOf(pod, name)?.ready);
  const restarts = method.kind === 'InPlace' ? [...method.restarts, ...method.resizeRestarts] : [];
  return unready.some((name) => restarts.includes(name)) ? undefined : unready[0];
}

/** Wherever Kubernetes would make a new pod, what admission gives that pod is part of the change. */
export function withAdmission(
  { target, desired, mustStay }: PlannerInput,
  { runs }: Slot,
  pod: Pod,
  ofTemplate: TemplateChanges | undefined,
): TemplateChanges | undefined {
  if (!ofTemplate || runs === target.key) return ofTemplate;
  const changes = withOverrides(ofTemplate, target.drift);
  return mustStay ? changes : withAdmitted(changes, pod, target, desired.options.skipInit);
}

function leastDisruptiveMethod(input: PlannerInput, slot: Slot, pod: Pod): Method {
  const { cluster, target, desired } = input;
  const { labels, kubelet } = cluster.nodes.get(slot.node ?? '') ?? {};
  const virtualNode = labels?.type === 'virtual-kubelet';
  const key = `${input.methodCacheKey}${slot.runs}${virtualNode}${kubelet}`;
  const cached = cache.get(pod);
  if (cached?.key === key) return cached.method;
  const changes = withAdmission(input, slot, pod, input.changesFrom(slot.runs));
  if (!changes) return recreate({ kind: 'revisionGone' });
  const method = chooseMethod({
    pod,
    changes,
    to: target.template,
    admitted: target.admitted,
    dryRun: target.drift !== undefined,
    mustStay: input.mustStay,
    restartInPlace: desired.options.restartInPlace,
    virtualNode,
    kubelet,
    server: cluster.server,
  });
  cache.set(pod, { key, method });
  return method;
}
