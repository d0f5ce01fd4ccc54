import { AsyncResource } from 'node:async_hooks';
import pLimit from 'p-limit';

export const TURNS_AT_ONCE = 16;
/** An activity that takes this long is waiting, as for a pod that does not answer a command. */
export const LONGEST_TURN_MS = 5000;

export type InTurn = <T>(work: () => Promise<T>) => Promise<T>;

/** Starts work in order, a few at a time. Work that outlasts its turn goes on beside the rest. */
export function createTurns(): InTurn {
  const limit = pLimit(TURNS_AT_ONCE);
  return (work) =>
    new Promise((resolve, reject) => {
      // Without the binding, queued work would run in the context of the activity before it.
      const start = AsyncResource.bind(work);
      const takeTurn = (): Promise<void> =>
        new Promise((endTurn) => {
          const timer = setTimeout(endTurn, LONGEST_TURN_MS);
          void start()
            .then(resolve, reject)
            .finally(() => {
              clearTimeout(timer);
              endTurn();
            });
        });
      void limit(takeTurn);
    });
}
