import type { User } from './kubeconfig-file.js';

export type Headers = Record<string, string | string[]>;

/** @kubernetes/client-node sends only `as`, which would leave the user without their groups. */
export function impersonationHeaders(user: User): Headers {
  if (!user.as) return {};
  const headers: Headers = { 'Impersonate-User': asBytes(user.as) };
  if (user['as-uid']) headers['Impersonate-Uid'] = asBytes(user['as-uid']);
  if (user['as-groups']?.length) headers['Impersonate-Group'] = user['as-groups'].map(asBytes);
  for (const [key, values] of Object.entries(user['as-user-extra'] ?? {})) {
    if (values.length > 0) headers[`Impersonate-Extra-${escapeKey(key)}`] = values.map(asBytes);
  }
  return headers;
}

/** Node writes headers as Latin-1, and the API server reads them as UTF-8. */
function asBytes(text: string): string {
  return Buffer.from(text).toString('latin1');
}

/** Percent-encodes what a header's name cannot hold. */
function escapeKey(key: string): string {
  return asBytes(key).replace(
    /[^\w!#$&'*+.^`|~-]/g,
    (byte) => `%${byte.charCodeAt(0).toString(16).toUpperCase().padStart(2, '0')}`,
  );
}
