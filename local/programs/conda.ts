import { Processes } from '../processes/processes.js';

const REPORT_EVERY_MS = 10_000;

interface InstallOptions {
  onProgress?: (message: string) => void;
  signal?: AbortSignal;
  /** Where the folder will end up, for programs that have their own path built in. */
  movedTo?: string;
}

/** Installs one conda-forge package under `prefix`. */
export async function install(
  installer: string,
  spec: string,
  prefix: string,
  scratch: string,
  { onProgress, signal, movedTo }: InstallOptions,
): Promise<void> {
  const began = Date.now();
  const report = setInterval(() => {
    onProgress?.(`Still fetching ${spec} (${Math.round((Date.now() - began) / 1000)}s)`);
  }, REPORT_EVERY_MS);
  const processes = new Processes(scratch);
  try {
    const args = ['create', '-y', '-q', '-p', prefix, '--override-channels', '-c', 'conda-forge'];
    if (movedTo) args.push('--relocate-prefix', movedTo);
    const env = { CONDA_REGISTER_ENVS: 'false', MAMBA_REGISTER_ENVS: 'false' };
    await processes.start('conda', installer, [...args, ...spec.split(' ')], env).succeeds(signal);
  } finally {
    clearInterval(report);
    await processes.stop();
  }
}
