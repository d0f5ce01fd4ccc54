import type { CheckResult } from '../../worker/verify/check.js';
import type { Verification } from '../../worker/verify/index.js';
import { type Colour, paragraphs, table } from './text.js';

const COLOURS: Record<CheckResult['result'], Colour> = {
  Passed: 'green',
  Failed: 'red',
  Skipped: 'dim',
  Unknown: 'yellow',
};

export function renderVerification({ node, versions, checks }: Verification): string[] {
  const { stayput, apiServer, kubelet, runtime, os, kernel } = versions;
  const remedies = checks.flatMap(({ name, remedy }) => (remedy ? [[name, remedy]] : []));
  return paragraphs([
    table(
      ['NODE', 'KUBELET', 'RUNTIME', 'OS', 'KERNEL', 'API SERVER', 'STAYPUT'],
      [[node, kubelet, runtime, os, kernel, apiServer, stayput].map((text) => text || '-')],
    ),
    table(
      ['CHECK', 'RESULT', 'SEEN'],
      checks.map(({ name, result, message }) => [
        name,
        { text: result, colour: COLOURS[result] },
        message,
      ]),
    ),
    remedies.length > 0 ? table(['FAILED', 'WHAT TO DO'], remedies) : [],
  ]);
}
