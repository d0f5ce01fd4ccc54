import { isIPv6 } from 'node:net';
import { formatDuration, milliseconds } from '../../core/api/duration.js';
import {
  drainingCondition,
  readinessConditions,
  runningIdsOf,
} from '../../core/objects/drain-conditions.js';
import type { EndpointSlice, Pod, Service } from '../../core/objects/objects.js';
import { hasReadyCondition } from '../../core/objects/pod.js';
import { DEFAULT_DRAIN } from '../../core/planner/drain.js';
import { closeGate } from '../../kube/pod-writes.js';
import type { Check } from './check.js';
import { Unmet } from './errors.js';
import { APP, PORT, exec, patchImage, startPod, untilRestarted, writePod } from './pods.js';
import type { Scratch } from './scratch.js';

/** A kubelet compares each pod's status with its own every ten seconds. */
const UNDONE_WITHIN_MS = 11_000;
const DRAIN_LASTS_MS = 3_600_000;
const BETWEEN_REQUESTS_MS = 200;
/** Some proxies drop a request for a Service with no pod, where others refuse it. */
const TIMED_OUT = 'exit 143';

/** Drains a pod as a rollout would, while another pod sends requests to its Service. */
export const traffic: Check = {
  remedy: 'Set strategy: Recreate for the workloads that are behind a Service.',
  async run(scratch) {
    const name = scratch.nameOf('traffic');
    const spec = { selector: scratch.labelsOf(name), ports: [{ port: PORT }] };
    const service = await scratch.create<Service>('services', name, { spec });
    const [server, client] = await Promise.all([
      startPod(scratch, 'traffic'),
      startPod(scratch, 'client'),
    ]);
    const until = (isAnswered: boolean): Promise<number | undefined> =>
      requestUntil(scratch, client, service, isAnswered);
    if ((await until(true)) === undefined) throw new Error('no request reached a ready pod');

    await drain(scratch, server);
    const hasLeft = await scratch.holds('endpointslices', () => !isListed(scratch, server));
    if (!hasLeft) throw scratch.overdue('the EndpointSlices still had the pod as ready');
    const [lastAnswer, undone] = await Promise.all([
      until(false),
      scratch.find('pods', name, hasReadyCondition, UNDONE_WITHIN_MS),
    ]);
    if (undone) {
      throw new Unmet(
        'the kubelet made the drained pod ready again',
        'Apply the admission policy drain, by the chart or stayput install. Until then, pods behind a Service are recreated.',
      );
    }
    if (lastAnswer === undefined) throw scratch.overdue('the drained pod still got requests');
    if (lastAnswer > milliseconds(DEFAULT_DRAIN.otherwise)) {
      throw new Unmet(
        `the pod got requests for ${formatDuration(lastAnswer)} after it had left the EndpointSlices`,
        `Set drain: ${Math.ceil(lastAnswer / 1000) + 1}s or more.`,
      );
    }

    await patchImage(scratch, server, scratch.settings.toImage);
    await untilRestarted(scratch, server);
    if ((await until(true)) === undefined) {
      throw scratch.overdue('the restarted pod got no requests');
    }
    return `requests left the pod within ${DEFAULT_DRAIN.otherwise}, and returned after its restart`;
  },
};

function drain(scratch: Scratch, pod: Pod): Promise<void> {
  const now = Date.now();
  const conditions = [
    drainingCondition(runningIdsOf(pod, [APP]), now, now + DRAIN_LASTS_MS),
    ...readinessConditions(false, now),
  ];
  return writePod(scratch, pod, (latest) => closeGate(scratch.kube, latest, '', conditions, {}));
}

function isListed(scratch: Scratch, { metadata }: Pod): boolean {
  return scratch
    .all<EndpointSlice>('endpointslices')
    .flatMap(({ endpoints }) => endpoints ?? [])
    .some(({ targetRef, conditions }) => targetRef?.uid === metadata.uid && conditions?.ready);
}

/**
 * Sends requests until one has that outcome. Returns for how long they had the other, or undefined
 * if that outlasted the timeout.
 */
async function requestUntil(
  scratch: Scratch,
  client: Pod,
  { spec: { clusterIP = '' } = {} }: Service,
  isAnswered: boolean,
): Promise<number | undefined> {
  const url = `http://${isIPv6(clusterIP) ? `[${clusterIP}]` : clusterIP}:${PORT}/hostname`;
  const start = Date.now();
  for (let lasted = 0; lasted < scratch.settings.timeoutMs;) {
    const sentAt = Date.now();
    // Some builds of BusyBox crash at wget's own option for a timeout.
    const command = ['timeout', '2', 'wget', '-q', '-O', '-', url];
    const { passed, denied, text } = await exec(scratch, client, command);
    if (!passed && !denied && !text.startsWith(TIMED_OUT)) throw new Error(`wget: ${text}`);
    if (passed === isAnswered) return lasted;
    lasted = sentAt - start;
    await scratch.sleep(BETWEEN_REQUESTS_MS);
  }
  return undefined;
}
