import { mkdir, mkdtemp, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { findPrograms } from '../../../sandbox/index.js';
import { type Cluster, expect } from '../../harness/index.js';
import type { User } from '../steering/users.js';

export const HELMS = [
  { version: 3, program: 'helm3' },
  { version: 4, program: 'helm' },
] as const;

/** The release `app`, whose chart is whichever manifests it is given, in the hands of that user. */
export async function releaseOf(cluster: Cluster, user: User, program: 'helm' | 'helm3' = 'helm') {
  const file = (await findPrograms([program]))[program];
  const helm = (...args: string[]) => cluster.run(file, args, { env: user.env });
  const chartOf = async (manifests: (object | string)[]) => {
    const chart = await mkdtemp(join(cluster.sandbox.dir, 'chart-'));
    await mkdir(join(chart, 'templates'));
    await writeFile(join(chart, 'Chart.yaml'), 'apiVersion: v2\nname: app\nversion: 1.0.0\n');
    for (const [index, each] of manifests.entries()) {
      const text = typeof each === 'string' ? each : JSON.stringify(each);
      await writeFile(join(chart, 'templates', `${index}.yaml`), text);
    }
    return chart;
  };
  /** `helm template | stayput plan -f -` */
  const preview = async (manifests: (object | string)[], ...flags: string[]) => {
    const { stdout: stdin } = await helm('template', 'app', await chartOf(manifests));
    const options = { env: user.env, stdin, namespace: false };
    const { code, stdout, stderr } = await cluster.stayput(['plan', '-f', '-', ...flags], options);
    expect(code, stderr).toBe(0);
    return stdout;
  };
  return {
    helm,
    preview,
    plan: async (manifests: (object | string)[]) => JSON.parse(await preview(manifests, '-o=json')),
    async upgrade(manifests: (object | string)[], ...flags: string[]) {
      const args = ['upgrade', '--install', 'app', await chartOf(manifests)];
      return helm(...args, '--disable-openapi-validation', ...flags);
    },
  };
}
