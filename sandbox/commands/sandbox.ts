import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Refusal } from '../../core/api/refusal.js';
import { deploySample } from '../demo-workload.js';
import { type Sandbox, startSandbox } from '../index.js';
import { OPTIONAL_RIGHTS, type OptionalRight } from '../rights.js';
import { EXIT } from '../../cli/exit.js';
import type { GlobalFlags } from '../../cli/flags.js';
import { interruptibly, untilAborted } from '../../cli/interrupt.js';
import { print, printError, printJson } from '../../cli/view/output.js';
import { paint, shellQuoted } from '../../cli/view/text.js';
import { plainText } from '../../core/api/text.js';

export const SIMULATED =
  'Kubernetes and Temporal are real. The nodes and their disks are simulated: no container runs.';

/** Pods change slowly enough for a person to follow. */
const TIMING = { stop: 300, pull: 300, start: 200, ready: 400 };

export async function sandbox(
  _words: string[],
  flags: GlobalFlags & { sample: boolean; rights?: string[] },
): Promise<number> {
  await withSandbox(rightsNamed(flags.rights), async (started, signal) => {
    if (flags.sample) await deploySample(started, signal);
    if (flags.output === 'json') printJson({ ...started, env: envOf(started) }, { oneLine: true });
    else print(['', SIMULATED, '', ...(await instructions(started, flags.sample))]);
    await untilAborted(signal);
  });
  return EXIT.done;
}

function rightsNamed(names: string[] = []): OptionalRight[] {
  return names.map((name) => {
    const right = OPTIONAL_RIGHTS.find((each) => each === name);
    if (!right) throw new Refusal(`--rights takes ${OPTIONAL_RIGHTS.join(', ')} (got "${name}").`);
    return right;
  });
}

/** Stops the sandbox however `use` ends. */
export async function withSandbox(
  rights: OptionalRight[],
  use: (sandbox: Sandbox, signal: AbortSignal) => Promise<void>,
): Promise<void> {
  // The sandbox's worker would inherit the codec that is meant for the user's own Temporal.
  delete process.env.STAYPUT_CODEC;
  const onProgress = (line: string): void => printError(plainText(line));
  await interruptibly(async (signal) => {
    const started = await startSandbox({ signal, onProgress, timing: TIMING, rights });
    try {
      await use(started, signal);
    } finally {
      await started.stop();
    }
  }, 'Interrupted. The sandbox is gone.');
  printError('The sandbox is gone.');
}

export async function instructions(sandbox: Sandbox, hasSample: boolean): Promise<string[]> {
  const script = join(sandbox.dir, 'env.sh');
  const exports = Object.entries(envOf(sandbox)).map(([name, value]) =>
    name === 'PATH'
      ? `export PATH=${shellQuoted(join(sandbox.dir, 'bin'))}:"$PATH"\n`
      : `export ${name}=${shellQuoted(value)}\n`,
  );
  await writeFile(script, exports.join(''));
  const stayput = process.env.npm_command === 'exec' ? 'npx stayput' : 'stayput';
  const commands = (...lines: string[]): string[] =>
    lines.map((line) => `  ${paint('bold', line)}`);
  const sample = [
    '',
    'It has a StatefulSet to try:',
    ...commands(
      'kubectl get pods -o wide',
      `${stayput} plan sts/cache --image app=cache:3`,
      `${stayput} rollout sts/cache --image app=cache:3 --steps 1,10s`,
    ),
  ];
  return [
    'Point stayput, kubectl and temporal at the sandbox, in another terminal:',
    ...commands(`. ${shellQuoted(script)}`),
    'Among others, that sets:',
    `  KUBECONFIG=${sandbox.kubeconfig}`,
    `  TEMPORAL_ADDRESS=${sandbox.temporalAddress}`,
    ...(hasSample ? sample : []),
    '',
    `Temporal UI: ${sandbox.uiUrl}`,
    `Logs: ${sandbox.dir}`,
    'Ctrl-C stops the sandbox and removes it.',
  ];
}

function envOf({ env, taskQueue }: Sandbox): Record<string, string> {
  return { ...env, STAYPUT_TASK_QUEUE: taskQueue, STAYPUT_CODEC: '' };
}
