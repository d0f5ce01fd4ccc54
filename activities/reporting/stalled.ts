import { ApplicationFailure } from '@temporalio/activity';
import type { Evidence } from '../../core/api/status.js';
import type { Target } from '../../core/api/target.js';
import { oneLine, shorten } from '../../core/api/text.js';
import {
  type WarningEvent,
  evidenceOf,
  failingContainerOf,
  updateTimeOf,
} from '../../core/update/evidence.js';
import type { Pod } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { describeEvidence } from '../../core/progress/describe.js';
import type { Kube } from '../../kube/client.js';
import { podPath } from '../../kube/pod-writes.js';
import { recordEvent } from '../events/record-event.js';
import { readUpTo } from '../http/request.js';
import type { Runtime } from '../runtime.js';

/** A run reports its stall only after this activity, so the activity must not wait out an outage. */
const TIMEOUT_MS = 3000;
const LOG = { lines: 10, bytes: 256 * 1024, lineLength: 300 };

/**
 * Records the stall's Event, and then always fails, so that a stall is the red row in the Temporal
 * UI. The failure's message is the cause, and its detail is the pods' evidence.
 */
export async function stalled(
  runtime: Runtime,
  target: Target,
  why: string,
  pods: string[],
  runStartedAt: number,
): Promise<never> {
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const evidenceOn = (name: string): Promise<Evidence | undefined> =>
    readEvidence(runtime.kube, path('pods', target.namespace, name), runStartedAt, signal).catch(
      () => undefined,
    );
  const event = { reason: 'RolloutStalled', message: why, warning: true };
  runtime.meters.stalled(target);
  const [found] = await Promise.all([
    Promise.all(pods.map(evidenceOn)),
    recordEvent(runtime, target, event, TIMEOUT_MS),
  ]);
  const evidence = found.filter((each) => each !== undefined);
  const message = [why, ...evidence.flatMap(describeEvidence)].join('\n');
  throw ApplicationFailure.nonRetryable(message, 'Stalled', evidence);
}

async function readEvidence(
  kube: Kube,
  pathOfPod: string,
  runStartedAt: number,
  signal: AbortSignal,
): Promise<Evidence | undefined> {
  const pod = await kube.get<Pod>(pathOfPod, { signal });
  const query = { fieldSelector: `involvedObject.uid=${pod.metadata.uid},type=Warning` };
  const [events, log] = await Promise.all([
    kube
      .get<{ items: WarningEvent[] }>(path('events', pod.metadata.namespace), { query, signal })
      .catch(() => undefined),
    // By default a worker may not read logs.
    readLog(kube, pod, updateTimeOf(pod, runStartedAt), signal).catch(() => undefined),
  ]);
  const evidence = { ...evidenceOf(pod, events?.items ?? [], runStartedAt), log };
  return describeEvidence(evidence).length > 0 ? evidence : undefined;
}

async function readLog(
  kube: Kube,
  pod: Pod,
  since: number,
  signal: AbortSignal,
): Promise<string[] | undefined> {
  const failing = failingContainerOf(pod, since);
  if (!failing?.log) return undefined;
  const previous = failing.log === 'previous';
  const query = { container: failing.name, previous, tailLines: LOG.lines, limitBytes: LOG.bytes };
  const response = await kube.open('GET', podPath(pod, 'log'), undefined, { query, signal });
  const { body } = await readUpTo(response, LOG.bytes);
  const lines = body.split('\n').map(oneLine).filter(Boolean);
  return lines.slice(-LOG.lines).map((line) => shorten(line, LOG.lineLength));
}
