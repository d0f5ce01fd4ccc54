/* The small BusyBox pods of the checks, and the writes that a rollout would make to them. */
import { execInPod } from '../../activities/hooks/exec.js';
import type { HookResult } from '../../activities/hooks/http.js';
import type { Container, Pod, PodSpec, Template } from '../../core/objects/objects.js';
import { containersReady, hasReadyCondition, startProblemOf } from '../../core/objects/pod.js';
import { withRecord } from '../../core/stored/pod-record.js';
import {
  type RestartCheck,
  type Timing,
  checkRestart,
  replacementOf,
} from '../../core/update/restart-check.js';
import { patchPod } from '../../kube/pod-writes.js';
import { Unmet } from './errors.js';
import type { Scratch } from './scratch.js';

export const APP = 'app';
export const PORT = 8080;

export function containerOf({ settings }: Scratch, more: Partial<Container> = {}): Container {
  return {
    name: APP,
    image: settings.fromImage,
    command: ['httpd', '-f', '-p', `${PORT}`, '-h', '/etc'],
    readinessProbe: { tcpSocket: { port: PORT as never }, periodSeconds: 1 },
    resources: {
      requests: { cpu: '10m', memory: '32Mi' },
      limits: { cpu: '100m', memory: '32Mi' },
    },
    securityContext: {
      allowPrivilegeEscalation: false,
      readOnlyRootFilesystem: true,
      capabilities: { drop: ['ALL'] },
    },
    ...more,
  };
}

/** It meets the `restricted` Pod Security Standard, and asks service meshes for no proxy. */
export function templateOf(scratch: Scratch, name: string, more: Partial<PodSpec> = {}): Template {
  const values = [scratch.settings.node.metadata.name];
  const nodeSelectorTerms = [{ matchFields: [{ key: 'metadata.name', operator: 'In', values }] }];
  return {
    metadata: {
      labels: { ...scratch.labelsOf(name), 'sidecar.istio.io/inject': 'false' },
      annotations: { 'linkerd.io/inject': 'disabled' },
    },
    spec: {
      affinity: {
        nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
      },
      tolerations: [{ operator: 'Exists' }],
      automountServiceAccountToken: false,
      terminationGracePeriodSeconds: 1,
      securityContext: {
        runAsNonRoot: true,
        runAsUser: 65534,
        seccompProfile: { type: 'RuntimeDefault' },
      },
      containers: [containerOf(scratch)],
      ...more,
    },
  };
}

export async function startPod(
  scratch: Scratch,
  part: string,
  more?: Partial<PodSpec>,
): Promise<Pod> {
  const name = scratch.nameOf(part);
  await scratch.create('pods', name, templateOf(scratch, name, more));
  return untilStarted(scratch, name);
}

export async function untilStarted(scratch: Scratch, name: string): Promise<Pod> {
  const pod = await scratch.find('pods', name, hasReadyCondition);
  if (pod) return pod;
  throw new Error(`its pod did not start${problemOf(scratch, name)}`);
}

/** Empty if the pod shows nothing out of the ordinary. */
export function problemOf(scratch: Scratch, name: string): string {
  const pod = scratch.get<Pod>('pods', name);
  const problem = pod && startProblemOf(pod);
  if (!problem) return '';
  if (problem.kind === 'unschedulable') return ` (${problem.message})`;
  const { image } = pod.spec.containers.find((each) => each.name === problem.container) ?? {};
  return ` (${problem.reason} of ${image})`;
}

/** Repeats a conditional write until it meets no conflict, and returns once the watch shows it. */
export async function writePod(
  scratch: Scratch,
  { metadata: { name } }: Pod,
  write: (pod: Pod) => Promise<Pod | undefined>,
): Promise<void> {
  for (let tried: Pod | undefined; ;) {
    const pod = await scratch.find<Pod>('pods', name, (latest) => latest !== tried);
    if (!pod) throw new Error(`pod ${name} has gone`);
    tried = pod;
    if (!(await write(pod))) continue;
    return void (await scratch.find<Pod>('pods', name, (latest) => latest !== pod));
  }
}

export function patchImage(scratch: Scratch, pod: Pod, image: string): Promise<void> {
  return writePod(scratch, pod, (latest) => {
    const replacement = replacementOf(
      latest,
      APP,
      scratch.observationOf(latest),
      timingOf(scratch),
    );
    return patchPod(scratch.kube, latest, {
      metadata: { annotations: withRecord({ containers: { [APP]: replacement } }) },
      spec: { containers: [{ name: APP, image }] },
    });
  });
}

/** What a rollout would make of the pod's status after `patchImage`. */
export function restartOf(scratch: Scratch, pod: Pod): RestartCheck['kind'] {
  return checkRestart(pod, APP, scratch.observationOf(pod), timingOf(scratch)).kind;
}

export async function untilRestarted(scratch: Scratch, { metadata: { name } }: Pod): Promise<Pod> {
  const pod = await scratch.find<Pod>(
    'pods',
    name,
    (latest) => restartOf(scratch, latest) !== 'pending' && containersReady(latest),
  );
  if (!pod) throw scratch.overdue(`no new container was ready${problemOf(scratch, name)}`);
  if (restartOf(scratch, pod) === 'reverted') throw new Unmet('admission put the old image back');
  return pod;
}

export function exec(scratch: Scratch, pod: Pod, command: string[], ms = 0): Promise<HookResult> {
  const { signal, timeoutMs } = scratch.settings;
  const stop = AbortSignal.any([signal, AbortSignal.timeout(ms + timeoutMs)]);
  return execInPod(scratch.kube, pod, { command, container: APP }, stop);
}

function timingOf({ settings }: Scratch): Timing {
  return { now: Date.now(), timeout: settings.timeoutMs, retriedAt: 0 };
}
