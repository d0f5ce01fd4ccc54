import type { Admission } from '../core/guard/next-step.js';
import type { GuardProbe } from './guard-probe.js';
import type { GuardWatches } from './guard-watches.js';

/** Whether the guard works: its admission policies exist, and the probe has seen them act. */
export class GuardAdmission {
  constructor(
    private readonly guards: GuardWatches,
    private readonly probe: GuardProbe,
  ) {}

  get now(): Admission {
    const { notInstalled } = this.guards;
    if (notInstalled) this.probe.stop();
    return notInstalled ?? this.probe.admission;
  }

  /** The probe runs only once some workload wants a guard. */
  prove(): void {
    if (this.guards.isLive && !this.guards.notInstalled) this.probe.start();
  }

  stop(): void {
    this.probe.stop();
  }
}
