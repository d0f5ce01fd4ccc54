// npx tsx test/heavy/chart/write-chart.ts: writes the chart's copy of the guard's admission policies,
// and then the sandbox's copy of the chart's rights.
import { writeFileSync } from 'node:fs';
import { stringify } from 'yaml';
import { guardObjects } from '../../../admission/policies.js';
import { SANDBOX_RIGHTS, renderSandboxRights } from './sandbox-rights.js';

const SOURCE = 'Written by test/heavy/chart/write-chart.ts from admission/policies.ts';
const yaml = (object: object) =>
  stringify(object, { aliasDuplicateObjects: false, lineWidth: 100 });
const write = (file: string, text: string) =>
  writeFileSync(new URL(`../../../chart/${file}`, import.meta.url), text);

const policies = guardObjects('GUARD_NAME').map((object) =>
  yaml(object)
    .replace(
      'stayput.dev/guard: GUARD_NAME',
      '$&\n    {{- include "stayput.labels" $ | nindent 4 }}',
    )
    .replaceAll('GUARD_NAME', '{{ $guard }}'),
);
write(
  'templates/guard.yaml',
  `{{- /* ${SOURCE}. */}}\n{{- with $guard := include "stayput.guard" . }}\n${policies.join('---\n')}{{- end }}\n`,
);
writeFileSync(SANDBOX_RIGHTS, `${JSON.stringify(await renderSandboxRights(), null, 2)}\n`);
