import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { describe, vi } from 'vitest';
import type { Phase } from '../../core/api/status.js';
import { PATIENCE_MS } from '../harness/changes.js';
import { type Cluster, type Run, expect, statefulSet, test } from '../harness/index.js';
import { deployManaged, startedFor } from '../sandbox/managed/managing.js';

const CHROMIUM = (process.env.PATH ?? '')
  .split(delimiter)
  .flatMap((folder) => ['chromium', 'chromium-browser'].map((name) => join(folder, name)))
  .find(existsSync);

const IMAGE = 'europe-west4-docker.example/acme-production-platform/storage-images/cache';
const REASON = 'The fix for a use-after-free in *scripting*, which OPS-4411 asks for <by Friday>';
/** As the manual gives it. */
const NEEDS_SOMEONE = 'StayputNeeds IS NOT NULL AND ExecutionStatus = "Running"';
const to = (tag: string) => ({ images: { app: `${IMAGE}:${tag}` } });

async function openBrowser(cluster: Cluster) {
  const browser = await chromium.launch({ executablePath: CHROMIUM });
  cluster.afterwards(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1800, height: 1200 } });
  page.setDefaultTimeout(PATIENCE_MS);
  return page;
}

test.skipIf(!CHROMIUM)(
  'in a browser, the one stalled run among twenty is found, with its cause, change and approver',
  { timeout: 300_000 },
  async ({ cluster }) => {
    const deploy = (name: string) =>
      cluster.deploy(statefulSet({ name, replicas: 1, image: `${IMAGE}:7.2.4-debian-12-r9` }));
    const others = Array.from({ length: 19 }, async (_, index) => {
      const other = await deploy(`cache-${index}`);
      if (index === 0) return (await other.rollout({ images: { nope: 'x:1' } })).reaches('Refused');
      const run = await other.rollout(to('7.4.1'), { steps: index < 6 ? [] : ['pause'] });
      await run.reaches(index < 6 ? 'Succeeded' : 'Waiting');
      if (index === 6) await run.abort().then(() => run.reaches('RolledBack'));
    });
    await Promise.all(others);
    const sessions = await deploy('sessions');
    const options = { steps: ['pause'], reason: REASON };
    const run = await sessions.rollout(to('7.4.1-debian-12-r2-crash'), options);
    await run.reaches('Waiting');
    await cluster.kubectl('wait', '--for=create', 'stay/statefulset-sessions');
    await cluster.kubectl(
      'wait',
      '--for=jsonpath={.status.phase}=Waiting',
      'stay/statefulset-sessions',
    );
    await cluster.stayput([
      'advance',
      'sts/sessions',
      '--via=kubernetes',
      '--reason=staging is fine, see OPS_77',
    ]);
    await run.reaches('Stalled');
    await run.handle.executeUpdate('advance', { args: [{ comment: 'go' }] }).catch(() => undefined);
    // The list is written after the workflow's own state.
    const stalled = `StayputNamespace = '${cluster.namespace}' AND StayputPhase = 'Stalled'`;
    await vi.waitFor(
      async () => expect(await cluster.workflows(stalled)).toHaveLength(1),
      PATIENCE_MS,
    );

    const page = await openBrowser(cluster);
    const filter = async (attribute: string, value: string, count: RegExp) => {
      await page.getByRole('button', { name: 'Add Filter' }).click();
      await page.getByRole('menuitem', { name: attribute }).click();
      await page.getByRole('textbox', { name: 'Value' }).fill(value);
      await page.getByRole('button', { name: 'Apply' }).click();
      await page.getByRole('heading', { name: count }).waitFor();
    };
    await page.goto(`${cluster.sandbox.uiUrl}/namespaces/default/workflows`);
    await filter('StayputNamespace', cluster.namespace, /^20 Workflows/);
    await page.getByTestId('workflows-summary-table-configuration-button').click();
    await page.getByRole('button', { name: 'Add StayputPhase column' }).click();
    await page.getByRole('button', { name: 'Close Workflows Table configuration' }).click();
    for (const phase of ['Stalled', 'Refused', 'RolledBack']) {
      await page.getByRole('cell', { name: phase, exact: true }).waitFor();
    }
    await filter('StayputPhase', 'Stalled', /^1 Workflow/);
    await page.getByRole('link', { name: run.handle.workflowId }).click();
    await page
      .getByText(/^\s*stalled/)
      .first()
      .waitFor();
    await page
      .getByText(/RolloutAdvanced.*staging is fine, see OPS_77/)
      .first()
      .waitFor();
    await page
      .getByText(/advance ignored: .*comment/)
      .first()
      .waitFor();
    await page.getByRole('tab', { name: 'User Metadata' }).click();
    const details = page.frameLocator('iframe[src*="Stalled"]').locator('body');
    await details.getByText('Signals received').waitFor();
    const text = await details.innerText();
    expect(text).toContain(`sessions-0 has app crashing on ${IMAGE}:7.4.1-debian-12-r2-crash`);
    expect(text).toContain('app exited with code 1');
    expect(text).toContain(`${IMAGE}:7.2.4-debian-12-r9 → ${IMAGE}:7.4.1-debian-12-r2-crash`);
    expect(text).toContain(`Reason: ${REASON}`);
    expect(text).toContain('advance by admin (verified by Kubernetes): staging is fine');
    expect(text).toMatch(/has the unknown key .comment.\. It may have step, to, by, reason/);
  },
);

describe.concurrent('Current Details', () => {
  type Described = { name: string; description?: string }[];
  const metadataOf = (run: Run) =>
    run.handle.query<{ currentDetails: string; definition: { signalDefinitions: Described } }>(
      '__temporal_workflow_metadata',
    );
  const detailsOf = async (run: Run) => (await metadataOf(run)).currentDetails.replaceAll('\\', '');

  test('tell when a timer ends, what was ignored, and of a termination', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const run = await cache.rollout(to('2'), { steps: [1, '1h'] });
    const { waitsUntil } = await run.reaches('Waiting');
    await expect(run.handle.executeUpdate('resume', { args: [{ by: 'bob' }] })).rejects.toThrow();
    const waiting = await detailsOf(run);
    expect(waiting).toContain(
      `It goes on by itself at ${waitsUntil!.slice(0, 19).replace('T', ' ')}`,
    );
    expect(waiting).toContain(`rollout StatefulSet ${cluster.namespace}/cache`);
    expect(waiting).toContain('resume by bob (claimed). Ignored, since it is not paused');
    const { signalDefinitions } = (await metadataOf(run)).definition;
    expect(signalDefinitions.filter(({ description }) => description)).toHaveLength(6);

    await run.terminate();
    expect(await detailsOf(run)).toMatch(/only while the run is Running.*terminated.*held/);
  });

  test('of a managed run say which write started it', async ({ cluster }) => {
    const worker = await cluster.startWorker();
    const cache = await deployManaged(cluster, 'StatefulSet', { steps: ['pause'] });
    const metadata = { annotations: { 'kubernetes.io/change-cause': 'release 7' } };
    const spec = { template: { spec: { containers: [{ name: 'app', image: 'app:2' }] } } };
    await cache.untilLaterSecond();
    await cache.patch({ metadata, spec }, 'helm');
    const run = await startedFor(cache, worker);
    await run.reaches('Waiting');
    expect(await detailsOf(run)).toMatch(/Started by a write .* by helm at 20.* UTC: release 7/);
  });

  test("of a plan have the plan, which is among the workload's runs", async ({
    cluster,
    expect,
  }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 2 }));
    const plan = await cache.start('plan', { change: to('2'), steps: [1, 'pause'] });
    await plan.handle.result();
    const details = await detailsOf(plan);
    expect(details).toContain('2 pods: 2 in place');
    expect(details).toContain(`containers[app].image: cache:1 → ${IMAGE}:2`);
    expect(details).toContain('cache-1');
    const ofWorkload = `StayputWorkload = '${cluster.namespace}/statefulset/cache'`;
    await expect
      .poll(() => cluster.workflows(ofWorkload), { timeout: PATIENCE_MS })
      .toHaveLength(1);
  });

  test('give the cause of a refusal, and offer replace no rollback', async ({ cluster }) => {
    const cache = await cluster.deploy(statefulSet({ replicas: 1 }));
    const refused = await cache.rollout({ images: { nope: 'x:1' } });
    await refused.reaches('Refused');
    expect(await detailsOf(refused)).toMatch(/^\*\*Refused\*\*.*has no container nope/);
    const replacing = await cache.start('replace', { pods: ['cache-0'], minReady: '1h' });
    await replacing.reaches(({ message }) => message.includes('waiting'));
    const details = await detailsOf(replacing);
    expect(details).toContain('`abort` to stop');
    expect(details).not.toContain('roll back');
  });
});

test('one query finds the runs that need someone, and no timer', async ({ cluster, expect }) => {
  const reaching = async (name: string, tag: string, steps: (string | number)[], phase: Phase) => {
    const workload = await cluster.deploy(statefulSet({ name, replicas: 1 }));
    const run = await workload.rollout(to(tag), { steps });
    await run.reaches(phase);
    return run;
  };
  const [, paused, , , terminated] = await Promise.all([
    reaching('timer', '2', ['1h'], 'Waiting'),
    reaching('paused', '2', ['1h'], 'Waiting'),
    reaching('canary', '2', ['pause'], 'Waiting'),
    reaching('stalled', '2-crash', [], 'Stalled'),
    reaching('terminated', '2', ['pause'], 'Waiting'),
  ]);
  await Promise.all([paused.pause(), terminated.terminate()]);
  const found = async () => {
    const runs = await cluster.workflows(
      `StayputNamespace = '${cluster.namespace}' AND ${NEEDS_SOMEONE}`,
    );
    return runs.map(({ execution }) => execution?.workflowId?.split('/').at(-1)).sort();
  };
  await expect.poll(found, { timeout: PATIENCE_MS }).toEqual(['canary', 'paused', 'stalled']);
  await paused.resume();
  await expect.poll(found, { timeout: PATIENCE_MS }).toEqual(['canary', 'stalled']);
});
