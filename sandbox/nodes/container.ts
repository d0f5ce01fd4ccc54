import { randomBytes } from 'node:crypto';
import type { Container, Resources } from '../../core/objects/objects.js';
import { type Image, imageIdOf } from './images.js';
import type { PodEvent } from './journal.js';
import { type PodContext, ignoreAbort, pause, waitAtHolds } from './pod-context.js';
import { type Probe, passes } from './programs/probe.js';
import { type Launch, ProgramProcess } from './programs/process.js';

export interface ContainerConfig {
  spec: Container;
  image: Image;
  env: Record<string, string>;
  restartCount: number;
  runsOnce: boolean;
  failing: boolean;
  /** The container inherits `started` from the status of the one that it replaces. */
  inheritsStart: boolean;
  /** Present if the image is a real program. */
  launch?: Launch & { ip: string };
}

/** One container, from its start to its exit. */
export class ContainerInstance {
  readonly id = `containerd://${randomBytes(32).toString('hex')}`;
  readonly startedAt = Date.now();
  readonly imageId: string;
  resources: Resources;
  program?: ProgramProcess;
  exit?: { code: number; at: number };
  /** Whether its startup probe, if any, has passed. */
  started: boolean;
  private startInherited: boolean;
  private probesPassed = false;
  private failing: boolean;
  private stopping = false;
  private failedWhileStopping = false;
  private probing = false;
  private readonly lifetime = new AbortController();

  constructor(
    private readonly context: PodContext,
    readonly config: ContainerConfig,
  ) {
    this.imageId = imageIdOf(config.image, context.knobs.imageId);
    this.resources = config.spec.resources ?? {};
    this.started = !config.spec.startupProbe;
    this.startInherited = config.inheritsStart && !this.started;
    this.failing = config.failing || this.tagHas('unready');
  }

  /** Whether it really serves, whatever the kubelet believes. */
  get serving(): boolean {
    return this.probesPassed && !this.failing && !this.stopping && !this.exit;
  }

  /** What the kubelet believes. A stopped container stays ready until enough probes have failed. */
  get ready(): boolean {
    if (this.startInherited && !this.config.spec.readinessProbe) return true;
    return this.probesPassed && !this.failing && !this.failedWhileStopping;
  }

  get reportedStarted(): boolean {
    return this.started || this.startInherited;
  }

  /** What the program would have printed. */
  get log(): string {
    if (this.program) return this.program.log;
    const { image } = this.config.spec;
    return `starting ${image}\n${this.exit?.code ? `fatal: ${image} is made to crash\n` : ''}`;
  }

  begin(): void {
    const { spec, env, runsOnce, launch } = this.config;
    const { knobs, faults, pod } = this.context;
    this.record('started', { env, resources: this.resources });
    if (this.tagHas('crash')) this.endAfter(knobs.crashAfter, 1);
    else if (launch) this.run(launch);
    else if (runsOnce) this.endAfter(knobs.run, 0);
    if (this.startInherited) this.dropInheritedStart().catch(ignoreAbort);
    const probed = spec.readinessProbe ?? spec.startupProbe;
    if (!probed && !faults.isHeld('ready', spec.image ?? '', pod.metadata.name)) {
      this.markProbesPassed();
    }
  }

  /** Starts the probes. The kubelet does so only once a status has had this container's ID. */
  probe(): void {
    if (this.probing || this.probesPassed || this.tagHas('crash')) return;
    this.probing = true;
    (this.program ? this.keepProbing(this.program) : this.passProbes()).catch(ignoreAbort);
  }

  setFailing(failing: boolean): void {
    const before = this.serving;
    this.failing = failing;
    if (this.serving !== before) this.record(before ? 'unready' : 'ready');
    this.context.onProbeChange();
  }

  resize(resources: Resources): void {
    this.resources = resources;
    this.record('resized', { resources });
  }

  async stop(signal: AbortSignal): Promise<void> {
    if (this.exit) return;
    // The container serves for as long as its preStop hook sleeps.
    await pause((this.config.spec.lifecycle?.preStop?.sleep?.seconds ?? 0) * 1000, signal);
    if (this.exit) return;
    this.lifetime.abort();
    this.stopping = true;
    this.record('stopping');
    this.failProbesLater();
    await waitAtHolds(this.context, 'stop', this.config.spec.image ?? '', signal);
    const { terminationGracePeriodSeconds: grace = 30 } = this.context.pod.spec;
    if (this.program) return this.end(await this.program.stop(grace * 1000));
    await pause(this.context.knobs.stop, signal);
    this.end(0);
  }

  end(code: number): void {
    if (this.exit) return;
    this.lifetime.abort();
    this.program?.kill();
    this.exit = { code, at: Date.now() };
    this.record(code === 0 || this.stopping ? 'stopped' : 'crashed');
    this.context.requestSync();
  }

  record(type: PodEvent['type'], details: Partial<PodEvent> = {}): void {
    const { spec, image } = this.config;
    const identity = { container: spec.name, containerId: this.id, image: spec.image };
    this.context.record({ type, ...identity, digest: image.digest, ...details });
  }

  private tagHas(word: string): boolean {
    return this.config.image.words.includes(word);
  }

  private run(launch: Launch): void {
    this.program = new ProgramProcess(launch);
    void this.program.ended.then((code) => this.end(code));
  }

  /** Only the readiness probe of a real program is run. */
  private async keepProbing(program: ProgramProcess): Promise<void> {
    const probe = this.config.spec.readinessProbe as Probe | undefined;
    if (!probe) return this.markProbesPassed();
    const { signal } = this.lifetime;
    for (let failures = 0; ; await pause((probe.periodSeconds ?? 10) * 1000, signal)) {
      program.adoptDaemon();
      failures = (await passes(probe, program, this.config.launch?.ip ?? '')) ? 0 : failures + 1;
      signal.throwIfAborted();
      if (failures === 0 && !this.probesPassed) this.markProbesPassed();
      if (failures === 0 || failures >= (probe.failureThreshold ?? 3)) {
        this.setFailing(failures > 0);
      }
    }
  }

  private async passProbes(): Promise<void> {
    const { startupProbe, readinessProbe, image = '' } = this.config.spec;
    const { signal } = this.lifetime;
    const each = this.context.knobs.ready / (startupProbe && readinessProbe ? 2 : 1);
    await pause(each, signal);
    if (startupProbe && readinessProbe) {
      this.started = true;
      this.context.onProbeChange();
      this.context.requestSync();
      await pause(each, signal);
    }
    await waitAtHolds(this.context, 'ready', image, signal);
    this.markProbesPassed();
    this.context.onProbeChange();
    if (startupProbe) this.context.requestSync();
  }

  /** The startup probe notices the new container at its next run, at worst a whole period later. */
  private async dropInheritedStart(): Promise<void> {
    await pause((this.config.spec.startupProbe?.periodSeconds ?? 10) * 1000, this.lifetime.signal);
    this.startInherited = false;
    this.context.onProbeChange();
  }

  private markProbesPassed(): void {
    this.startInherited = false;
    this.started = this.probesPassed = true;
    if (this.serving) this.record('ready');
    if (this.tagHas('flaky')) this.endAfter(this.context.knobs.flakyAfter, 1);
  }

  /** An exec probe on a dead container is an error, which the kubelet discards. */
  private failProbesLater(): void {
    const probe = this.config.spec.readinessProbe;
    if (!probe || probe.exec) return;
    const miss = (): void => {
      this.failedWhileStopping = true;
      this.context.onProbeChange();
    };
    setTimeout(miss, (probe.failureThreshold ?? 3) * (probe.periodSeconds ?? 10) * 1000);
  }

  private endAfter(ms: number, code: number): void {
    pause(ms, this.lifetime.signal).then(() => this.end(code), ignoreAbort);
  }
}
