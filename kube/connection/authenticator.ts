import { readFile } from 'node:fs/promises';
import { NoCredentials } from '../errors.js';
import type { Certificates } from './agent.js';
import { AuthProvider } from './auth-provider.js';
import { runExecPlugin } from './exec-plugin.js';
import { hasCertificate } from './kubeconfig-rules.js';
import type { Context } from './kubeconfig-file.js';

/** Token files and certificates are replaced on disk while a worker runs. */
const READ_AGAIN_MS = 60_000;

export interface Identity {
  authorization?: string;
  certificates: Certificates;
  /** In milliseconds since the epoch. */
  expires: number;
}

/**
 * Gets a context's credentials from wherever its user keeps them. @kubernetes/client-node does not
 * renew them after a 401, and runs a plugin for every request if its token has no expiry.
 */
export class Authenticator {
  private readonly provider?: AuthProvider;
  private readonly lastRead = new Map<string, string>();

  constructor(
    private readonly context: Context,
    private readonly signal: AbortSignal,
  ) {
    const provider = context.user['auth-provider'];
    this.provider = provider && new AuthProvider(provider);
  }

  async identity(): Promise<Identity> {
    const { cluster, user } = this.context;
    const ca = await this.pem(cluster, 'certificate-authority');
    const authorization = await this.authorization();
    // kubectl does not run the plugin of a user that has other credentials.
    if (user.exec && !authorization && !hasCertificate(user)) {
      const options = { cluster, ca, signal: this.signal };
      const { token, cert, key, expires } = await runExecPlugin(user.exec, options);
      return { authorization: token && bearer(token), certificates: { ca, cert, key }, expires };
    }
    const cert = await this.pem(user, 'client-certificate');
    const key = await this.pem(user, 'client-key');
    return { authorization, certificates: { ca, cert, key }, expires: Date.now() + READ_AGAIN_MS };
  }

  private async authorization(): Promise<string | undefined> {
    const { token, tokenFile, username, password = '' } = this.context.user;
    if (tokenFile) return bearer(await this.read('tokenFile', tokenFile, token));
    if (token) return bearer(token);
    if (username) return `Basic ${Buffer.from(`${username}:${password}`).toString('base64')}`;
    return this.provider && bearer(await this.provider.token());
  }

  private async pem<Field extends string>(
    entry: Partial<Record<NoInfer<Field | `${Field}-data`>, string>>,
    field: Field,
  ): Promise<string | undefined> {
    const [file, data] = [entry[field], entry[`${field}-data`]];
    if (!file && !data) return undefined;
    const pem = file ? await this.read(field, file) : Buffer.from(data ?? '', 'base64').toString();
    if (pem.includes('-----BEGIN ')) return pem;
    const source = file ? `${field} ${file} is not` : `${field}-data is not base64 of`;
    throw new NoCredentials(`The kubeconfig's ${source} PEM.`);
  }

  /** A file that is missing or empty while it is being replaced counts as unchanged. */
  private async read(field: string, file: string, fallback?: string): Promise<string> {
    let why = 'it is empty';
    try {
      const text = await readFile(file, 'utf8');
      if (text.trim()) this.lastRead.set(file, text);
    } catch (error) {
      why = String((error as NodeJS.ErrnoException).code);
    }
    const text = this.lastRead.get(file) ?? fallback;
    if (text) return text;
    throw new NoCredentials(`The kubeconfig's ${field} ${file} cannot be read (${why}).`);
  }
}

function bearer(token: string): string {
  if (/^[ -~]+$/.test(token.trim())) return `Bearer ${token.trim()}`;
  throw new NoCredentials('The token for Kubernetes is not one line of ASCII text.');
}
