import { execFileSync, spawnSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestContext } from 'vitest';
import type { RecipeName } from '../../../core/api/recipes.js';
import { type Hook, parseSpec } from '../../../core/api/spec.js';
import { commandOf } from '../../../core/hooks/hooks.js';
import { type Outcome, command } from '../../harness/command.js';

export const HAS_BUSYBOX = !spawnSync('busybox').error;

export interface RecipeShell {
  spec: ReturnType<typeof parseSpec>;
  dir: string;
  /** Runs hooks in order, up to the first that fails. `env` also takes Stayput's own variables. */
  run(hooks: Hook | Hook[] | undefined, env?: Record<string, string>): Promise<Outcome>;
}

/**
 * Runs a recipe's scripts as a container would, with the programs in `bin` (default: the test's
 * folder). With `alpine`, the shell and every other tool are BusyBox's.
 */
export function recipeShell(
  { onTestFinished }: Pick<TestContext, 'onTestFinished'>,
  recipe: RecipeName,
  { bin, alpine = false }: { bin?: string; alpine?: boolean } = {},
): RecipeShell {
  const dir = mkdtempSync(join(tmpdir(), 'stayput-recipe-'));
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  const PATH = `${bin ?? dir}:${alpine ? busyBoxIn(join(dir, 'busybox')) : '/usr/bin:/bin'}`;
  const spec = parseSpec({ target: { kind: 'StatefulSet', name: 'db' }, recipe });
  const context = {
    STAYPUT_POD: 'db-0',
    STAYPUT_POD_IP: '127.0.0.1',
    STAYPUT_LOCAL_IP: '127.0.0.1',
  };
  const run: RecipeShell['run'] = async (hooks, env) => {
    let outcome: Outcome | undefined;
    for (const { exec } of [hooks ?? []].flat()) {
      const [program, ...args] = commandOf(exec!, spec.shell, { ...context, ...env });
      outcome = await command(program!, args, { cwd: dir, env: { PATH } });
      if (outcome.code !== 0) break;
    }
    if (!outcome) throw new Error('The recipe has no such hook.');
    return outcome;
  };
  return { spec, dir, run };
}

function busyBoxIn(folder: string): string {
  const output = (script: string) => execFileSync('sh', ['-c', script]).toString().trim();
  const busybox = output('command -v busybox');
  mkdirSync(folder);
  for (const tool of output('busybox --list').split('\n')) symlinkSync(busybox, join(folder, tool));
  return folder;
}
