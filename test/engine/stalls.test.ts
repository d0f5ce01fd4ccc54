import { describe } from 'vitest';
import { NEW, expect, noted, test, waitingAt } from './harness/index.js';

const crash = { why: 'app-0 is crashing' };

describe.concurrent('a failure', () => {
  test('stalls with its evidence, tells people once, and advance tries again', async ({ app }) => {
    app.set({ failure: crash });
    const run = await app.rollout();
    expect(await run.reaches('Stalled')).toMatchObject({
      message:
        '0 of 3 updated; app-0 is crashing. Send advance to try again, or abort to roll back.',
      evidence: [{ pod: 'app-0' }],
    });
    app.set({ failure: undefined });
    await run.resume();
    expect(await run.reaches(noted('resume ignored'))).toMatchObject({ phase: 'Stalled' });
    await run.advance();
    expect((await run.reaches('Succeeded')).evidence).toBeUndefined();
    expect(app.notifications).toEqual(['Started', 'Stalled', 'Succeeded']);
  });

  test.for([
    ['of the new template', false, 'RolledBack'],
    ["that is someone else's", true, 'Stalled'],
  ])('%s, under onFailure: Rollback', async ([, external, phase], { app }) => {
    const run = await app.rollout({ steps: [1, 'pause'], onFailure: 'Rollback' });
    await run.reaches('Waiting');
    app.set({ failure: { ...crash, external } });
    expect((await run.reaches(phase)).message).toContain(crash.why);
    expect(app.images[0]).toBe(external ? NEW : 'app:1');
  });

  test("that is someone else's becomes the cause of a stall", async ({ app }) => {
    app.set({ failure: { why: 'helm changed the template', external: true } });
    const run = await app.rollout({ steps: [1, 'pause'] });
    await run.reaches('Stalled');
    app.set({ failure: { why: 'kubectl removed the hold', external: true } });
    await run.reaches(({ phase, message }) => phase === 'Stalled' && message.includes('kubectl'));
    app.template = 'app:3';
    app.set({ failure: undefined });
    await run.advance();
    await run.reaches(waitingAt(2));
    expect(app.restarts).toEqual([`app-0 ${NEW}`]);
  });

  test('abort only stalls where rollback is Never', async ({ app }) => {
    const run = await app.rollout({ steps: [1, 'pause'], rollback: 'Never' });
    await run.reaches('Waiting');
    await run.abort();
    expect(await run.reaches('Stalled')).toMatchObject({ accepts: ['advance'], updated: 1 });
  });
});

describe.concurrent('a run whose workload is deleted ends', () => {
  test.for([
    ['at a pause', [1, 'pause'], undefined, 'Waiting'],
    ['at a timer', [1, '1d'], undefined, 'Waiting'],
    ['at a stall', [], crash, 'Stalled'],
  ])('%s', async ([, steps, failure, phase], { app }) => {
    app.set({ failure });
    const run = await app.rollout({ steps });
    await run.reaches(phase);
    app.set({ deleted: true });
    expect(await run.reaches('Superseded')).toMatchObject({
      held: false,
      message: 'superseded; the workload has been deleted',
    });
  });

  test('as rolled back, if it had been aborted', async ({ app }) => {
    const run = await app.rollout({ steps: [1, 'pause'] });
    await run.reaches('Waiting');
    app.set({ outage: true });
    await run.abort();
    await run.reaches('RollingBack');
    app.set({ outage: false, deleted: true });
    expect((await run.reaches('RolledBack')).message).toContain('nothing to roll back');
  });
});
