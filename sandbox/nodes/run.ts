import { randomBytes } from 'node:crypto';
import type { Container, Resources } from '../../core/kube/objects.js';
import { type Image, imageIdOf } from './images.js';
import type { Happening } from './journal.js';
import { type Subject, ignoreAbort, passHolds, pause } from './subject.js';

export interface Creation {
  spec: Container;
  image: Image;
  env: Record<string, string>;
  restartCount: number;
  runsOnce: boolean;
  failing: boolean;
  /** It takes over `started` from the status of the container that it replaces. */
  inheritsStart: boolean;
}

/** One container, from its start to its exit. */
export class Run {
  readonly id = `containerd://${randomBytes(32).toString('hex')}`;
  readonly startedAt = Date.now();
  readonly imageId: string;
  resources: Resources;
  exit?: { code: number; at: number };
  /** Whether its startup probe, if any, has passed. */
  started: boolean;
  private inherited: boolean;
  private warm = false;
  private failing: boolean;
  private stopping = false;
  private missed = false;
  private probing = false;
  private readonly life = new AbortController();

  constructor(
    private readonly subject: Subject,
    readonly made: Creation,
  ) {
    this.imageId = imageIdOf(made.image, subject.knobs.imageId);
    this.resources = made.spec.resources ?? {};
    this.started = !made.spec.startupProbe;
    this.inherited = made.inheritsStart && !this.started;
    this.failing = made.failing || this.has('unready');
  }

  /** The truth. */
  get serving(): boolean {
    return this.warm && !this.failing && !this.stopping && !this.exit;
  }

  /** What the kubelet believes, which outlasts a stop until enough probes have failed. */
  get ready(): boolean {
    if (this.inherited && !this.made.spec.readinessProbe) return true;
    return this.warm && !this.failing && !this.missed;
  }

  get shownStarted(): boolean {
    return this.started || this.inherited;
  }

  begin(): void {
    const { spec, env, runsOnce } = this.made;
    const { knobs, faults, pod } = this.subject;
    this.record('started', { env, resources: this.resources });
    if (this.has('crash')) this.endAfter(knobs.crashAfter, 1);
    else if (runsOnce) this.endAfter(knobs.run, 0);
    if (this.inherited) this.disinherit().catch(ignoreAbort);
    const probed = spec.readinessProbe ?? spec.startupProbe;
    if (!probed && !faults.isHeld('ready', spec.image ?? '', pod.metadata.name)) this.warmUp();
  }

  /** Probes begin only once a status has carried this container's ID. */
  probe(): void {
    if (this.probing || this.warm || this.has('crash')) return;
    this.probing = true;
    this.passProbes().catch(ignoreAbort);
  }

  setFailing(failing: boolean): void {
    const before = this.serving;
    this.failing = failing;
    if (this.serving !== before) this.record(before ? 'unready' : 'ready');
    this.subject.probed();
  }

  resize(resources: Resources): void {
    this.resources = resources;
    this.record('resized', { resources });
  }

  async stop(signal: AbortSignal): Promise<void> {
    if (this.exit) return;
    this.life.abort();
    this.stopping = true;
    this.record('stopping');
    this.missProbes();
    await passHolds(this.subject, 'stop', this.made.spec.image ?? '', signal);
    await pause(this.subject.knobs.stop, signal);
    this.end(0);
  }

  end(code: number): void {
    if (this.exit) return;
    this.life.abort();
    this.exit = { code, at: Date.now() };
    this.record(code === 0 ? 'stopped' : 'crashed');
    this.subject.wake();
  }

  record(type: Happening['type'], details: Partial<Happening> = {}): void {
    const { spec, image } = this.made;
    const identity = { container: spec.name, containerId: this.id, image: spec.image };
    this.subject.record({ type, ...identity, digest: image.digest, ...details });
  }

  private has(word: string): boolean {
    return this.made.image.words.includes(word);
  }

  private async passProbes(): Promise<void> {
    const { startupProbe, readinessProbe, image = '' } = this.made.spec;
    const { signal } = this.life;
    const each = this.subject.knobs.ready / (startupProbe && readinessProbe ? 2 : 1);
    await pause(each, signal);
    if (startupProbe && readinessProbe) {
      this.started = true;
      this.subject.probed();
      this.subject.wake();
      await pause(each, signal);
    }
    await passHolds(this.subject, 'ready', image, signal);
    this.warmUp();
    this.subject.probed();
    if (startupProbe) this.subject.wake();
  }

  /** The startup probe notices the new container at its next run, at worst a whole period later. */
  private async disinherit(): Promise<void> {
    await pause((this.made.spec.startupProbe?.periodSeconds ?? 10) * 1000, this.life.signal);
    this.inherited = false;
    this.subject.probed();
  }

  private warmUp(): void {
    this.inherited = false;
    this.started = this.warm = true;
    if (this.serving) this.record('ready');
    if (this.has('flaky')) this.endAfter(this.subject.knobs.flakyAfter, 1);
  }

  /** An exec probe on a dead container is an error, which the kubelet discards. */
  private missProbes(): void {
    const probe = this.made.spec.readinessProbe;
    if (!probe || probe.exec) return;
    const miss = (): void => {
      this.missed = true;
      this.subject.probed();
    };
    setTimeout(miss, (probe.failureThreshold ?? 3) * (probe.periodSeconds ?? 10) * 1000);
  }

  private endAfter(ms: number, code: number): void {
    pause(ms, this.life.signal).then(() => this.end(code), ignoreAbort);
  }
}
