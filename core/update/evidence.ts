import type { Evidence } from '../api/status.js';
import { oneLine, shorten } from '../api/text.js';
import type { ContainerStatus, Pod } from '../objects/objects.js';
import { recordOf } from '../stored/pod-record.js';

const MOST_EVENTS = 5;
const LONGEST = { event: 400, terminationMessage: 1000 };

export interface WarningEvent {
  reason?: string;
  message?: string;
  lastTimestamp?: string | null;
  eventTime?: string | null;
  series?: { lastObservedTime?: string | null } | null;
}

export interface FailingContainer {
  name: string;
  /** Which of the container's logs shows the failure, if either does. */
  log?: 'current' | 'previous';
  /** Its latest exit, if that was a failure. */
  exit?: NonNullable<ContainerStatus['state']>['terminated'];
}

/** The exit codes of a container that was asked to stop. They show no failure. */
const STOPPED = [0, 143];
const WITHOUT_IMAGE = /Image|^CreateContainer/;

/**
 * The container that best explains why a pod is down: one that has failed, else the first that is
 * not ready. A container that has kept running since before `since` has not failed.
 */
export function failingContainerOf(pod: Pod, since = 0): FailingContainer | undefined {
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  const replacedIds = Object.values(recordOf(pod)?.containers ?? {}).flatMap(({ id }) => id ?? []);
  const containers = [...initContainerStatuses, ...containerStatuses].map(
    ({ name, ready, state, lastState }): FailingContainer & { ready?: boolean } => {
      const exit = state?.terminated ?? lastState?.terminated;
      const isOld =
        replacedIds.includes(exit?.containerID ?? '') ||
        (state?.running !== undefined && isBefore(exit?.finishedAt, since));
      const isLooping = state?.waiting?.reason === 'CrashLoopBackOff';
      const neverRan = WITHOUT_IMAGE.test(state?.waiting?.reason ?? '');
      const hasFailed =
        exit && !isOld && !neverRan && (isLooping || !STOPPED.includes(exit.exitCode));
      if (!hasFailed) return { name, ready, log: state?.running && 'current' };
      // A container that crashes again and again may restart before its log is read. Its previous
      // log shows the same failure either way.
      const failedSoBefore = lastState?.terminated?.exitCode === exit.exitCode;
      return { name, ready, exit, log: failedSoBefore ? 'previous' : 'current' };
    },
  );
  const unready = containers.filter(({ ready }) => !ready);
  // A crashing container with no readiness probe is ready for as long as it runs.
  return [...unready, ...containers].find(({ exit }) => exit) ?? unready[0];
}

/** What a pod shows of its failure. What happened before its update, or the run, is left out. */
export function evidenceOf(pod: Pod, warnings: WarningEvent[], runStartedAt = 0): Evidence {
  const since = updateTimeOf(pod, runStartedAt);
  const { name, exit } = failingContainerOf(pod, since) ?? {};
  const events = warnings
    .filter((event) => !isBefore(timeOf(event), since))
    .filter(({ reason }) => reason !== 'FailedScheduling' || !pod.spec.nodeName)
    .toSorted((a, b) => timeOf(a).localeCompare(timeOf(b)))
    .map(({ reason, message }) => shorten(oneLine(`${reason}: ${message}`), LONGEST.event));
  return {
    pod: pod.metadata.name,
    container: name,
    exitCode: exit?.exitCode,
    reason: exit?.reason,
    terminationMessage: exit?.message && shorten(oneLine(exit.message), LONGEST.terminationMessage),
    events: [...new Set(events)].slice(-MOST_EVENTS),
  };
}

/** When the run last restarted or resized the pod. If it has not, when the run started. */
export function updateTimeOf(pod: Pod, runStartedAt: number): number {
  const { containers = {}, resize } = recordOf(pod) ?? {};
  return Math.max(runStartedAt, resize?.at ?? 0, ...Object.values(containers).map(({ at }) => at));
}

/** When the Event last occurred. The scheduler and the kubelet write that to different fields. */
function timeOf({ series, lastTimestamp, eventTime }: WarningEvent): string {
  return series?.lastObservedTime ?? lastTimestamp ?? eventTime ?? '';
}

/** Kubernetes' timestamps have whole seconds, so one of the same second does not count as earlier. */
function isBefore(timestamp: string | undefined, ms: number): boolean {
  return Date.parse(timestamp ?? '') < Math.floor(ms / 1000) * 1000;
}
