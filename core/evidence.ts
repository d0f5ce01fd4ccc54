import type { Evidence } from './api/status.js';
import { oneLine, shorten } from './api/text.js';
import type { ContainerStatus, Pod } from './objects/objects.js';

const MOST_EVENTS = 5;
const LONGEST = { event: 400, terminationMessage: 1000 };

export interface WarningEvent {
  reason?: string;
  message?: string;
  lastTimestamp?: string | null;
  eventTime?: string | null;
}

export interface FailingContainer {
  name: string;
  /** Which of its logs tells of the failure, if any does. */
  log?: 'current' | 'previous';
  /** Its latest exit, if that was a failure. */
  exit?: NonNullable<ContainerStatus['state']>['terminated'];
}

/** An update in place stops the old container with one of these, which says nothing of the new. */
const STOPPED = [0, 143];
const WITHOUT_IMAGE = /Image|^CreateContainer/;

/** Of the containers that are not ready, the first that has failed, else the first. */
export function failingContainerOf({ status }: Pod): FailingContainer | undefined {
  const all = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  const containers = all.map(
    ({ name, ready, state, lastState }): FailingContainer & { ready?: boolean } => {
      const exit = state?.terminated ?? lastState?.terminated;
      const isLooping = state?.waiting?.reason === 'CrashLoopBackOff';
      const neverRan = WITHOUT_IMAGE.test(state?.waiting?.reason ?? '');
      const hasFailed = exit && !neverRan && (isLooping || !STOPPED.includes(exit.exitCode));
      if (!hasFailed) return { name, ready, log: state?.running && 'current' };
      // It may restart before its log is read, and the previous log is that of a failure either way.
      const failedSoBefore = lastState?.terminated?.exitCode === exit.exitCode;
      return { name, ready, exit, log: failedSoBefore ? 'previous' : 'current' };
    },
  );
  const unready = containers.filter(({ ready }) => !ready);
  // A crashing container with no readiness probe is ready for as long as it runs.
  return [...unready, ...containers].find(({ exit }) => exit) ?? unready[0];
}

export function evidenceOf(pod: Pod, warnings: WarningEvent[]): Evidence {
  const { name, exit } = failingContainerOf(pod) ?? {};
  const timeOf = (event: WarningEvent): string => event.lastTimestamp ?? event.eventTime ?? '';
  const events = warnings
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
