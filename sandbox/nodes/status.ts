import type { Container, ContainerStatus, Pod, Resources } from '../../core/objects/objects.js';
import type { PendingResize } from './allocation.js';
import type { ContainerInstance } from './container.js';
import { type Knobs, isAtLeast } from './knobs.js';
import type { Runtime } from './runtime.js';
import { bytesOf, closedGates, isInit, isSidecar, longRunning } from './spec.js';

export type Status = NonNullable<Pod['status']>;
export type Condition = NonNullable<Status['conditions']>[number];
type State = NonNullable<ContainerStatus['state']>;

const timestamp = (time: number): string => new Date(time).toISOString();

/** The status that a sync of `pod` publishes before it acts, without the readiness conditions. */
export function statusOf(
  pod: Pod,
  runtime: Runtime,
  pendingResize: PendingResize | undefined,
  knobs: Knobs,
): Status {
  const init = runtime.initializing(pod);
  const describe = (container: Container): ContainerStatus =>
    containerStatus(pod, container, runtime, knobs);
  const conditions: Condition[] = [
    { type: 'PodScheduled', status: 'True' },
    { type: 'PodReadyToStartContainers', status: runtime.ip ? 'True' : 'False' },
    condition(
      'Initialized',
      'ContainersNotInitialized',
      init && `containers with incomplete status: [${init.name}]`,
    ),
  ];
  if (pendingResize) {
    conditions.push({ type: 'PodResizePending', status: 'True', ...pendingResize });
  }
  if (runtime.resizing(pod).length > 0) {
    const error = {
      reason: 'Error',
      message: 'cannot decrease memory limits: usage is above the new limit',
    };
    conditions.push({
      type: 'PodResizeInProgress',
      status: 'True',
      ...(knobs.resizeOutcome === 'error' && error),
    });
  }
  return {
    phase: phaseOf(pod, runtime),
    conditions,
    hostIP: '127.0.0.1',
    hostIPs: [{ ip: '127.0.0.1' }],
    ...(runtime.ip && { podIP: runtime.ip, podIPs: [{ ip: runtime.ip }] }),
    initContainerStatuses: pod.spec.initContainers?.map(describe),
    // The kubelet sorts these by name, so their order is not the spec's.
    containerStatuses: pod.spec.containers
      .map(describe)
      .sort((a, b) => a.name.localeCompare(b.name)),
  };
}

/** The status with the probes' newest results, for the containers that it shows as running. */
export function withProbes(status: Status, runtime: Runtime): Status {
  const update = (shown: ContainerStatus): ContainerStatus => {
    const runs = [runtime.current.get(shown.name), runtime.previous.get(shown.name)];
    const run = runs.find((one) => one?.id === shown.containerID);
    return run && shown.state?.running && !run.config.runsOnce
      ? { ...shown, ready: run.ready, started: run.reportedStarted }
      : shown;
  };
  return {
    ...status,
    initContainerStatuses: status.initContainerStatuses?.map(update),
    containerStatuses: status.containerStatuses?.map(update),
  };
}

export function readiness(pod: Pod, status: Status): Condition[] {
  const shown = [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
  const unready = longRunning(pod)
    .map(({ name }) => name)
    .filter((name) => !shown.find((container) => container.name === name)?.ready);
  const problem =
    unready.length > 0 ? `containers with unready status: [${unready.join(' ')}]` : undefined;
  const [gate] = closedGates(pod);
  const closed = gate && `the status of pod readiness gate "${gate}" is not "True"`;
  return [
    condition(
      'Ready',
      problem ? 'ContainersNotReady' : 'ReadinessGatesNotReady',
      problem ?? closed,
    ),
    condition('ContainersReady', 'ContainersNotReady', problem),
  ];
}

function condition(type: string, reason: string, problem: string | undefined): Condition {
  return problem ? { type, status: 'False', reason, message: problem } : { type, status: 'True' };
}

function phaseOf(pod: Pod, runtime: Runtime): string {
  const { containers } = pod.spec;
  const codes = containers.map(({ name }) => runtime.current.get(name)?.exit?.code);
  if (pod.metadata.deletionTimestamp || containers.every((one) => runtime.hasEnded(pod, one))) {
    return codes.every((code) => code === 0) ? 'Succeeded' : 'Failed';
  }
  const init = runtime.initializing(pod);
  if (init && runtime.hasEnded(pod, init)) return 'Failed';
  return containers.every(({ name }) => runtime.current.has(name)) ? 'Running' : 'Pending';
}

function containerStatus(
  pod: Pod,
  container: Container,
  runtime: Runtime,
  knobs: Knobs,
): ContainerStatus {
  const { name, image = '', resources = {} } = container;
  const run = runtime.current.get(name);
  const waiting = runtime.reasons.get(name);
  const idle = { name, ready: false, started: false };
  if (!run) {
    const reason = pod.spec.initContainers?.length ? 'PodInitializing' : 'ContainerCreating';
    return {
      ...idle,
      image,
      imageID: '',
      restartCount: 0,
      state: { waiting: waiting ?? { reason } },
    };
  }
  const before = runtime.previous.get(name);
  const known = {
    ...idle,
    containerID: run.id,
    image: run.config.image.shownAs,
    imageID: run.imageId,
    restartCount: run.config.restartCount,
    ...(isAtLeast(knobs, 33) && {
      allocatedResources: resources.requests,
      resources: run.exit ? resources : asApplied(run.resources),
    }),
    state: stateOf(run),
    lastState: before ? stateOf(before) : {},
  };
  if (!run.exit) {
    return { ...known, started: run.reportedStarted, ready: run.ready && !isInit(pod, name) };
  }
  // The kubelet treats any init container that exited 0 as finished, even a sidecar that is waiting
  // to restart.
  if (isInit(pod, name) && run.exit.code === 0) return { ...known, ready: !isSidecar(container) };
  return waiting ? { ...known, state: { waiting }, lastState: known.state } : known;
}

/** The runtime reports a running container's memory limit, and knows only whole bytes. */
function asApplied(resources: Resources): Resources {
  const memory = resources.limits?.memory;
  // The API server writes a fraction of a byte in thousandths.
  if (!memory?.endsWith('m')) return resources;
  return { ...resources, limits: { ...resources.limits, memory: `${bytesOf(memory)}` } };
}

function stateOf({ id, startedAt, exit, config, log }: ContainerInstance): State {
  const fallsBackToLog = config.spec.terminationMessagePolicy === 'FallbackToLogsOnError';
  if (!exit) return { running: { startedAt: timestamp(startedAt) } };
  return {
    terminated: {
      containerID: id,
      exitCode: exit.code,
      reason: exit.code === 0 ? 'Completed' : 'Error',
      ...(exit.code !== 0 && fallsBackToLog && { message: log }),
      startedAt: timestamp(startedAt),
      finishedAt: timestamp(exit.at),
    },
  };
}
