import { CancellationScope, patched, setHandler } from '@temporalio/workflow';
import { advance } from '../../core/progress/step-state.js';
import { onAdvance } from '../on-advance.js';
import {
  abortSignal,
  pauseSignal,
  resumeSignal,
  statusQuery,
  supersedeSignal,
} from '../signals.js';
import type { State } from './state.js';
import type { StatusPublisher } from './status-publisher.js';

/** Signals only change the course. Acting on it is left to the one loop that writes. */
export function listen(state: State, publisher: StatusPublisher): void {
  let ignored = 0;
  const ignore = (signal: string, why: string): void => {
    state.note(`${signal} ignored: ${why}${ignored++ > 0 ? ` (${ignored} ignored so far)` : ''}`);
    publisher.publish();
  };
  const tryAgain = (): void => {
    if (!state.course.stall || !state.saved.goal) return;
    const { kept } = state;
    kept.retriedAt = Date.now();
    // A hand-off from before the stall says nothing about who leads now.
    const holds = ([key, hook]: [string, unknown]): boolean =>
      hook === 'running' || (hook === 'passed' && key.startsWith('afterReady'));
    kept.hooks = Object.fromEntries(Object.entries(kept.hooks).filter(holds));
  };
  const abort = (why: string): void => {
    const { course } = state;
    if (course.abort !== undefined && !course.stall && !course.paused)
      return ignore('abort', 'it is rolling back');
    if (course.abort !== undefined) tryAgain();
    const cause = course.stall ? `${why} after a stall: ${course.stall.why}` : why;
    state.steer({ abort: course.abort ?? cause, stall: undefined, paused: false });
  };

  setHandler(statusQuery, () => state.status());
  setHandler(pauseSignal, () =>
    state.course.paused ? ignore('pause', 'it is paused') : state.steer({ paused: true }),
  );
  setHandler(resumeSignal, () =>
    state.course.paused ? state.steer({ paused: false }) : ignore('resume', 'it is not paused'),
  );
  setHandler(abortSignal, () => abort('aborted'));
  setHandler(supersedeSignal, () => state.steer({ superseded: true }));
  onAdvance(
    (payload) => {
      const course = advance(state.course, payload, state.saved.total);
      if (typeof course === 'string') return ignore('advance', course);
      tryAgain();
      state.steer({
        ...course,
        catchingUp: course.catchingUp && patched('catch-up-after-foreign-change'),
      });
    },
    (why) => ignore('advance', why),
  );
  CancellationScope.current().cancelRequested.catch(() => {
    state.saved.cancelled = true;
    abort('cancelled');
  });
}
