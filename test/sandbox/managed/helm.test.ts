import { describe } from 'vitest';
import { expect, test } from '../../harness/index.js';
import {
  KINDS,
  addPolicy,
  chartOf,
  expectNoWriteTo,
  guardedAs,
  isHeld,
  manifestOf,
  sortedImages,
  startedFor,
  verdictsOn,
} from './managing.js';

const HELMS = [
  { version: 3, program: 'helm3', rollBack: '--atomic' },
  { version: 4, program: 'helm', rollBack: '--rollback-on-failure' },
] as const;

describe.concurrent('an unchanged chart under a RolloutPolicy', () => {
  test.for(HELMS)(
    'Helm $version waits through a canary, and rolls a crashing release back, all in place',
    { timeout: 300_000 },
    async ({ program, rollBack }, { cluster }) => {
      const worker = await cluster.startWorker();
      await addPolicy(cluster, { steps: [1, 'pause'], maxUnavailable: 1 });
      const upgradeOne = async (kind: (typeof KINDS)[number]) => {
        const manifest = manifestOf(kind, { knobs: { backOff: 2000 } });
        const { name } = manifest.metadata;
        const chart = await chartOf(cluster, program, name, [manifest]);
        expect(await chart.upgrade('app:1').outcome).toMatchObject({ code: 0 });
        const workload = await cluster.workload(kind, name);
        await guardedAs(cluster, workload);
        const identities = await workload.identities();
        const hasImage = (image: string) =>
          workload.until((now) => now.workload.spec.template.spec?.containers[0]?.image === image);

        const good = chart.upgrade('app:2', '--wait');
        await hasImage('app:2');
        const run = await startedFor(workload, worker);
        await run.reaches('Waiting');
        expect(await sortedImages(workload)).toEqual(['app:1', 'app:1', 'app:2']);
        expect(await verdictsOn(workload)).toEqual([false, false]);
        expect(good.state.ended).toBe(false);
        await run.advance();
        expect(await good.outcome).toMatchObject({ code: 0 });
        await workload.keptPromises({ managed: true });
        expect(await run.reaches('Succeeded')).toMatchObject({ inPlace: 3, recreated: 0 });
        expect(await verdictsOn(workload)).toEqual([true, true]);

        await workload.mark();
        const bad = await chart.upgrade('app:3-crash', rollBack, '--timeout', '30s').outcome;
        expect(bad.code).toBe(1);
        // Helm 4 reverts a StatefulSet too, but stops waiting as soon as it sees the crashed pod.
        const givesUp = program === 'helm' && kind === 'StatefulSet';
        expect(bad.stderr).toMatch(
          givesUp ? /rolled back|1 pods have failed/ : /has been rolled back/,
        );
        await hasImage('app:2');
        if (givesUp) await (await startedFor(workload, worker)).reaches('Succeeded');
        await workload.keptPromises({ managed: true, disruptions: 2, partition: 1 });
        expect(workload.restartedPods()).toHaveLength(1);
        expect(await sortedImages(workload)).toEqual(['app:2', 'app:2', 'app:2']);
        expect(await workload.identities()).toEqual(identities);
        await (await startedFor(workload, worker)).reaches('Succeeded');
        expect(await isHeld(cluster, workload)).toBe(false);
        expectNoWriteTo(cluster, workload);
      };
      await Promise.all(KINDS.map(upgradeOne));
    },
  );
});
