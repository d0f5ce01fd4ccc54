import type { Pins } from '../../core/api/contract.js';
import type { PinInput } from '../../core/api/requests.js';
import { plainText } from '../../core/api/text.js';
import { connect } from '../connect.js';
import { EXIT } from '../exit.js';
import { type GlobalFlags, namespaceIn } from '../flags.js';
import { podNames, readTarget, takeTarget } from '../input/target.js';
import { printResult } from '../view/output.js';
import { table } from '../view/text.js';

export async function pin(
  words: string[],
  flags: GlobalFlags & Pick<PinInput, 'policy'>,
): Promise<number> {
  const target = readTarget(words, namespaceIn(flags));
  printResult(flags, await (await connect(flags)).pin({ target, policy: flags.policy }), render);
  return EXIT.done;
}

export async function unpin(words: string[], flags: GlobalFlags): Promise<number> {
  const [target, rest] = takeTarget(words, namespaceIn(flags));
  printResult(flags, await (await connect(flags)).unpin({ target, pods: podNames(rest) }), render);
  return EXIT.done;
}

function render({ message, pods }: Pins): string[] {
  const rows = Object.entries(pods).sort(([a], [b]) => a.localeCompare(b, 'en', { numeric: true }));
  return [plainText(message), ...(rows.length > 0 ? ['', ...table(['POD', 'NODE'], rows)] : [])];
}
