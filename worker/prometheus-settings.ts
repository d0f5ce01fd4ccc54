import { readToken } from '../activities/checks/prometheus.js';
import type { Prometheus } from '../activities/runtime.js';
import { Refusal } from '../core/api/refusal.js';

export interface PrometheusOptions {
  prometheusUrl?: string;
  /** Each as `Name: value`. */
  prometheusHeader?: string[];
  prometheusTokenFile?: string;
  prometheusIgnoreWarnings?: boolean;
}

const HEADER = /^([\w!#$%&'*+.^`|~-]+):([\t -~]+)$/;

/** Checks the flags and the environment. Their values may be secret, so no error quotes one. */
export async function loadPrometheus(
  options: PrometheusOptions,
  env: NodeJS.ProcessEnv = process.env,
): Promise<Prometheus | undefined> {
  const { prometheusUrl: url, prometheusHeader = [], prometheusTokenFile: tokenFile } = options;
  const { prometheusIgnoreWarnings: ignoreWarnings } = options;
  if (!url) {
    if (prometheusHeader.length === 0 && !tokenFile && !ignoreWarnings) return undefined;
    throw new Refusal('The other --prometheus flags need --prometheus-url.');
  }
  const address = URL.canParse(url) ? new URL(url) : undefined;
  if (!address || !['http:', 'https:'].includes(address.protocol)) {
    throw new Refusal('--prometheus-url must begin with http:// or https://.');
  }
  const lines = (env.STAYPUT_PROMETHEUS_HEADERS ?? '').split('\n').filter((line) => line.trim());
  const headers = {
    ...parseHeaders('Each line of STAYPUT_PROMETHEUS_HEADERS', lines),
    ...parseHeaders('--prometheus-header', prometheusHeader),
  };
  if ([address.username, headers.authorization, tokenFile].filter(Boolean).length > 1) {
    throw new Refusal(
      'Give Prometheus only one of a user in its URL, an Authorization header and a token file.',
    );
  }
  if (tokenFile) {
    await readToken(tokenFile).catch((error: Error) => {
      throw new Refusal(`--prometheus-token-file: ${error.message}.`);
    });
  }
  return { url, headers, tokenFile, ignoreWarnings };
}

function parseHeaders(source: string, lines: string[]): Record<string, string> {
  const entries = lines.map((line) => {
    const [, name, value] = HEADER.exec(line.trim()) ?? [];
    if (!name || !value) throw new Refusal(`${source} must be like "Name: value", in ASCII.`);
    return [name.toLowerCase(), value.trim()] as const;
  });
  return Object.fromEntries(entries);
}
