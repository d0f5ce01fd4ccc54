import type { Container, Pod, Resources } from '../../core/objects/objects.js';
import { quantity } from '../../core/objects/quantity.js';

export function isSidecar(container: Container): boolean {
  return container.restartPolicy === 'Always';
}

/** The containers that count toward Ready, in the order in which they start. */
export function longRunning({ spec }: Pod): Container[] {
  return [...(spec.initContainers ?? []).filter(isSidecar), ...spec.containers];
}

export function isInit({ spec }: Pod, name: string): boolean {
  return spec.initContainers?.some((container) => container.name === name) ?? false;
}

/** Whether a container is meant to end. */
export function runsOnce(pod: Pod, container: Container): boolean {
  return isInit(pod, container.name) ? !isSidecar(container) : pod.spec.restartPolicy !== 'Always';
}

export function closedGates({ spec, status }: Pod): string[] {
  const isOpen = (gate: string): boolean =>
    status?.conditions?.find(({ type }) => type === gate)?.status === 'True';
  return (spec.readinessGates ?? [])
    .map((gate) => gate.conditionType)
    .filter((gate) => !isOpen(gate));
}

export function bytesOf(memory: string | undefined): number {
  return Math.ceil(quantity(memory));
}

export function changedResources(from: Resources = {}, to: Resources = {}): string[] {
  return Object.entries({ cpu: quantity, memory: bytesOf })
    .filter(([name, read]) =>
      (['requests', 'limits'] as const).some(
        (side) => read(from[side]?.[name]) !== read(to[side]?.[name]),
      ),
    )
    .map(([name]) => name);
}

export function resizeRestarts(container: Container, from?: Resources, to?: Resources): boolean {
  const changed = changedResources(from, to);
  return (container.resizePolicy ?? []).some(
    ({ resourceName, restartPolicy }) =>
      restartPolicy === 'RestartContainer' && changed.includes(resourceName),
  );
}

/** Whether a container made from `before` has to be replaced to become `after`. */
export function needsRestart(
  before: Pick<Container, 'image' | 'resources'>,
  after: Container,
): boolean {
  return before.image !== after.image || resizeRestarts(after, before.resources, after.resources);
}

/** Whether someone else has written the pod unready, over containers that its node shows as ready. */
export function isKeptUnready(pod: Pod): boolean {
  const { conditions, containerStatuses = [], initContainerStatuses = [] } = pod.status ?? {};
  const shown = [...initContainerStatuses, ...containerStatuses];
  return (
    conditions?.find(({ type }) => type === 'ContainersReady')?.status === 'False' &&
    longRunning(pod).every(({ name }) => shown.find((one) => one.name === name)?.ready)
  );
}
