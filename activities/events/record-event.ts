import { activityInfo, log } from '@temporalio/activity';
import { fingerprint } from '../../core/api/fingerprint.js';
import type { Target } from '../../core/api/target.js';
import { plainText, shorten } from '../../core/api/text.js';
import { adapterFor, pathOf } from '../../core/kinds/index.js';
import type { Workload } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { unless } from '../../kube/errors.js';
import { type Runtime, isInScope } from '../runtime.js';

const TIMEOUT_MS = 8000;

export interface WorkloadEvent {
  reason: string;
  message: string;
  warning?: boolean;
  /**
   * For callers outside an activity: identifies the occurrence, so that several workers record it
   * once.
   */
  key?: string;
}

/**
 * Records an Event on the workload. In an activity a failure is only logged, since no rollout needs
 * it.
 */
export async function recordEvent(
  runtime: Runtime,
  target: Target,
  { reason, message, warning, key }: WorkloadEvent,
  timeoutMs = TIMEOUT_MS,
): Promise<void> {
  if (!isInScope(runtime, target)) return;
  const { kind, name, namespace } = target;
  const call = key === undefined ? activityInfo() : undefined;
  // Every attempt computes the same name, so a retry adds no second Event.
  const id = fingerprint([key ?? call?.workflowExecution?.runId, call?.activityId, reason]);
  const options = { signal: AbortSignal.timeout(timeoutMs) };
  try {
    const { uid } = (await runtime.kube.get<Workload>(pathOf(target), options)).metadata;
    const now = new Date().toISOString();
    const event = {
      metadata: { name: `${name.slice(0, 200).replace(/[.-]+$/, '')}.${id}` },
      involvedObject: { apiVersion: adapterFor(kind).apiVersion, kind, name, namespace, uid },
      type: warning ? 'Warning' : 'Normal',
      reason,
      message: shorten(plainText(message), 1024),
      source: { component: 'stayput' },
      reportingComponent: 'stayput',
      firstTimestamp: now,
      lastTimestamp: now,
      count: 1,
    };
    await unless([409], runtime.kube.create(path('events', namespace), event, options));
  } catch (error) {
    if (!call) throw error;
    log.warn('An Event was not recorded', { reason, cause: (error as Error).message });
  }
}
