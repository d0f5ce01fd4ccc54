/*
 * @kubernetes/client-node checks none of this. It silently picks one of two contradictory settings,
 * and connects anonymously if a user's only field is mistyped.
 */
import { AUTH_PROVIDERS } from './auth-provider.js';
import { type Cluster, type Exec, USER_FIELDS, type User } from './kubeconfig-file.js';
import { isProxyUrl } from './proxy.js';

const EXEC_VERSIONS = ['client.authentication.k8s.io/v1', 'client.authentication.k8s.io/v1beta1'];
const INTERACTIVE_MODES = ['Never', 'IfAvailable', 'Always'];

/** Why a cluster cannot be used, as the end of a sentence that begins with its name. */
export function clusterProblem(cluster: Cluster): string | undefined {
  const { server = '', 'proxy-url': proxy } = cluster;
  const url = URL.canParse(server) ? new URL(server) : undefined;
  if (!url || !['https:', 'http:'].includes(url.protocol)) {
    return 'needs a server such as https://HOST:PORT';
  }
  if (url.username || url.password || url.search || url.hash) {
    return 'has a server with a user, a query or a fragment, which is not supported';
  }
  if (proxy && !isProxyUrl(proxy)) return 'needs a proxy-url that is http, https or socks5';
  return (
    both(cluster, 'certificate-authority', 'certificate-authority-data') ??
    both(cluster, 'certificate-authority', 'insecure-skip-tls-verify') ??
    both(cluster, 'certificate-authority-data', 'insecure-skip-tls-verify')
  );
}

/** Why a user cannot be used, as the end of a sentence that begins with its name. */
export function userProblem(user: User): string | undefined {
  const { exec, 'auth-provider': provider } = user;
  const unknown = Object.keys(user).find((field) => !USER_FIELDS.includes(field));
  if (unknown && !hasCredentials(user)) {
    return `has no credentials, and an unknown field ${unknown}`;
  }
  if (hasCertificate(user) !== Boolean(user['client-key'] || user['client-key-data'])) {
    return 'needs both a client-certificate and a client-key';
  }
  const extras = Object.keys(user['as-user-extra'] ?? {});
  if (!user.as && (user['as-uid'] || user['as-groups']?.length || extras.length > 0)) {
    return 'has as-uid, as-groups or as-user-extra without as';
  }
  if (provider && !Object.hasOwn(AUTH_PROVIDERS, provider.name ?? '')) {
    return `has the auth-provider "${provider.name ?? ''}", which is not supported. Use an exec plugin`;
  }
  return (
    both(user, 'client-certificate', 'client-certificate-data') ??
    both(user, 'client-key', 'client-key-data') ??
    both(user, 'token', 'username') ??
    both(user, 'tokenFile', 'username') ??
    both(user, 'exec', 'auth-provider') ??
    (exec && execProblem(exec))
  );
}

export function hasCertificate(user: User): boolean {
  return Boolean(user['client-certificate'] || user['client-certificate-data']);
}

export function hasCredentials(user: User): boolean {
  const { token, tokenFile, username, exec, 'auth-provider': provider } = user;
  return hasCertificate(user) || Boolean(token || tokenFile || username || exec || provider);
}

function execProblem({ command, apiVersion = '', interactiveMode }: Exec): string | undefined {
  if (!command) return 'needs exec.command';
  if (!EXEC_VERSIONS.includes(apiVersion)) {
    return `needs an exec.apiVersion of ${EXEC_VERSIONS.join(' or ')} (got "${apiVersion}")`;
  }
  if (interactiveMode && !INTERACTIVE_MODES.includes(interactiveMode)) {
    return `needs an exec.interactiveMode of Never, IfAvailable or Always (got "${interactiveMode}")`;
  }
  return undefined;
}

function both<T>(entry: T, one: keyof T & string, other: keyof T & string): string | undefined {
  return entry[one] && entry[other] ? `sets both ${one} and ${other}` : undefined;
}
