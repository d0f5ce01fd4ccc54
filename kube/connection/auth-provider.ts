import type { Authenticator } from '@kubernetes/client-node/dist/auth.js';
import { NoCredentials } from '../errors.js';
import type { User } from './kubeconfig-file.js';

/** Each is imported by itself, since the package's index takes 0.7 s to load. */
export const AUTH_PROVIDERS: Record<string, () => Promise<Authenticator>> = {
  oidc: async () =>
    new (await import('@kubernetes/client-node/dist/oidc_auth.js')).OpenIDConnectAuth(),
  gcp: async () =>
    new (await import('@kubernetes/client-node/dist/gcp_auth.js')).GoogleCloudPlatformAuth(),
  azure: async () => new (await import('@kubernetes/client-node/dist/azure_auth.js')).AzureAuth(),
};

/** A kubeconfig's `auth-provider`, which came before exec plugins. */
export class AuthProvider {
  /** The library keeps the newest refresh token in this object. */
  private readonly user;
  private authenticator?: Authenticator;

  constructor({ name = '', config = {} }: NonNullable<User['auth-provider']>) {
    this.user = { name: 'user', authProvider: { name, config } };
  }

  async token(): Promise<string> {
    const { name } = this.user.authProvider;
    const headers: Record<string, string> = {};
    const subject = `The kubeconfig's auth-provider ${name}`;
    try {
      this.authenticator ??= await AUTH_PROVIDERS[name]?.();
      await this.authenticator?.applyAuthentication(this.user, { headers });
    } catch (error) {
      // The message of a JSON error quotes what was parsed, which may be a token.
      const why = error instanceof SyntaxError ? 'invalid JSON' : (error as Error).message;
      throw new NoCredentials(`${subject} failed: ${why}`);
    }
    const token = headers.Authorization?.replace(/^Bearer /, '');
    if (!token) throw new NoCredentials(`${subject} has no valid token. Sign in again.`);
    return token;
  }
}
