import type { Container } from '../../core/objects/objects.js';
import { BackOff } from './back-off.js';
import { type Image, resolveImage } from './images.js';
import { type PodContext, ignoreAbort, pause, waitAtHolds } from './pod-context.js';

/** Why a container is not running, in the kubelet's words. */
export interface Waiting {
  reason: string;
  message?: string;
}

/** Keyed by namespace too, so that tests which share nodes do not warm each other's caches. */
const pulled = new Set<string>();

/** Pulls one pod's images. */
export class Puller {
  private readonly backOff = new BackOff();
  private isStuck = false;

  constructor(private readonly context: PodContext) {}

  async pull(
    container: Container,
    onPull: () => void,
    signal: AbortSignal,
  ): Promise<Image | Waiting> {
    const { image: name = '', imagePullPolicy } = container;
    const { pod, knobs } = this.context;
    const image = resolveImage(name);
    if (!image) {
      const message = `Failed to apply default image tag "${name}": couldn't parse image name "${name}": invalid reference format`;
      return { reason: 'InvalidImageName', message };
    }
    if (imagePullPolicy === 'Never') {
      const message = `Container image "${name}" is not present with pull policy of Never`;
      return this.exists(name, image) ? image : { reason: 'ErrImageNeverPull', message };
    }
    const key = `${pod.spec.nodeName}/${pod.metadata.namespace}/${image.repository}@${image.digest}`;
    if (knobs.imageCache && imagePullPolicy !== 'Always' && pulled.has(key)) return image;
    if (this.isStuck || this.backOff.pending(name)) {
      return { reason: 'ImagePullBackOff', message: `Back-off pulling image "${name}"` };
    }

    onPull();
    this.context.record({
      type: 'pull',
      container: container.name,
      image: name,
      digest: image.digest,
    });
    await waitAtHolds(this.context, 'pull', name, signal);
    await pause(knobs.pull, signal);
    const hung = image.words.includes('slow') && !(await this.becomesPullable(name, signal));
    if (!hung && this.exists(name, image)) {
      pulled.add(key);
      return image;
    }
    this.backOff.extend(name, knobs.backOff);
    this.isStuck = knobs.stuckAfterFailedPull;
    const cause = hung ? 'context canceled' : `failed to resolve reference "${name}": not found`;
    return {
      reason: 'ErrImagePull',
      message: `failed to pull and unpack image "${name}": ${cause}`,
    };
  }

  private exists(name: string, image: Image): boolean {
    return this.context.faults.isPullable(name) ?? !image.words.includes('missing');
  }

  private async becomesPullable(name: string, signal: AbortSignal): Promise<boolean> {
    const { faults, knobs } = this.context;
    const timeout = new AbortController();
    const giveUp = (): void => timeout.abort();
    const timer = setTimeout(giveUp, knobs.slowPull);
    signal.addEventListener('abort', giveUp);
    while (faults.isPullable(name) === undefined && !timeout.signal.aborted) {
      await faults.changed(timeout.signal).catch(ignoreAbort);
    }
    clearTimeout(timer);
    signal.removeEventListener('abort', giveUp);
    signal.throwIfAborted();
    return faults.isPullable(name) === true;
  }
}
