import { parseAllDocuments } from 'yaml';
import { DEFAULT_INSTALLATION } from '../../../core/guard/role.js';
import { WORKER_NAMESPACE, WORKER_USER } from '../../../sandbox/credentials.js';
import { findPrograms } from '../../../sandbox/index.js';
import { OPTIONAL_RIGHTS } from '../../../sandbox/rights.js';
import { command } from '../../harness/command.js';
import { CHART } from './chart-path.js';

export const SANDBOX_RIGHTS = new URL('../../../sandbox/chart-rights.json', import.meta.url);

const ACCOUNT = `system:serviceaccount:${WORKER_NAMESPACE}:stayput`;
/** With these, the chart has no account but the workers'. */
const OWN_CERTIFICATES = ['temporal.address=temporal:7233', 'pins.tlsSecret=own', 'pins.ca=own'];
const KINDS =
  /^(((Cluster)?Role|ValidatingAdmissionPolicy)(Binding)?|PriorityLevelConfiguration|FlowSchema)$/;

/** What the chart grants and denies its workers, with the sandbox's user and installation. */
async function render(kubeVersion: string, ...sets: string[]) {
  const { helm } = await findPrograms(['helm']);
  const values = [
    'image.repository=stayput',
    'aggregateRoles=false',
    ...OWN_CERTIFICATES,
    ...sets,
  ].join();
  const flags = ['-n', WORKER_NAMESPACE, '--no-hooks', '--kube-version', kubeVersion];
  const args = ['template', 'stayput', CHART, ...flags, '--set', values];
  const { code, stdout, stderr } = await command(helm, args);
  if (code !== 0) throw new Error(stderr);
  const text = stdout
    .replaceAll(ACCOUNT, WORKER_USER)
    .replaceAll(`/stayput.${WORKER_NAMESPACE}`, `/${DEFAULT_INSTALLATION}`);
  return (
    parseAllDocuments(text)
      .map((document) => document.toJS())
      // `stayput install` applies the guard's own policies.
      .filter((each) => KINDS.test(each?.kind) && !each.metadata.labels['stayput.dev/guard'])
      .map(({ metadata: { name, namespace }, subjects, ...rest }) => ({
        ...rest,
        metadata: { name, ...(namespace && { namespace }) },
        ...(subjects && { subjects: [{ kind: 'User', name: WORKER_USER }] }),
      }))
  );
}

/** The content of sandbox/chart-rights.json. */
export async function renderSandboxRights() {
  const rulesOf = (objects: { rules?: object[] }[]) => objects.flatMap(({ rules = [] }) => rules);
  const renderFor = async (version: string) => {
    const objects = await render(version);
    const granted = rulesOf(objects).map((rule) => JSON.stringify(rule));
    const optional: Record<string, object[]> = {};
    for (const right of OPTIONAL_RIGHTS) {
      optional[right] = rulesOf(await render(version, `rights.${right}=true`)).filter(
        (rule) => !granted.includes(JSON.stringify(rule)),
      );
    }
    return { objects, optional };
  };
  return { '1.29': await renderFor('1.29.0'), '1.30': await renderFor('1.30.0') };
}
