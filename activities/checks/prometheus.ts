import { readFile } from 'node:fs/promises';
import { urlToHttpOptions } from 'node:url';
import { z } from 'zod';
import { oneLine, shorten } from '../../core/api/text.js';
import { type SampleTimes, type Series, isHint } from '../../core/hooks/checks.js';
import { BadProxy } from '../../kube/connection/proxy.js';
import { type Reply, postToService } from '../http/request.js';
import type { Prometheus } from '../runtime.js';

const ANSWER_BYTES = 16 * 1024 * 1024;
/** Shorter header values are not redacted: the tenant `1` would blank out every digit 1. */
const SHORTEST_SECRET = 6;
/** A timeout, a query that failed while it ran, and a rate limit. */
const TEMPORARY_STATUSES = [408, 422, 429, 499];
/** Some releases of VictoriaMetrics answer 422 to any failure, so only the text shows a typo. */
const UNPARSED = /unparsed data|unsupported function/;
/** Without this parameter VictoriaMetrics hides the last 30 s of data. Other servers ignore it. */
const UP_TO_NOW = { latency_offset: '1ms' };

/** Prometheus cannot read the query, so asking again is no use. */
export class BadQuery extends Error {
  override name = 'BadQuery';
}

/** The worker's address or credentials for Prometheus do not work. */
export class NoAccess extends Error {
  override name = 'NoAccess';
}

/** Some series may be missing from the answer, and they could be the ones that fail the check. */
export class PartialAnswer extends Error {
  override name = 'PartialAnswer';
}

const series = z.object({
  metric: z.record(z.string(), z.string()).optional(),
  values: z.array(z.tuple([z.number(), z.string()])).optional(),
});

const answer = z.object({
  status: z.string(),
  errorType: z.string().nullish(),
  error: z.string().nullish(),
  warnings: z.array(z.string()).nullish(),
  /** VictoriaMetrics sets this instead of a warning. */
  isPartial: z.boolean().nullish(),
  data: z.object({ result: z.array(series).nullish() }).nullish(),
});

export async function queryRange(
  prometheus: Prometheus,
  query: string,
  { first, last, every }: SampleTimes,
  signal: AbortSignal,
): Promise<Series[]> {
  const url = new URL(prometheus.url);
  url.pathname = `${url.pathname.replace(/\/+$/, '')}/api/v1/query_range`;
  const times = { start: `${first / 1000}`, end: `${last / 1000}`, step: `${every / 1000}` };
  const own = { ...takeUser(url), ...prometheus.headers };
  if (prometheus.tokenFile) own.authorization = `Bearer ${await readToken(prometheus.tokenFile)}`;
  const headers = { ...own, 'Content-Type': 'application/x-www-form-urlencoded' };
  const body = new URLSearchParams({ query, ...times, ...UP_TO_NOW }).toString();
  const request = postToService(url, { headers, body, signal }, ANSWER_BYTES);
  const reply = await request.catch((error: NodeJS.ErrnoException) => {
    if (error instanceof BadProxy) throw new NoAccess(error.why);
    const untrusted = /CERT|SIGNATURE/.test(error.code ?? '');
    throw untrusted ? new NoAccess(`its certificate is not trusted (${error.code})`) : error;
  });
  return seriesIn(reply, prometheus, (text) => shorten(oneLine(redact(text, own)), 300));
}

/** Moves the URL's user and password into a header, so that `redact` knows them too. */
function takeUser(url: URL): Record<string, string> {
  const { auth } = urlToHttpOptions(url);
  url.username = url.password = '';
  return auth ? { authorization: `Basic ${Buffer.from(auth).toString('base64')}` } : {};
}

export async function readToken(file: string): Promise<string> {
  const text = await readFile(file, 'utf8').catch(({ code }: NodeJS.ErrnoException) => {
    throw new NoAccess(`the token file ${file} cannot be read (${code})`);
  });
  if (/^[!-~]+$/.test(text.trim())) return text.trim();
  throw new NoAccess(`the token file ${file} must hold one token`);
}

function seriesIn(
  { status, body, cut }: Reply,
  { ignoreWarnings }: Prometheus,
  quote: (text: string) => string,
): Series[] {
  // The body of a 401 or 403 is not quoted, since it may repeat the credentials.
  if (status === 401) throw new NoAccess('HTTP 401 Unauthorized');
  if (status === 403) throw new NoAccess('HTTP 403 Forbidden');
  if (cut) throw new BadQuery('its answer is over 16 MiB; aggregate it, as with max()');
  const parsed = parse(body);
  if (status === 200 && parsed?.status === 'success' && parsed.data) {
    const warning = ignoreWarnings ? undefined : parsed.warnings?.find((each) => !isHint(each));
    if (parsed.isPartial) throw new PartialAnswer('its answer is partial');
    if (warning === undefined) return parsed.data.result ?? [];
    throw new PartialAnswer(`its answer may be partial, since it warns: ${quote(warning)}`);
  }
  const why = quote(parsed?.error ?? `HTTP ${status} ${body}`);
  if (parsed && isUnreadable(parsed)) throw new BadQuery(why);
  throw status >= 500 || TEMPORARY_STATUSES.includes(status) ? new Error(why) : new NoAccess(why);
}

/** The `errorType` of VictoriaMetrics is the HTTP status. */
function isUnreadable({ errorType, error }: z.infer<typeof answer>): boolean {
  if (errorType === '422') return UNPARSED.test(error ?? '');
  return errorType === 'bad_data' || errorType === '400';
}

function parse(body: string): z.infer<typeof answer> | undefined {
  try {
    return answer.parse(JSON.parse(body));
  } catch {
    return undefined;
  }
}

/** An error ends up in a workflow's history, and a gateway may repeat a header in it. */
function redact(text: string, headers: Record<string, string>): string {
  return Object.values(headers)
    .map((value) => value.replace(/^(Bearer|Basic) /i, ''))
    .filter((secret) => secret.length >= SHORTEST_SECRET)
    .reduce((rest, secret) => rest.replaceAll(secret, '[redacted]'), text);
}
