import { describe } from 'vitest';
import { stringify } from 'yaml';
import { expect, statefulSet, test } from '../../harness/index.js';
import { file, json, stayput, text, writesOf } from './stayput.js';

describe.concurrent('rollout', () => {
  test('is planned, followed to its end, listed and undone', async ({ cluster, expect }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const before = await cache.identities();
    expect(await json(cluster, 'status sts/cache')).not.toHaveProperty('run');

    const plan = await text(cluster, 'plan statefulset cache --image app=cache:2 --steps 1,pause');
    expect(plan).toContain('containers[app].image: cache:1 → cache:2');
    expect(plan).toMatch(/cache-1 +n\d +in place +image of app/);
    expect(writesOf(cluster)).toEqual([]);

    const log = await text(cluster, 'rollout sts/cache --image app=cache:2 --reason CVE\x1b[2J-1');
    expect(log).toContain('cache-0: Updated (in place');
    expect(log).toMatch(/Succeeded: .*\n$/);
    expect(await cache.identities()).toEqual(before);
    await cache.keptPromises();

    expect(await text(cluster, 'status sts/cache')).toMatch(/Succeeded[^]*Reason: CVE-1/);
    expect(await json(cluster, 'undo sts/cache')).toMatchObject({ phase: 'Succeeded', inPlace: 2 });
    expect(await cache.images()).toEqual(['cache:1', 'cache:1']);

    const history = await text(cluster, 'history sts/cache');
    expect(history).toMatch(/3 \(current\) .*app=cache:1/);
    expect(history).toMatch(/\n2 +rollout +Succeeded .*CVE-1/);
    await expect
      .poll(() => json(cluster, 'list'), { timeout: 20_000 })
      .toMatchObject([{ target: cache.target, phase: 'Succeeded' }]);
    await text(cluster, 'undo sts/cache --to-revision 2');
    expect(await cache.images()).toEqual(['cache:2', 'cache:2']);
  });

  test('outlives Ctrl-C, attaches when asked again, and obeys signals', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet());
    const line = 'rollout sts/cache --image app=cache:2 --steps 1,pause';
    const following = stayput(cluster, line);
    await following.prints('Waiting');
    following.kill('SIGINT');
    expect(await following).toMatchObject({
      code: 130,
      stderr: expect.stringContaining('goes on'),
    });

    const again = await json(cluster, `${line} --reason retry --detach`);
    expect(again).toMatchObject({ attached: true, phase: 'Waiting', step: 2, updated: 1 });
    const watching = stayput(cluster, 'status sts/cache --watch -o json');
    await watching.prints('Waiting');

    expect(await text(cluster, 'advance sts/cache --step 3', 2)).toContain('advance ignored');
    await text(cluster, 'advance sts/cache --step 2 --to 2');
    expect(await json(cluster, 'wait sts/cache --until waiting')).toMatchObject({ updated: 2 });
    expect(await text(cluster, 'wait sts/cache --timeout 1s', 1)).toContain('Gave up waiting');
    expect(await json(cluster, 'pause sts/cache')).toMatchObject({ signal: 'pause' });
    await text(cluster, 'resume sts/cache');
    await text(cluster, 'advance sts/cache');
    expect(await json(cluster, 'wait sts/cache')).toMatchObject({ phase: 'Succeeded', updated: 3 });

    const { code, stdout } = await watching;
    const phases = stdout
      .trim()
      .split('\n')
      .map((each) => JSON.parse(each).phase);
    expect([code, phases[0], phases.at(-1)]).toEqual([0, 'Waiting', 'Succeeded']);
    await cache.keptPromises();
  });

  test('exits 1 at a stall and after a rollback', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const log = await text(cluster, 'rollout sts/cache --image app=cache:2-crash --timeout 3s', 1);
    expect(log).toMatch(/cache-1: Failed[^]*Stalled/);
    expect(await json(cluster, 'status sts/cache')).toMatchObject({ phase: 'Stalled' });
    await text(cluster, 'abort sts/cache');
    expect(await json(cluster, 'wait sts/cache', 1)).toMatchObject({ phase: 'RolledBack' });
    expect(await cache.images()).toEqual(['cache:1', 'cache:1']);
    expect(await text(cluster, 'abort sts/cache', 2)).toContain('No rollout');
  });

  test('gives way to another only with --supersede, and only to a sound one', async ({
    cluster,
  }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const first = await cache.rollout({ images: { app: 'cache:2' } }, { steps: [1, 'pause'] });
    await first.reaches('Waiting');
    const following = stayput(cluster, 'rollout sts/cache --image app=cache:2 --steps 1,pause');
    await following.prints('Waiting');

    const refusal = await text(cluster, 'rollout sts/cache --image app=cache:3', 2);
    expect(refusal).toMatch(/different rollout.*cache:2.*--supersede/);
    await text(cluster, 'rollout sts/cache --image typo=cache:3 --supersede', 2);
    expect((await first.status()).phase).toBe('Waiting');

    await text(cluster, 'rollout sts/cache --image app=cache:3 --supersede');
    expect(await following).toMatchObject({
      code: 1,
      stdout: expect.stringContaining('Superseded'),
    });
    expect(await cache.images()).toEqual(['cache:3', 'cache:3']);
  });

  test('that was terminated says so, and release hands back', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const run = await cache.rollout({ images: { app: 'cache:2' } }, { steps: [1, 'pause'] });
    await run.reaches('Waiting');
    await run.terminate();
    expect(await text(cluster, 'status sts/cache')).toMatch(/Terminated[^]*stayput release/);
    expect(await json(cluster, 'wait sts/cache', 1)).toMatchObject({ phase: 'Terminated' });
    expect(await text(cluster, 'release sts/cache', 2)).toContain('force');
    expect(await json(cluster, 'release sts/cache --force')).toMatchObject({ held: false });
    await cache.ready();
    expect(await cache.images()).toEqual(['cache:2', 'cache:2']);
  });

  test('that was cancelled reads as rolled back', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const run = await cache.rollout({ images: { app: 'cache:2' } }, { steps: [1, 'pause'] });
    await run.reaches('Waiting');
    await run.cancel();
    await run.result();
    const status = await json(cluster, 'status sts/cache');
    expect(status).toMatchObject({ phase: 'RolledBack', run: { state: 'Cancelled' } });
    expect(status.pods).toHaveLength(2);
  });

  test("takes kubectl's own output on standard input, and a UTF-16 spec", async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 1, claims: ['data'] }));
    const spec = file(
      cluster,
      'spec.yaml',
      Buffer.from('\uFEFFstrategy: inplaceonly\r\n', 'utf16le'),
    );
    for (const [format, from, to] of [
      ['yaml', 'cache:1', 'cache:2'],
      ['kyaml', 'cache:2', 'cache:3'],
    ]) {
      const got = await cluster.run(
        'kubectl',
        ['get', 'sts', '-n', cluster.namespace, '-o', format],
        { env: { KUBECTL_KYAML: 'true' } },
      );
      const stdin = got.stdout.replace(from, to);
      const status = await json(cluster, `rollout -f - --spec ${spec}`, 0, {
        stdin,
        namespace: false,
      });
      expect(status).toMatchObject({ target: cache.target, inPlace: 1 });
      expect(await cache.images()).toEqual([to]);
    }
  });

  test('of a file waits until its config is said to be applied', async ({ cluster }) => {
    const version = (checksum: string) =>
      statefulSet({
        replicas: 1,
        annotations: { 'checksum/conf': checksum },
        podSpec: { volumes: [{ name: 'conf', secret: { secretName: 'conf' } }] },
      });
    const cache = await cluster.deploy(version('a'));
    const secret = {
      apiVersion: 'v1',
      kind: 'Secret',
      metadata: { name: 'conf' },
      stringData: { key: 'hunter2' },
    };
    const chart = file(
      cluster,
      'chart.yaml',
      `${stringify(secret)}---\n${stringify(version('b'))}`,
    );

    const refused = expect.stringMatching(/checksum\/conf.*Secret conf.*--workload-only/);
    expect(await json(cluster, `plan -f ${chart}`)).toMatchObject({
      refused,
      notApplied: ['Secret conf'],
    });
    expect(await json(cluster, `rollout -f ${chart}`, 2)).toMatchObject({ message: refused });
    expect(writesOf(cluster)).toEqual([]);

    expect(await text(cluster, `rollout -f ${chart} --workload-only`)).toContain(
      'Not applied: Secret conf',
    );
    const [started] = (await cache.attach().history()).events ?? [];
    const sent = Buffer.from(
      started.workflowExecutionStartedEventAttributes!.input!.payloads![0].data!,
    ).toString();
    expect(sent).toContain('checksum/conf');
    expect(sent).not.toContain('hunter2');
  });
});
