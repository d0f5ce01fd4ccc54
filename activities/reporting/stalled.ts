import { ApplicationFailure } from '@temporalio/activity';
import type { Evidence } from '../../core/api/status.js';
import type { Target } from '../../core/api/target.js';
import { oneLine, shorten } from '../../core/api/text.js';
import { type WarningEvent, evidenceOf, failingContainerOf } from '../../core/evidence.js';
import type { Pod } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { describeEvidence } from '../../core/progress/describe.js';
import type { Kube } from '../../kube/client.js';
import { podPath } from '../../kube/pod-writes.js';
import { readReply } from '../http/request.js';
import type { Runtime } from '../runtime.js';

/** The stall is shown only after this activity, so it does not wait out an outage. */
const TIMEOUT_MS = 3000;
const LOG = { lines: 10, bytes: 256 * 1024, lineLength: 300 };

/** Fails with the cause of a stall, and with what its pods show as the failure's detail. */
export async function stalled(
  { kube }: Runtime,
  { namespace }: Target,
  why: string,
  pods: string[],
): Promise<never> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const found = await Promise.all(
    pods.map((name) => readEvidence(kube, namespace, name, signal).catch(() => undefined)),
  );
  const evidence = found.filter((each) => each !== undefined);
  const message = [why, ...evidence.flatMap(describeEvidence)].join('\n');
  throw ApplicationFailure.nonRetryable(message, 'Stalled', evidence);
}

async function readEvidence(
  kube: Kube,
  namespace: string,
  name: string,
  signal: AbortSignal,
): Promise<Evidence | undefined> {
  const pod = await kube.get<Pod>(path('pods', namespace, name), { signal });
  const query = { fieldSelector: `involvedObject.uid=${pod.metadata.uid},type=Warning` };
  const [events, log] = await Promise.all([
    kube
      .get<{ items: WarningEvent[] }>(path('events', namespace), { query, signal })
      .catch(() => undefined),
    // This fails unless the worker has been given the right.
    readLog(kube, pod, signal).catch(() => undefined),
  ]);
  const evidence = { ...evidenceOf(pod, events?.items ?? []), log };
  return describeEvidence(evidence).length > 0 ? evidence : undefined;
}

async function readLog(kube: Kube, pod: Pod, signal: AbortSignal): Promise<string[] | undefined> {
  const failing = failingContainerOf(pod);
  if (!failing?.log) return undefined;
  const previous = failing.log === 'previous';
  const query = { container: failing.name, previous, tailLines: LOG.lines, limitBytes: LOG.bytes };
  const response = await kube.open('GET', podPath(pod, 'log'), undefined, { query, signal });
  const { body } = await readReply(response, LOG.bytes);
  const lines = body.split('\n').map(oneLine).filter(Boolean);
  return lines.slice(-LOG.lines).map((line) => shorten(line, LOG.lineLength));
}
