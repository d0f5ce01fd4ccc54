import { CancellationScope, setDefaultSignalHandler, setHandler } from '@temporalio/workflow';
import { SIGNALS } from '../../core/api/status.js';
import { isStatusSummary } from '../../core/progress/fleet-member.js';
import type { EarlierFleet } from '../../core/progress/saved-fleet.js';
import { SignalLog } from '../../core/progress/signal-log.js';
import { type Progress, progressSignal, statusQuery } from '../signals.js';
import { type Delivery, Steering } from '../steering.js';
import type { FleetState } from './state.js';
import { PLANNING, statusOf } from './status.js';

/** A fleet's signals, Updates and queries. Signals wait, in order, until it knows where it is. */
export class FleetHandlers {
  private state?: FleetState;
  private readonly waiting: Delivery[] = [];
  private readonly steering: Steering;

  constructor() {
    const log = (): SignalLog => this.state?.signals ?? new SignalLog();
    this.steering = new Steering(
      {
        get log() {
          return log();
        },
        step: () => this.state?.wave ?? 0,
        whyTooLate: () => this.state?.ending && 'it has ended',
        apply: (signal) => this.state?.receive(signal),
        ignored: (name, why) => this.state?.noteIgnored(name, why),
        counted: () => undefined,
      },
      (delivery) => (this.state ? this.steering.take(delivery) : void this.waiting.push(delivery)),
    );
    this.steering.handle(...SIGNALS);
    setHandler(statusQuery, () => (this.state ? statusOf(this.state) : PLANNING), {
      description: "The phase, the wave and every member's state.",
    });
  }

  attach(state: FleetState, earlier: EarlierFleet | undefined): void {
    this.state = state;
    hearMembers(state);
    if (earlier?.isCancelled) state.markCancelled();
    if (earlier) this.steering.takeEarlier(earlier);
    for (const delivery of this.waiting.splice(0)) this.steering.take(delivery);
    CancellationScope.current().cancelRequested.catch(() => state.cancel());
  }
}

function hearMembers({ members }: FleetState): void {
  const onProgress = (progress?: Progress): void => {
    const member = members.find(({ id }) => id === progress?.id);
    if (isStatusSummary(progress?.status)) member?.reported(progress);
  };
  setHandler(progressSignal, onProgress, { description: 'Sent by each member as it goes.' });
  // Members add their phase to the signal's name, which is all that the Temporal UI shows.
  setDefaultSignalHandler((name, progress) => {
    if (name.split(':')[0] === progressSignal.name) onProgress(progress as Progress | undefined);
  });
}
