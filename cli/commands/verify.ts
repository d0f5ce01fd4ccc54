import type { VerifyOptions } from '../../worker/verify/index.js';
import { EXIT } from '../exit.js';
import type { GlobalFlags } from '../flags.js';
import { checkNamespace } from '../input/target.js';
import { interruptibly } from '../interrupt.js';
import { printError, printResult } from '../view/output.js';
import { renderVerification } from '../view/verification.js';

export async function verify(
  _words: string[],
  flags: GlobalFlags & VerifyOptions,
): Promise<number> {
  if (flags.namespace !== undefined) checkNamespace(flags.namespace);
  const checks = await import('../../worker/verify/index.js');
  const verification = await interruptibly(
    (signal) => checks.verify(flags, signal, printError),
    'Interrupted. What the checks had made is being deleted.',
  );
  printResult(flags, verification, renderVerification);
  const isMet = verification.checks.every(({ result }) => ['Passed', 'Skipped'].includes(result));
  return isMet ? EXIT.done : EXIT.notDone;
}
