import { Refusal } from '../../core/api/refusal.js';
import type { InstallOptions } from '../../worker/install/index.js';
import type { WorkerOptions } from '../../worker/run.js';
import { EXIT } from '../exit.js';
import type { GlobalFlags } from '../flags.js';
import { checkNamespace } from '../input/target.js';
import { printResult } from '../view/output.js';
import { sanitize } from '../view/text.js';

type WorkerFlags = GlobalFlags & Partial<WorkerOptions> & Pick<WorkerOptions, 'watch'>;

type InstallFlags = GlobalFlags & InstallOptions;

export async function worker(_words: string[], flags: WorkerFlags): Promise<number> {
  // An unset variable in `--namespaces "$LIST"` must not open up the whole cluster.
  if (flags.namespaces?.length === 0) throw new Refusal('--namespaces names no namespace.');
  flags.namespaces?.forEach(checkNamespace);
  const { runWorker } = await import('../../worker/run.js');
  const { allowExec = false, logLevel = 'info' } = flags;
  await runWorker({ ...flags, allowExec, logLevel });
  return EXIT.done;
}

export async function install(_words: string[], flags: InstallFlags): Promise<number> {
  const installer = await import('../../worker/install/index.js');
  const done = await installer.install(flags);
  printResult(flags, { done }, () => done.map(sanitize));
  return EXIT.done;
}
