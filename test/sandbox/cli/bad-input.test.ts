import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe } from 'vitest';
import { built } from '../../../local/processes/built.js';
import { expect, statefulSet, test } from '../../harness/index.js';
import { json, text, writesOf } from './stayput.js';

const env = '{"spec":{"template":{"spec":{"containers":[{"name":"app","env":[{"name":"A"}]}]}}}}';
const badPort = env.replace('"env":[{"name":"A"}]', '"ports":[{"containerPort":70000}]');

describe.concurrent('the command', () => {
  test('refuses what the cluster cannot do, naming the cause and writing nothing', async ({
    cluster,
  }) => {
    await cluster.deploy(statefulSet({ replicas: 1 }));
    for (const [line, cause] of [
      ['rollout sts/none --restart', 'none'],
      ['status sts/absent', 'absent'],
      ['plan sts/cache --image typo=cache:2', 'typo'],
      [`rollout sts/cache --patch ${badPort}`, 'containerPort'],
      [`rollout sts/cache --patch ${env} --strategy inplaceonly`, 'env'],
      ['undo sts/cache --to-revision 9', '9'],
    ]) {
      expect(await json(cluster, line, 2)).toMatchObject({
        error: 'Refused',
        message: expect.stringContaining(cause),
      });
    }
    const plan = await text(cluster, `plan sts/cache --patch ${env} --strategy InPlaceOnly`);
    expect(plan).toMatch(/REFUSED: .*env/);
    expect(writesOf(cluster)).toEqual([]);
  });

  test.for([
    ['rollout sts/cache --steps 1,soon', 'steps[1]'],
    ['rollout sts/cache --timeout 10', 'timeout must be a duration'],
    ['rollout -f -', 'standard input, line 2: invalid YAML'],
    ['rollout sts/cache --imge x', "Unknown option '--imge'"],
    ['scale sts/cache', '--replicas'],
    ['replace sts/cache', 'Name the pods'],
    ['advance sts/cache --to half', 'count, or a percent'],
    ['worker', 'Limit it with --namespaces'],
    ['rolout', 'Did you mean rollout?'],
  ])('refuses `%s` in one line', async ([line, cause], { cluster }) => {
    const stdin = 'a: 1\n\tb: 2';
    const { code, stdout, stderr } = await cluster.stayput([...line.split(' '), '-o=json'], {
      stdin,
    });
    expect(code).toBe(2);
    expect(JSON.parse(stdout).message).toContain(cause);
    expect(stderr).toBe(`${JSON.parse(stdout).message}\n`);
  });

  test('works as a kubectl plugin', async ({ cluster }) => {
    const plugin = join(cluster.sandbox.dir, 'kubectl-stayput');
    symlinkSync(built('cli/main.js'), plugin);
    const { code, stdout } = await cluster.run(process.execPath, [plugin, 'undo', '--help']);
    expect([code, stdout]).toEqual([0, expect.stringContaining('kubectl stayput undo TARGET')]);
  });

  test('loads only what a command needs', async ({ cluster }) => {
    const loadedBy = async (...args: string[]) =>
      (await cluster.stayput(args, { env: { NODE_DEBUG: 'esm' } })).stderr;
    const help = await loadedBy('--help');
    expect(help).toContain('node_modules/commander');
    expect(help).not.toMatch(/node_modules\/(@temporalio|zod|yaml|log-update)/);
    const status = await loadedBy('status', 'fleet/none');
    expect(status).toContain('dist/client/status.js');
    expect(status).not.toMatch(/node_modules\/(zod|yaml|@kubernetes|@temporalio\/worker)/);
  });
});
