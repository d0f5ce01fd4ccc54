import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { findPrograms } from '../../../sandbox/index.js';
import { type Cluster, expect } from '../../harness/index.js';

/** A tool that owns a workload's manifest. Each call fails the test unless the tool succeeds. */
export interface Applier {
  apply(manifest: object): Promise<void>;
}

export async function helmIn(cluster: Cluster) {
  const { helm } = await findPrograms(['helm']);
  const chart = join(cluster.sandbox.dir, `chart-${cluster.namespace}`);
  await mkdir(join(chart, 'templates'), { recursive: true });
  await writeFile(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: app\nversion: 1.0.0\n');
  const run = async (...args: string[]) => {
    const { code, stderr } = await cluster.run(helm, [...args, '-n', cluster.namespace]);
    expect(code, stderr).toBe(0);
  };
  return {
    async apply(manifest: object) {
      await writeFile(join(chart, 'templates', 'workload.yaml'), JSON.stringify(manifest));
      await run('upgrade', '--install', 'app', chart, '--server-side=true');
    },
    rollback: (revision: number) => run('rollback', 'app', String(revision)),
  };
}

export function kubectlIn(cluster: Cluster, ...flags: string[]): Applier {
  return {
    async apply(manifest) {
      const args = ['-n', cluster.namespace, 'apply', ...flags, '-f', '-'];
      const stdin = JSON.stringify(manifest);
      const { code, stderr } = await cluster.run('kubectl', args, { stdin });
      expect(code, stderr).toBe(0);
    },
  };
}

export const APPLIERS: Record<string, (cluster: Cluster) => Applier | Promise<Applier>> = {
  Helm: helmIn,
  'kubectl apply': (cluster) => kubectlIn(cluster),
  'kubectl apply --server-side': (cluster) => kubectlIn(cluster, '--server-side'),
};
