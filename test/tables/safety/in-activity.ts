import { setTimeout as sleep } from 'node:timers/promises';
import { Context } from '@temporalio/activity';
import { vi } from 'vitest';

/** Lets the test call an activity's function, as Temporal's worker would. */
export function inActivity(cancellationSignal = new AbortController().signal): void {
  const context = { info: { namespace: 'default' }, log: { warn: vi.fn() }, cancellationSignal };
  vi.spyOn(Context, 'current').mockReturnValue({ ...context, sleep } as unknown as Context);
}
