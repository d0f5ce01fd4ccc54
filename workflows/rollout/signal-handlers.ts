import { CancellationScope, setHandler } from '@temporalio/workflow';
import type { SignalName } from '../../core/api/contract.js';
import { ignoredSignalsQuery } from '../ignored-signals.js';
import { onAdvance } from '../on-advance.js';
import {
  abortSignal,
  pauseSignal,
  resumeSignal,
  statusQuery,
  supersedeSignal,
} from '../signals.js';
import type { RolloutState } from './state.js';
import type { StatusPublisher } from './status-publisher.js';

/** A signal only changes the state. Acting on that is left to the main loop, which alone writes. */
export function setHandlers(state: RolloutState, publisher: StatusPublisher): void {
  const ignore = (signal: SignalName, why: string): void => {
    state.signalIgnored(signal, why);
    publisher.publish();
  };
  const abort = (why: string): void => {
    const { stall, paused } = state.stepState;
    if (state.isAborted && !stall && !paused) ignore('abort', 'it is rolling back');
    else state.abort(why);
  };

  setHandler(statusQuery, () => state.status());
  setHandler(ignoredSignalsQuery, () => state.ignoredSignals);
  setHandler(pauseSignal, () =>
    state.stepState.paused ? ignore('pause', 'it is paused') : state.pause(),
  );
  setHandler(resumeSignal, () =>
    state.stepState.paused ? state.resume() : ignore('resume', 'it is not paused'),
  );
  setHandler(abortSignal, () => abort('aborted'));
  setHandler(supersedeSignal, () => state.supersede());
  onAdvance(
    (payload) => {
      const why = state.advance(payload);
      if (why !== undefined) ignore('advance', why);
    },
    (why) => ignore('advance', why),
  );
  CancellationScope.current().cancelRequested.catch(() => {
    state.cancelRequested();
    abort('cancelled');
  });
}
