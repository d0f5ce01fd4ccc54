import { describe, vi } from 'vitest';
import type { Status } from '../../core/api/status.js';
import { type App, NEW, expect, noted, test, waitingAt } from './harness/index.js';

const steps = [1, 'pause', 2, 'pause'];
const ONCE = [`app-0 ${NEW}`, `app-1 ${NEW}`, `app-2 ${NEW}`];
const hooks = { beforeRollout: [{ exec: { command: ['true'] } }] };

/** Waits until the latest run has read its pods and has nothing to do but wait. */
async function atRest(app: App): Promise<Status> {
  await vi.waitFor(
    async () => {
      const { pendingActivities } = (await app.run.handle.describe()).raw;
      expect(pendingActivities).toMatchObject([{ activityType: { name: 'wait' } }]);
    },
    { timeout: 30_000, interval: 200 },
  );
  return app.run.status();
}

/** Each replaces the open run, which was started with `options`, by a new one. */
const INTERRUPTIONS: Record<string, (app: App, options: object) => Promise<unknown>> = {
  'a reset': (app) => app.reset(),
  'a reset that sends the signals again': (app) => app.reset({ resend: true }),
  'a reset by hand to the middle': (app) => app.reset({ nth: 3, resend: true }),
  async 'the loss of Temporal'(app, options) {
    const { checkpoint } = await app.run.memo();
    await app.until(() => app.hold!.progress!.revision >= checkpoint!.revision);
    await app.run.terminate();
    await app.rollout(options);
  },
};

describe.concurrent.for(Object.entries(INTERRUPTIONS))('after %s', ([name, interrupt]) => {
  test('a run waits at the same step, and no signal or hook counts twice', async ({ app }) => {
    const run = await app.rollout({ steps, hooks });
    await run.reaches(waitingAt(2));
    await run.advance({ id: 'first' });
    await run.reaches(waitingAt(4));
    await interrupt(app, { steps, hooks });
    expect(await atRest(app)).toMatchObject({ phase: 'Waiting', step: 4, updated: 2 });
    await run.advance({ id: 'first' });
    await run.resume();
    expect(await run.reaches(noted('resume ignored'))).toMatchObject({ step: 4, updated: 2 });
    await run.advance();
    await run.reaches('Succeeded');
    expect(app.restarts).toEqual(ONCE);
    // Whoever resets a run to the task that started a hook asks for that hook again.
    expect(app.hooks).toHaveLength(name.includes('middle') ? 2 : 1);
  });

  test('an unsigned advance passes no second pause', async ({ app }) => {
    const run = await app.rollout({ steps });
    await run.reaches(waitingAt(2));
    await run.advance();
    await run.reaches(waitingAt(4));
    await interrupt(app, { steps });
    expect(await atRest(app)).toMatchObject({ phase: 'Waiting', step: 4, updated: 2 });
  });

  test('a pause stays, and so does the partition that advance asked for', async ({ app }) => {
    const options = { steps: [1, 'pause'] };
    const run = await app.rollout(options);
    await run.reaches('Waiting');
    await run.advance({ to: 2 });
    await run.reaches(({ phase, updated }) => phase === 'Waiting' && updated === 2);
    await run.pause();
    await run.reaches('Paused');
    await interrupt(app, options);
    expect(await atRest(app)).toMatchObject({ phase: 'Paused', updated: 2 });
    await run.resume();
    expect(await run.reaches('Waiting')).toMatchObject({ updated: 2 });
    await run.advance();
    await run.reaches('Succeeded');
    expect(app.restarts).toEqual(ONCE);
  });

  test('a timer keeps its end', async ({ app }) => {
    const options = { steps: [1, '1h'] };
    const { waitsUntil } = await (await app.rollout(options)).reaches('Waiting');
    await interrupt(app, options);
    expect(await atRest(app)).toMatchObject({ phase: 'Waiting', waitsUntil: waitsUntil! });
  });

  test('a stall still awaits someone, although its cause has gone', async ({ app }) => {
    const run = await app.rollout({ steps });
    await run.reaches('Waiting');
    app.set({ failure: { why: 'a check failed' } });
    await run.reaches('Stalled');
    app.set({ failure: undefined });
    await interrupt(app, { steps });
    expect(await atRest(app)).toMatchObject({
      phase: 'Stalled',
      message: expect.stringContaining('a check failed'),
    });
  });

  test('an approved hand-over is not asked for again', async ({ app }) => {
    app.set({ needsApproval: true });
    const run = await app.rollout({ steps });
    await run.reaches(waitingAt(1));
    await run.advance();
    await run.reaches(waitingAt(2));
    await interrupt(app, { steps });
    await atRest(app);
    await run.advance();
    await run.reaches(waitingAt(4));
  });

  test('a rollback goes on', async ({ app }) => {
    const options = { steps: [2, 'pause'] };
    const run = await app.rollout(options);
    await run.reaches('Waiting');
    app.set({ slow: true });
    await run.abort();
    await app.until(() => app.restarts.length === 3);
    await interrupt(app, options);
    expect(await atRest(app)).toMatchObject({ phase: 'RollingBack' });
    app.set({ slow: false });
    expect((await run.reaches('RolledBack')).message).toBe('rolled back (aborted)');
    expect(app.restarts).toEqual([...ONCE.slice(0, 2), 'app-0 app:1', 'app-1 app:1']);
  });
});

describe.concurrent('a reset', () => {
  test('keeps an advance that came while Kubernetes was away', async ({ app }) => {
    const run = await app.rollout({ steps });
    await run.reaches(waitingAt(2));
    app.set({ outage: true });
    await run.handle.executeUpdate('advance');
    await app.reset();
    await run.handle.executeUpdate('pause');
    expect((await run.memo()).status).toMatchObject({ phase: 'Paused', step: 3, updated: 1 });
    app.set({ outage: false });
    await run.resume();
    await run.reaches(waitingAt(4));
  });

  test('takes an advance that follows it at once, and notifies nobody again', async ({ app }) => {
    const run = await app.rollout({ steps });
    await run.reaches(waitingAt(2));
    await app.until(() => app.notifications.length === 2);
    await app.reset();
    await run.advance();
    await run.reaches(waitingAt(4));
    await run.advance();
    await run.reaches('Succeeded');
    expect(app.notifications).toEqual(['Started', 'Waiting', 'Waiting', 'Succeeded']);
  });

  test('stalls a held workload whose request no longer passes', async ({ app }) => {
    const run = await app.rollout({ steps });
    await run.reaches(waitingAt(2));
    app.set({ refusal: 'Its annotation is invalid.' });
    await app.reset();
    expect(await run.reaches('Stalled')).toMatchObject({ step: 2, held: true });
    app.set({ refusal: undefined });
    await run.advance();
    await run.reaches(waitingAt(2));
    expect(app.restarts).toHaveLength(1);
  });

  test('after the hand-back of a rollback does not apply the change again', async ({ app }) => {
    const run = await app.rollout({ steps });
    await run.reaches('Waiting');
    await run.abort();
    await run.reaches('RolledBack');
    await app.reset();
    await run.reaches('RolledBack');
    expect(app.restarts).toEqual([`app-0 ${NEW}`, 'app-0 app:1']);
  });
});

describe.concurrent('a new workflow starts from the first step', () => {
  test.for([
    ['for another template', 'terminate', steps, 'app:3'],
    ['with other steps', 'terminate', [2, 'pause', 3, 'pause'], NEW],
    ['after supersede', 'supersede', steps, NEW],
  ])('%s', async ([, ending, newSteps, image], { app }) => {
    const run = await app.rollout({ steps });
    await run.reaches(waitingAt(2));
    await run.advance();
    await run.reaches(waitingAt(4));
    await run[ending]();
    await run.handle.result().catch(() => undefined);
    await app.rollout({ steps: newSteps }, image);
    expect(await atRest(app)).toMatchObject({ phase: 'Waiting', step: 2 });
  });
});

test.concurrent(
  'a rollout that outgrows its history continues as new, with its step and counts',
  async ({ app }) => {
    const run = await app.rollout({ steps });
    await run.reaches('Waiting');
    const runId = async () => (await run.handle.describe()).runId;
    const first = await runId();
    const { template, change } = await run.memo();
    expect(change).toBe('app:1 → app:2');
    // Each ignored signal is two events.
    while ((await runId()) === first) {
      await Promise.all(Array.from({ length: 100 }, () => run.resume()));
      expect(await run.status()).toMatchObject({ phase: 'Waiting', step: 2 });
    }
    expect(await run.memo()).toMatchObject({ template, change });
    await run.advance({ step: 2 });
    expect(await run.reaches(waitingAt(4))).toMatchObject({ inPlace: 2 });
    // A reset must not go back to the state that this run was handed.
    await app.reset();
    expect(await atRest(app)).toMatchObject({ phase: 'Waiting', step: 4 });
    await run.abort();
    await run.reaches('RolledBack');
    expect(app.notifications).toEqual(['Started', 'Waiting', 'Waiting', 'RolledBack']);
  },
);
