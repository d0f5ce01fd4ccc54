import type { Container, Pod } from '../../core/objects/objects.js';
import { PROGRAM_REGISTRY } from '../programs/servers.js';
import type { ApiWriter } from './api-writer.js';
import { BackOff } from './back-off.js';
import { ContainerInstance } from './container.js';
import { envOf } from './env.js';
import { type Knobs, isAtLeast, spreadOf } from './knobs.js';
import { type PodContext, pause } from './pod-context.js';
import { fixedAddressOf } from './programs/host.js';
import type { Launch } from './programs/process.js';
import { Puller, type Waiting } from './puller.js';
import {
  changedResources,
  isInit,
  isSidecar,
  longRunning,
  needsRestart,
  runsOnce,
} from './spec.js';

export interface Actions {
  stop: Container[];
  resize: Container[];
  start: Container[];
}

let addresses = 0;

/** Set aside for documentation, so nothing can answer there. Pods may share one of these. */
const UNROUTABLE = '192.0.2';

function nextAddress({ address }: Knobs): string {
  const index = addresses++;
  if (address === 'unroutable') return `${UNROUTABLE}.${1 + (index % 250)}`;
  return `127.${1 + (Math.floor(index / 62_500) % 250)}.${Math.floor(index / 250) % 250}.${1 + (index % 250)}`;
}

/** One pod's containers, and how the kubelet brings them to a spec. */
export class Runtime {
  readonly current = new Map<string, ContainerInstance>();
  readonly previous = new Map<string, ContainerInstance>();
  /** Keyed by container name alone, so a reason stays after the image that caused it has changed. */
  readonly reasons = new Map<string, Waiting>();
  ip: string | undefined;
  /** Whether new containers fail their probes too. */
  failing = false;
  private reportedBackOff?: string;
  private initialized = false;
  private readonly crashes = new BackOff();
  private readonly puller: Puller;

  constructor(
    private readonly context: PodContext,
    private readonly api: ApiWriter,
  ) {
    this.puller = new Puller(context);
  }

  running(name: string): ContainerInstance | undefined {
    const run = this.current.get(name);
    return run?.exit ? undefined : run;
  }

  /** The init container that the others are waiting for. */
  initializing(pod: Pod): Container | undefined {
    if (this.initialized) return undefined;
    const next = pod.spec.initContainers?.find((container) =>
      isSidecar(container)
        ? !this.running(container.name)?.started
        : this.current.get(container.name)?.exit?.code !== 0,
    );
    this.initialized = !next;
    return next;
  }

  /** Containers whose granted resources have not been applied yet. */
  resizing(pod: Pod): Container[] {
    return longRunning(pod).filter(({ name, resources }) => {
      const run = this.running(name);
      return run && changedResources(run.resources, resources).length > 0;
    });
  }

  hasEnded(pod: Pod, container: Container): boolean {
    const exit = this.current.get(container.name)?.exit;
    return (
      !!exit && runsOnce(pod, container) && (exit.code === 0 || pod.spec.restartPolicy === 'Never')
    );
  }

  isOutdated(container: Container): boolean {
    const run = this.current.get(container.name);
    return (
      !!run && needsRestart({ image: run.config.spec.image, resources: run.resources }, container)
    );
  }

  plan(pod: Pod): Actions {
    const init = this.initializing(pod);
    const due = (init ? [init] : longRunning(pod)).filter((one) => !this.hasEnded(pod, one));
    const stuck = ['stuck', 'error'].includes(this.context.knobs.resizeOutcome);
    const restartsSidecars = isAtLeast(this.context.knobs, 32);
    const stop = due.filter((container) => {
      const run = this.running(container.name);
      if (!run || (isSidecar(container) && !(run.started && restartsSidecars))) return false;
      return stuck ? run.config.spec.image !== container.image : this.isOutdated(container);
    });
    return {
      stop,
      resize: stuck ? [] : this.resizing(pod).filter((container) => !stop.includes(container)),
      start: due.filter((container) => stop.includes(container) || !this.running(container.name)),
    };
  }

  /** Only `gone` interrupts a stop; `deleted` interrupts the rest. */
  async act(pod: Pod, actions: Actions, deleted: AbortSignal, gone: AbortSignal): Promise<void> {
    if (!this.ip) this.context.requestSync();
    this.ip ??= fixedAddressOf(pod) ?? nextAddress(this.context.knobs);
    for (const { name } of Math.random() < 0.5 ? actions.stop : actions.stop.toReversed()) {
      const message = `Container ${name} definition changed, will be restarted`;
      this.api.report(pod, fieldPath(pod, name), 'Killing', message);
      await this.current.get(name)?.stop(gone);
    }
    if (actions.resize.length > 0) {
      await pause(this.context.knobs.resize, deleted);
      for (const { name, resources = {} } of actions.resize) this.running(name)?.resize(resources);
      this.context.requestSync();
    }
    for (const container of actions.start) {
      const replaces = actions.stop.includes(container);
      // A sync does not see the stop that it made itself, but it does see any earlier exit.
      const dead = (replaces ? this.previous : this.current).get(container.name);
      const waiting =
        this.backOff(pod, container, dead) ??
        (await this.start(pod, container, { ip: this.ip, replaces }, deleted));
      if (!waiting || !this.reasons.has(container.name)) this.context.requestSync();
      if (waiting) this.reasons.set(container.name, waiting);
      else this.reasons.delete(container.name);
    }
  }

  async stopAll(pod: Pod, gone: AbortSignal): Promise<void> {
    for (const group of [pod.spec.containers, pod.spec.initContainers ?? []]) {
      await Promise.all(group.map(({ name }) => this.current.get(name)?.stop(gone)));
    }
    this.reasons.clear();
  }

  /** Checked before the pull, as in the kubelet, so a failing pull can show as CrashLoopBackOff. */
  private backOff(
    pod: Pod,
    { name, image, resources }: Container,
    dead: ContainerInstance | undefined,
  ): Waiting | undefined {
    const { metadata } = pod;
    const exit = dead?.exit;
    if (!exit) return undefined;
    const key = JSON.stringify([name, image, resources]);
    const delay = this.crashes.pending(key, exit.at);
    if (!delay) return void this.crashes.extend(key, this.context.knobs.backOff);
    const where = `container=${name} pod=${metadata.name}_${metadata.namespace}(${metadata.uid})`;
    // The kubelet counts repeats on one Event, so each image gets only one here.
    if (this.reportedBackOff !== key) {
      const message = `Back-off restarting failed container ${name} in pod ${metadata.name}_${metadata.namespace}(${metadata.uid})`;
      this.api.report(pod, fieldPath(pod, name), 'BackOff', message);
    }
    this.reportedBackOff = key;
    return {
      reason: 'CrashLoopBackOff',
      message: `back-off ${delay / 1000}s restarting failed ${where}`,
    };
  }

  private async start(
    pod: Pod,
    spec: Container,
    { ip, replaces }: { ip: string; replaces: boolean },
    signal: AbortSignal,
  ): Promise<Waiting | undefined> {
    const report = (): void =>
      this.api.report(pod, fieldPath(pod, spec.name), 'Pulling', `Pulling image "${spec.image}"`);
    const image = await this.puller.pull(spec, report, signal);
    if ('reason' in image) return image;
    const { knobs } = this.context;
    await pause(knobs.start + spreadOf(pod.metadata.name, knobs), signal);
    const env = envOf(pod, spec, ip);
    let launch: Launch | undefined;
    try {
      const isReal = image.repository.startsWith(`${PROGRAM_REGISTRY}/`);
      if (isReal) launch = await this.context.programs.prepare(pod, spec, env);
    } catch (error) {
      return { reason: 'CreateContainerError', message: (error as Error).message };
    }
    signal.throwIfAborted();
    const last = this.current.get(spec.name);
    const run = new ContainerInstance(this.context, {
      spec,
      image,
      env,
      launch: launch && { ...launch, ip },
      restartCount: last ? last.config.restartCount + 1 : 0,
      runsOnce: runsOnce(pod, spec),
      inheritsStart: replaces && last?.reportedStarted === true && isAtLeast(knobs, 35),
      failing: this.failing && spec.name === pod.spec.containers[0]?.name,
    });
    if (last) this.previous.set(spec.name, last);
    this.current.set(spec.name, run);
    run.begin();
    return undefined;
  }
}

function fieldPath(pod: Pod, name: string): string {
  return `spec.${isInit(pod, name) ? 'initContainers' : 'containers'}{${name}}`;
}
