/*
 * @kubernetes/client-node drops `tokenFile`, `as-groups`, `as-uid` and a cluster's extensions as it
 * reads a file. It does not resolve a plugin's relative path, and its YAML errors quote tokens.
 */
import { readFileSync } from 'node:fs';
import { dirname, resolve, sep } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { type YAMLError, parse } from 'yaml';
import { z } from 'zod';
import { BadKubeconfig } from '../errors.js';

const text = z.string().optional();
const flag = z.boolean().optional();
const texts = z.array(z.string());

const cluster = z.object({
  server: text,
  'tls-server-name': text,
  'insecure-skip-tls-verify': flag,
  'certificate-authority': text,
  'certificate-authority-data': text,
  'proxy-url': text,
  'disable-compression': flag,
  extensions: z.array(z.object({ name: text, extension: z.unknown().optional() })).optional(),
});

const exec = z.object({
  apiVersion: text,
  command: text,
  args: texts.optional(),
  env: z.array(z.object({ name: z.string(), value: text })).optional(),
  installHint: text,
  provideClusterInfo: flag,
  interactiveMode: text,
});

// Unknown fields are kept, so that a mistyped one can be named.
const user = z.looseObject({
  token: text,
  tokenFile: text,
  /** The spelling of Kubernetes' JavaScript client. */
  'token-file': text,
  username: text,
  password: text,
  'client-certificate': text,
  'client-certificate-data': text,
  'client-key': text,
  'client-key-data': text,
  as: text,
  'as-uid': text,
  'as-groups': texts.optional(),
  'as-user-extra': z.record(z.string(), texts).optional(),
  'auth-provider': z.object({ name: text, config: z.looseObject({}).optional() }).optional(),
  exec: exec.optional(),
  extensions: z.unknown().optional(),
});

const context = z.object({ cluster: text, user: text, namespace: text });

const name = z.string().default('');
const kubeconfig = z.object({
  'current-context': text,
  clusters: z.array(z.object({ name, cluster: cluster.default({}) })).default([]),
  users: z.array(z.object({ name, user: user.default({}) })).default([]),
  contexts: z.array(z.object({ name, context: context.default({}) })).default([]),
});

export type Cluster = z.infer<typeof cluster>;
export type Exec = z.infer<typeof exec>;
export type User = z.infer<typeof user>;
export type Kubeconfig = z.infer<typeof kubeconfig>;

/** A context, with the cluster and the user that it names. */
export interface Context {
  name: string;
  namespace: string;
  cluster: Cluster & { server: string };
  user: User;
}

export const USER_FIELDS = Object.keys(user.shape);

/** One kubeconfig file, with its paths made absolute. Undefined if there is no such file. */
export function readKubeconfig(file: string): Kubeconfig | undefined {
  const unreadable = (why: string): BadKubeconfig =>
    new BadKubeconfig(`the kubeconfig ${file} cannot be read (${why})`);
  let document: unknown;
  try {
    const options = { merge: true, uniqueKeys: false, logLevel: 'error' } as const;
    const source = legacyHookDecode(readFileSync(file));
    // kubectl writes null for a field that is not set.
    document = parse(source, (_, value) => value ?? undefined, options);
  } catch (error) {
    const { code, linePos } = error as { code?: string } & Pick<YAMLError, 'linePos'>;
    if (code === 'ENOENT') return undefined;
    // The parser's own message quotes the line, which may hold a token.
    throw unreadable(
      linePos ? `invalid YAML at line ${linePos[0].line}` : (code ?? 'invalid YAML'),
    );
  }
  const { data, error } = kubeconfig.safeParse(document ?? {});
  if (error) {
    const [issue] = error.issues;
    throw unreadable(`${issue?.path.join('.') || 'its top level'}: ${issue?.message}`);
  }
  for (const list of ['clusters', 'users', 'contexts'] as const) {
    const names = new Set<string>();
    for (const { name } of data[list]) {
      if (names.has(name)) throw unreadable(`two ${list} are named "${name}"`);
      names.add(name);
    }
  }
  resolvePaths(data, dirname(file));
  return data;
}

function resolvePaths({ clusters, users }: Kubeconfig, folder: string): void {
  const absolute = (path: string | undefined): string | undefined => path && resolve(folder, path);
  for (const { cluster } of clusters) {
    cluster['certificate-authority'] = absolute(cluster['certificate-authority']);
  }
  for (const { user } of users) {
    user.tokenFile = absolute(user.tokenFile || user['token-file']);
    user['client-certificate'] = absolute(user['client-certificate']);
    user['client-key'] = absolute(user['client-key']);
    // A bare command is looked up in PATH.
    if (user.exec?.command?.includes(sep)) user.exec.command = absolute(user.exec.command);
  }
}
