import type { Signalled } from '../../client/signal.js';
import type { Advance, SignalName } from '../../core/api/contract.js';
import { plainText } from '../../core/api/text.js';
import { connectTo } from '../connect.js';
import { EXIT, exitCodeOf } from '../exit.js';
import type { GlobalFlags, ViaFlags } from '../flags.js';
import { followWithProgress } from '../follow.js';
import { printError, printResult } from '../view/output.js';
import { showProgress } from '../view/progress.js';
import { titleIn } from '../view/status.js';

export const pause = signalCommand('pause');
export const resume = signalCommand('resume');
export const advance = signalCommand('advance');
export const abort = signalCommand('abort');

function signalCommand(
  name: SignalName,
): (words: string[], flags: GlobalFlags & ViaFlags & Advance) => Promise<number> {
  return async (words, flags) => {
    const { way, subject } = await connectTo(words, flags, 'ask');
    const { step, reason } = flags;
    const to = /^\d+$/.test(String(flags.to)) ? Number(flags.to) : flags.to;
    const result = await way.signal(subject, name, { step, to, reason });
    // With --local the run is driven only after the signal, so that no pod starts before an abort.
    if (!result.ignored && (await flags.local?.drive())) {
      printError(`Sent ${name}.`);
      const report = await followWithProgress(
        subject,
        flags,
        await showProgress(flags),
        async (options) => ({
          ...(await way.follow(result, { ...options, until: 'signal' })),
          signal: name,
        }),
      );
      return name === 'abort' && report.phase === 'RolledBack' ? EXIT.done : exitCodeOf(report);
    }
    printResult(flags, result, render);
    // Only an ignored `advance` is a failure. Any other signal is ignored if it asks for what is so.
    const stepIsPast = step !== undefined && result.step > step;
    return name === 'advance' && result.ignored && !stepIsPast ? EXIT.refused : EXIT.done;
  };
}

function render(result: Signalled): string[] {
  const { signal, ignored, warning, phase, message } = result;
  const now = `${titleIn(result)}: ${phase}: ${message}`;
  return [ignored ?? `Sent ${signal}.`, warning ? `Warning: ${warning}` : now].map(plainText);
}
