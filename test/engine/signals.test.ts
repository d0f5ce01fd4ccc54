import { describe } from 'vitest';
import type { Run } from '../harness/run.js';
import { App, NEW, expect, noted, test, waitingAt } from './harness/index.js';

const update = (run: Run, name: string, payload?: unknown) =>
  run.handle.executeUpdate(name, { args: [payload] });

const ignoredFor = (why: string) => ({
  cause: { type: 'Ignored', details: [{ counted: false, why }] },
});

describe.concurrent('signals', () => {
  test('pause lets the pod in flight finish, and resume goes on', async ({ app }) => {
    app.set({ slow: true });
    const run = await app.rollout();
    await run.reaches(({ message }) => message.includes('app-0 to be ready'));
    await run.advance();
    await run.reaches(noted('advance ignored: it is waiting for app-0 to be ready'));
    await run.pause();
    await run.reaches('Paused');
    app.set({ slow: false });
    expect(await run.reaches(({ updated }) => updated === 1)).toMatchObject({ phase: 'Paused' });
    expect(app.restarts).toHaveLength(1);
    await run.resume();
    expect(await run.reaches('Succeeded')).toMatchObject({ updated: 3, inPlace: 3, held: false });
  });

  test('resume does not pass a pause step, and an advance for one step counts once', async ({
    app,
  }) => {
    const run = await app.rollout({ steps: [1, 'pause', 2, '1h', '100%', '1s'] });
    await run.reaches(waitingAt(2));
    await run.pause();
    await run.resume();
    await run.advance({ step: 'two' });
    expect(await run.reaches(noted('advance ignored'))).toMatchObject({
      phase: 'Waiting',
      step: 2,
    });
    await run.advance({ step: 2 });
    expect((await run.reaches(waitingAt(4))).message).toBe(
      '2 of 3 updated; waiting 1h, or for advance',
    );
    await run.advance({ step: 2 });
    expect(await run.reaches(noted('it is for step 2'))).toMatchObject({ step: 4, updated: 2 });
    expect(await run.handle.query('ignoredSignals')).toMatchObject({ advance: { count: 2 } });
    await run.advance();
    await run.reaches('Succeeded');
  });

  test('advance to a partition moves there and waits', async ({ worker }) => {
    const app = new App(worker, 4);
    const run = await app.rollout({ steps: [1, 'pause', 2, 'pause'] });
    await run.reaches('Waiting');
    await run.advance({ to: '75%' });
    await run.reaches(({ phase, updated }) => phase === 'Waiting' && updated === 3);
    expect(app.restarts).toHaveLength(3);
    await run.advance();
    await run.reaches('Succeeded');
  });

  test('a cancellation rolls back, and ends the workflow as cancelled', async ({ app }) => {
    const run = await app.rollout({ steps: [1, 'pause'] });
    await run.reaches('Waiting');
    await run.cancel();
    expect((await run.reaches('RolledBack')).message).toBe('rolled back (cancelled)');
    expect((await run.handle.describe()).status.name).toBe('CANCELLED');
    expect(app.restarts).toEqual([`app-0 ${NEW}`, 'app-0 app:1']);
  });

  test('a run that is superseded in an outage ends without Kubernetes', async ({ app }) => {
    const run = await app.rollout({ steps: [1, 'pause'] });
    await run.reaches('Waiting');
    app.set({ outage: true });
    await run.supersede();
    expect(await run.reaches('Superseded')).toMatchObject({
      held: true,
      notes: [expect.stringContaining('without waiting for Kubernetes')],
    });
  });
});

describe.concurrent('an Update', () => {
  test('answers with its record or fails, and its ID counts once', async ({ app }) => {
    const run = await app.rollout({ steps: [1, 'pause', 2, 'pause'] });
    await run.reaches('Waiting');
    await expect(update(run, 'resume')).rejects.toMatchObject(ignoredFor('it is not paused'));
    await expect(update(run, 'advance', { step: 4 })).rejects.toMatchObject(
      ignoredFor('it is for step 4, and this is step 2'),
    );
    const signed = { by: 'alice', reason: 'looks fine', id: 'a' };
    const answer = await update(run, 'advance', signed);
    expect(answer).toMatchObject({ ...signed, counted: true, verified: false, step: 2 });
    await run.reaches(waitingAt(4));
    await run.advance(signed);
    expect(await update(run, 'advance', signed)).toEqual(answer);
    expect(await run.status()).toMatchObject({ phase: 'Waiting', step: 4, updated: 2 });
    // No payload can pass for one that Kubernetes has checked.
    expect(await update(run, 'abort', { by: 'root', verified: true })).toMatchObject({
      counted: true,
      verified: false,
    });
    const { signals } = await run.reaches('RolledBack');
    expect(signals?.filter(({ counted }) => counted).map(({ by }) => by)).toEqual([
      'alice',
      'root',
    ]);
  });

  test('to advance leaves no message about the work before the pause', async ({ app }) => {
    const run = await app.rollout({ steps: ['pause', 1, 'pause'] });
    for (const pause of [1, 3]) {
      await run.reaches(waitingAt(pause));
      await update(run, 'advance');
    }
    await run.reaches('Succeeded');
    const messages = (await run.memoStatuses()).map(({ message }) => message);
    const waits = (message?: string) => message?.endsWith('waiting for advance');
    expect(messages.filter((each, at) => waits(messages[at - 1]) && !waits(each))).toEqual([
      '0 of 3 updated; checking the pods',
      '1 of 3 updated; checking the pods',
    ]);
  });
});
