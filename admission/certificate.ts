import { X509Certificate, createHash, createPrivateKey } from 'node:crypto';
import { isIP } from 'node:net';
import type { generate as Generate } from 'selfsigned';

/** The names are those of a Kubernetes TLS Secret. */
export interface KeyPair {
  'tls.crt': string;
  'tls.key': string;
}

/** The chart gives its certificate the same name. */
const COMMON_NAME = 'stayput-webhook';
const DAY_MS = 86_400_000;
const VALIDITY_MS = 3650 * DAY_MS;
const RENEW_BEFORE_MS = 90 * DAY_MS;

export function isValidFor(pair: Partial<KeyPair>, host: string): pair is KeyPair {
  try {
    const certificate = new X509Certificate(pair['tls.crt'] ?? '');
    return (
      (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host)) !== undefined &&
      certificate.checkPrivateKey(createPrivateKey(pair['tls.key'] ?? '')) &&
      Date.parse(certificate.validTo) > Date.now() + RENEW_BEFORE_MS
    );
  } catch {
    return false;
  }
}

/** Whether there is a certificate that neither `install` nor the chart made. */
export function isForeign({ 'tls.crt': pem }: Partial<KeyPair>): boolean {
  try {
    return new X509Certificate(pem ?? '').subject !== `CN=${COMMON_NAME}`;
  } catch {
    return false;
  }
}

/**
 * The end of the path at which the API server asks about evictions. A review can make a leader hand
 * over, so other callers must not be able to send one. The chart works it out in the same way.
 * A foreign certificate has none, since nobody would change the path when it is renewed.
 */
export function evictionTokenOf(pair: KeyPair): string | undefined {
  return isForeign(pair) ? undefined : createHash('sha256').update(pair['tls.key']).digest('hex');
}

type Extensions = NonNullable<Parameters<typeof Generate>[1]>['extensions'];

const AUTHORITY = { name: 'basicConstraints', cA: true } as const;

/** Self-signed: the API server is told to trust this one certificate, for this one webhook. */
export function makeKeyPair(host: string): Promise<KeyPair> {
  const altName = isIP(host) ? { type: 7 as const, ip: host } : { type: 2 as const, value: host };
  return sign(COMMON_NAME, [AUTHORITY, { name: 'subjectAltName', altNames: [altName] }]);
}

/**
 * One certificate for a server and its clients. It has a separate authority, since Temporal's
 * worker rejects a server certificate that is itself an authority.
 */
export async function makeSignedKeyPair(host: string): Promise<KeyPair & { 'ca.crt': string }> {
  const authority = await sign('stayput-temporal-ca', [AUTHORITY]);
  const altNames = [{ type: 2 as const, value: host }];
  const pair = await sign(host, [{ name: 'subjectAltName', altNames }], authority);
  return { ...pair, 'ca.crt': authority['tls.crt'] };
}

async function sign(commonName: string, extensions: Extensions, by?: KeyPair): Promise<KeyPair> {
  const { generate } = await import('selfsigned');
  const made = await generate([{ name: 'commonName', value: commonName }], {
    keyType: 'ec',
    algorithm: 'sha256',
    // The API server's clock may be behind ours.
    notBeforeDate: new Date(Date.now() - DAY_MS),
    notAfterDate: new Date(Date.now() + VALIDITY_MS),
    extensions,
    ca: by && { cert: by['tls.crt'], key: by['tls.key'] },
  });
  return { 'tls.crt': made.cert, 'tls.key': made.private };
}

/**
 * Adds a certificate to a CA bundle. The previous one stays, because workers serve it until they
 * have reloaded.
 */
export function withCertificate(bundle: string, certificate: string): string {
  const wanted = certificate.trim();
  if (bundle.includes(wanted)) return bundle;
  const [before = ''] = /-----BEGIN[^]*?-----END CERTIFICATE-----/.exec(bundle) ?? [];
  return `${wanted}\n${before}`;
}
