// npx tsx test/heavy/chart/write-chart.ts: writes the chart's copy of the admission policies and
// of the options' schema, and then the sandbox's copy of the chart's rights.
import { readFileSync, writeFileSync } from 'node:fs';
import { format, resolveConfig } from 'prettier';
import { parseDocument, stringify } from 'yaml';
import { drainObjects } from '../../../admission/drain-policy.js';
import { guardObjects } from '../../../admission/policies.js';
import { policySpecSchema } from '../../../admission/policy-schema.js';
import { wantedObjects } from '../../../admission/wanted-policy.js';
import { SANDBOX_RIGHTS, renderSandboxRights } from './sandbox-rights.js';

const SOURCE = 'Written by test/heavy/chart/write-chart.ts from admission';
const yaml = (object: object) =>
  stringify(object, { aliasDuplicateObjects: false, lineWidth: 100 });
const write = (file: string, text: string) =>
  writeFileSync(new URL(`../../../chart/${file}`, import.meta.url), text);

/** `name` is the template that gives the installation's name, or nothing if these are left out. */
function writePolicies(file: string, source: string, name: string, objects: object[]): void {
  const policies = objects.map((object) =>
    yaml(object)
      .replace(
        'stayput.dev/guard: GUARD_NAME',
        '$&\n    {{- include "stayput.labels" $ | nindent 4 }}',
      )
      .replaceAll('GUARD_NAME', '{{ $guard }}'),
  );
  write(
    `templates/${file}`,
    `{{- /* ${SOURCE}/${source}. */}}\n{{- with $guard := ${name} }}\n${policies.join('---\n')}{{- end }}\n`,
  );
}

writePolicies('guard.yaml', 'policies.ts', 'include "stayput.guard" .', guardObjects('GUARD_NAME'));
writePolicies(
  'drain-policy.yaml',
  'drain-policy.ts',
  'and (include "stayput.hasPolicies" .) (include "stayput.installation" .)',
  drainObjects('GUARD_NAME'),
);
writePolicies(
  'wanted-policy.yaml',
  'wanted-policy.ts',
  'include "stayput.guard" .',
  wantedObjects('GUARD_NAME'),
);

const crdFile = new URL('../../../chart/crds/rolloutpolicies.yaml', import.meta.url);
const crd = parseDocument(readFileSync(crdFile, 'utf8'));
const spec = crd.createNode(policySpecSchema(), { aliasDuplicateObjects: false });
spec.commentBefore = ` ${SOURCE}/policy-schema.ts.`;
crd.setIn(['spec', 'versions', 0, 'schema', 'openAPIV3Schema', 'properties', 'spec'], spec);
const style = { ...(await resolveConfig(crdFile)), parser: 'yaml' };
writeFileSync(crdFile, await format(crd.toString({ lineWidth: 0 }), style));
writeFileSync(SANDBOX_RIGHTS, `${JSON.stringify(await renderSandboxRights(), null, 2)}\n`);
