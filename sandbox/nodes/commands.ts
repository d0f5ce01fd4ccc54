/* The few commands that a simulated container has. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { EndpointSlice, Service } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { conditionOf } from '../../core/objects/pod.js';
import type { ContainerInstance } from './container.js';
import type { SimulatedPod } from './pod.js';
import type { Outcome } from './programs/process.js';
import type { Simulator } from './simulator.js';

export async function simulateCommand(
  simulator: Simulator,
  pod: SimulatedPod,
  run: ContainerInstance,
  [program, ...args]: string[],
): Promise<Outcome> {
  const last = args.at(-1) ?? '';
  switch (program) {
    case 'true':
      return printing('');
    case 'false':
      return printing(undefined);
    case 'echo':
      return printing(`${args.join(' ')}\n`);
    case 'sleep':
      return printing(await sleep(Number(last) * 1000, ''));
    case 'cat':
      return printing(pod.files.read(run.config.spec, last));
    case 'timeout':
      return simulateCommand(simulator, pod, run, args.slice(1));
    case 'wget':
      return printing((await reachesPod(simulator, pod, last)) ? '' : undefined);
    default:
      return { started: false, code: 0, stdout: '', stderr: '' };
  }
}

/** With nothing to print, the command has failed. */
function printing(stdout: string | undefined): Outcome {
  return { started: true, code: stdout === undefined ? 1 : 0, stdout: stdout ?? '', stderr: '' };
}

/** Whether a proxy that follows the EndpointSlices would bring the request to a pod that serves. */
async function reachesPod(simulator: Simulator, from: SimulatedPod, url: string): Promise<boolean> {
  const { kube } = simulator.api;
  const { namespace = '' } = from.pod.metadata;
  const services = await kube.list<Service>(path('services', namespace));
  const service = services.find(({ spec }) => url.startsWith(`http://${spec?.clusterIP}:`));
  if (!service) return false;
  const labelSelector = `kubernetes.io/service-name=${service.metadata.name}`;
  const slices = await kube.list<EndpointSlice>(path('endpointslices', namespace), {
    labelSelector,
  });
  return slices
    .flatMap(({ endpoints }) => endpoints ?? [])
    .some(({ targetRef, conditions }) => {
      const to = simulator.pod(namespace, targetRef?.name ?? '');
      if (!to || ![...to.runtime.current.values()].every(({ serving }) => serving)) return false;
      const changedAt = Date.parse(conditionOf(to.pod, 'Ready')?.lastTransitionTime ?? '');
      return conditions?.ready || Date.now() < changedAt + from.knobs.proxyLag;
    });
}
