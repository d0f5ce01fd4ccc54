import type { RequestOptions } from 'node:https';
import type { KubeConfig } from '@kubernetes/client-node';
import { NoCredentials } from '../errors.js';
import type { User } from './kubeconfig-file.js';

/** A kubeconfig's `auth-provider`, which came before exec plugins. */
export class AuthProvider {
  /** Kept, since it holds the newest refresh token. */
  private config?: KubeConfig;

  constructor(private readonly provider: NonNullable<User['auth-provider']>) {}

  async token(): Promise<string> {
    const name = `The kubeconfig's auth-provider ${this.provider.name}`;
    const headers: Record<string, string> = {};
    try {
      this.config ??= await this.load();
      await this.config.applyToHTTPSOptions({ headers } satisfies RequestOptions);
    } catch (error) {
      // The message of a JSON error quotes what was parsed, which may be a token.
      const why = error instanceof SyntaxError ? 'invalid JSON' : (error as Error).message;
      throw new NoCredentials(`${name} failed: ${why}`);
    }
    const token = headers.Authorization?.replace(/^Bearer /, '');
    if (!token) throw new NoCredentials(`${name} has no valid token. Sign in again.`);
    return token;
  }

  private async load(): Promise<KubeConfig> {
    // Loaded only when needed, since it is large and slow to load.
    const { KubeConfig } = await import('@kubernetes/client-node');
    const config = new KubeConfig();
    const user = { name: 'user', authProvider: { config: {}, ...this.provider } };
    config.loadFromClusterAndUser({ name: 'cluster', server: '', skipTLSVerify: false }, user);
    return config;
  }
}
