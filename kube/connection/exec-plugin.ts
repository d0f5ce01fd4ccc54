import { spawn } from 'node:child_process';
import { isatty } from 'node:tty';
import { z } from 'zod';
import { NoCredentials } from '../errors.js';
import type { Cluster, Exec } from './kubeconfig-file.js';

/** Long enough for someone to sign in with a browser. */
const TIMEOUT_MS = 120_000;
const OUTPUT_LIMIT = 1024 * 1024;
const CLUSTER_EXTENSION = 'client.authentication.k8s.io/exec';

const execCredential = z.object({
  apiVersion: z.string(),
  status: z.object({
    token: z.string().nullish(),
    clientCertificateData: z.string().nullish(),
    clientKeyData: z.string().nullish(),
    expirationTimestamp: z.iso.datetime({ offset: true }).nullish(),
  }),
});

export interface Issued {
  token?: string;
  cert?: string;
  key?: string;
  /** In milliseconds since the epoch. */
  expires: number;
}

export interface ExecOptions {
  cluster: Cluster;
  /** The cluster's certificate authority, as PEM. */
  ca?: string;
  signal?: AbortSignal;
  timeoutMs?: number;
}

/**
 * Runs a kubeconfig's exec plugin once. Its output is secret, so no error quotes it.
 *
 * @kubernetes/client-node gives a plugin neither KUBERNETES_EXEC_INFO nor the terminal, so one that
 * asks for a password or prints a sign-in URL waits for ever.
 */
export async function runExecPlugin(exec: Exec, options: ExecOptions): Promise<Issued> {
  const interactive = exec.interactiveMode !== 'Never' && isatty(0);
  if (exec.interactiveMode === 'Always' && !interactive) {
    throw failure(exec, 'has interactiveMode Always, and standard input is not a terminal');
  }
  const cluster = exec.provideClusterInfo ? clusterInfo(options) : undefined;
  const info = {
    kind: 'ExecCredential',
    apiVersion: exec.apiVersion,
    spec: { cluster, interactive },
  };
  const env = {
    ...process.env,
    ...Object.fromEntries((exec.env ?? []).map(({ name, value = '' }) => [name, value])),
    KUBERNETES_EXEC_INFO: JSON.stringify(info),
  };
  return issuedIn(exec, await outputOf(exec, env, interactive, options));
}

function clusterInfo({ cluster, ca }: ExecOptions): object {
  return {
    server: cluster.server,
    'tls-server-name': cluster['tls-server-name'] || undefined,
    'insecure-skip-tls-verify': cluster['insecure-skip-tls-verify'] || undefined,
    'certificate-authority-data': ca && Buffer.from(ca).toString('base64'),
    'proxy-url': cluster['proxy-url'] || undefined,
    'disable-compression': cluster['disable-compression'] || undefined,
    config: cluster.extensions?.find(({ name }) => name === CLUSTER_EXTENSION)?.extension ?? null,
  };
}

function outputOf(
  exec: Exec,
  env: NodeJS.ProcessEnv,
  interactive: boolean,
  { signal, timeoutMs = TIMEOUT_MS }: ExecOptions,
): Promise<string> {
  return new Promise((resolve, reject) => {
    // With no input, a plugin that prompts reads the end of the file and does not wait.
    const child = spawn(exec.command ?? '', exec.args ?? [], {
      env,
      signal,
      stdio: [interactive ? 'inherit' : 'ignore', 'pipe', 'inherit'],
    });
    const fail = (what: string): void => {
      clearTimeout(timer);
      if (child.pid !== undefined) child.kill('SIGKILL');
      child.stdout.destroy();
      reject(failure(exec, what));
    };
    const timer = setTimeout(fail, timeoutMs, `did not finish in ${timeoutMs / 1000}s`);
    let output = '';
    child.stdout.setEncoding('utf8').on('data', (text: string) => {
      output += text;
      if (output.length > OUTPUT_LIMIT) fail('printed more than 1 MiB');
    });
    child.on('error', ({ code }: NodeJS.ErrnoException) => {
      const hint = exec.installHint ? `. ${exec.installHint.trim().replace(/\.$/, '')}` : '';
      fail(code === 'ENOENT' ? `was not found${hint}` : `could not be run (${code})`);
    });
    child.on('close', (code, killedBy) => {
      clearTimeout(timer);
      if (code === 0) return resolve(output);
      fail(`ended with ${killedBy ?? `exit code ${code}`}. Its own message is on standard error`);
    });
  });
}

function issuedIn(exec: Exec, output: string): Issued {
  let json: unknown;
  try {
    json = JSON.parse(output);
  } catch {
    throw failure(exec, 'did not print JSON');
  }
  const { data, error } = execCredential.safeParse(json);
  if (error) {
    const field = error.issues[0]?.path.join('.') || 'status';
    throw failure(exec, `printed an ExecCredential with no valid ${field}`);
  }
  if (data.apiVersion !== exec.apiVersion) {
    throw failure(exec, `printed another apiVersion than the kubeconfig's ${exec.apiVersion}`);
  }
  const { token, clientCertificateData: cert, clientKeyData: key } = data.status;
  if (!cert !== !key || !(token || cert)) {
    throw failure(exec, 'must print a token, or a certificate and its key');
  }
  const { expirationTimestamp: expiry } = data.status;
  return {
    token: token || undefined,
    cert: cert || undefined,
    key: key || undefined,
    expires: expiry ? Date.parse(expiry) : Infinity,
  };
}

function failure({ command }: Exec, what: string): NoCredentials {
  return new NoCredentials(`The kubeconfig's exec plugin ${command} ${what}.`);
}
