import { createHash } from 'node:crypto';
import type { KubeObject } from '../../core/objects/objects.js';

const PREFIX = 'sandbox.stayput.dev/';

/** How a node treats a pod. Numbers are milliseconds. */
export interface Knobs {
  stop: number;
  pull: number;
  start: number;
  /** From start to the first passed probe. */
  ready: number;
  /** Up to this much is added to `start`, always the same for one pod name. */
  spread: number;
  /** How long an init container, or any other that is meant to end, runs. */
  run: number;
  resize: number;
  /** The first back-off. The kubelet's is ten seconds. */
  backOff: number;
  crashAfter: number;
  flakyAfter: number;
  /** How long a `-slow` pull hangs before it fails. */
  slowPull: number;
  lateStatus: number;
  /** How often the node writes a pod's status again if the API server's copy differs. */
  statusSync: number;
  /** From a change of a pod until its ConfigMap volumes are refreshed. */
  refresh: number;
  /** How long the node goes on sending requests to a pod that has become unready. */
  proxyLag: number;
  /** A proxy ends an `exec` that has been silent for this long. With 0, none does. */
  execIdle: number;
  /** EndpointSlices reject loopback addresses, so a pod needs `unroutable` to get into its Services. */
  address: 'loopback' | 'unroutable';
  /** The status that precedes a restart is never seen. */
  mergedStatus: boolean;
  /** An image that the node has pulled for this namespace is not pulled again. */
  imageCache: boolean;
  imageId: 'digest' | 'bare' | 'import';
  resizeOutcome: 'fit' | 'deferred' | 'infeasible' | 'stuck' | 'error';
  /** After one failed pull, the pod gets no image any more. */
  stuckAfterFailedPull: boolean;
  /** Accepts changes to a running pod and never acts on them. */
  inert: boolean;
  /** If false, the node reports no observedGeneration, although its version would. */
  observedGeneration: boolean;
  /** The version that a node reports and behaves as. Default: the control plane's. */
  kubeletVersion: string;
  dead: boolean;
}

export const defaultKnobs: Knobs = {
  stop: 40,
  pull: 30,
  start: 30,
  ready: 50,
  spread: 0,
  run: 10,
  resize: 30,
  backOff: 500,
  crashAfter: 100,
  flakyAfter: 500,
  slowPull: 300_000,
  lateStatus: 0,
  statusSync: 10_000,
  refresh: 100,
  proxyLag: 0,
  execIdle: 0,
  address: 'loopback',
  mergedStatus: false,
  imageCache: false,
  imageId: 'digest',
  resizeOutcome: 'fit',
  stuckAfterFailedPull: false,
  inert: false,
  observedGeneration: true,
  kubeletVersion: '',
  dead: false,
};

const annotationOf = (knob: string): string =>
  PREFIX + knob.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);

const byAnnotation = new Map(
  Object.keys(defaultKnobs).map((knob) => [annotationOf(knob), knob as keyof Knobs]),
);

export function annotationsFor(knobs: Partial<Knobs>): Record<string, string> {
  return Object.fromEntries(
    Object.entries(knobs).map(([knob, value]) => [annotationOf(knob), `${value}`]),
  );
}

/** `base`, overridden by the annotations of a node or pod. An invalid value is skipped. */
export function knobsOf(base: Knobs, { metadata }: KubeObject): Knobs {
  let knobs =
    metadata.labels?.type === 'virtual-kubelet' ? { ...base, observedGeneration: false } : base;
  for (const [annotation, text] of Object.entries(metadata.annotations ?? {})) {
    const knob = byAnnotation.get(annotation);
    const value = knob && parse(text, defaultKnobs[knob]);
    if (knob && value !== undefined) knobs = { ...knobs, [knob]: value };
  }
  return knobs;
}

/** Whether the node's kubelet is of Kubernetes 1.`minor` or later. */
export function isAtLeast({ kubeletVersion }: Knobs, minor: number): boolean {
  return Number(kubeletVersion.split('.')[1]) >= minor;
}

export function spreadOf(podName: string, { spread }: Knobs): number {
  if (!spread) return 0;
  return (createHash('sha256').update(podName).digest().readUInt32BE() / 2 ** 32) * spread;
}

function parse(text: string, like: Knobs[keyof Knobs]): string | number | boolean | undefined {
  if (typeof like === 'string') return text;
  if (typeof like === 'boolean') return text === 'true';
  const [, amount, unit] = /^(\d+(?:\.\d+)?)(ms|s|m)?$/.exec(text) ?? [];
  if (amount === undefined) return undefined;
  return Number(amount) * (unit === 'm' ? 60_000 : unit === 's' ? 1000 : 1);
}
