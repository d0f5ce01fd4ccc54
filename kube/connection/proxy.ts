import { BlockList, isIP } from 'node:net';
import type { Agents } from 'got';
import { BadKubeconfig } from '../errors.js';

const SCHEMES = /^(https?|socks(4a?|5h?)?):$/;

/** `why` lacks the message's "No cluster", for requests to Prometheus and other services. */
export class BadProxy extends BadKubeconfig {
  constructor(readonly why: string) {
    super(why);
  }
}

export function isProxyUrl(text: string): boolean {
  return URL.canParse(text) && SCHEMES.test(new URL(text).protocol);
}

/**
 * Agents that send each request through the proxy that the environment names for it. They need the
 * signal too: a request's own does not end a connection that still waits for the proxy.
 */
export async function proxyAgents(signal?: AbortSignal): Promise<Agents> {
  const { ProxyAgent } = await import('proxy-agent');
  const getProxyForUrl = (url: string): string => proxyFromEnv(new URL(url), process.env) ?? '';
  const agent = new ProxyAgent({ getProxyForUrl, signal });
  return { http: agent, https: agent };
}

/**
 * The proxy that HTTPS_PROXY, HTTP_PROXY and NO_PROXY name for a server, by kubectl's rules.
 * @kubernetes/client-node ignores these variables. proxy-agent's own rules send loopback through the
 * proxy, and do not know networks such as 10.0.0.0/8, which is how clusters exempt their Services.
 */
export function proxyFromEnv(server: URL, env: NodeJS.ProcessEnv): string | undefined {
  const read = (name: string): string => env[name] || env[name.toLowerCase()] || '';
  const secure = server.protocol === 'https:';
  const variable = secure ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const value = read(variable);
  const host = server.hostname.replace(/^\[|\]$/g, '');
  if (!value || host === 'localhost') return undefined;

  const port = server.port || (secure ? '443' : '80');
  const exempt = ['127.0.0.0/8', '::1', ...read('NO_PROXY').toLowerCase().split(',')];
  if (exempt.some((entry) => covers(entry.trim(), host, port))) return undefined;
  const proxy = value.includes('://') ? value : `http://${value}`;
  if (isProxyUrl(proxy)) return proxy;
  throw new BadProxy(`${variable} must be an http, https or socks5 URL`);
}

function covers(entry: string, host: string, port: string): boolean {
  if (entry === '*') return true;
  const [, network, bits] = /^(.+)\/(\d+)$/.exec(entry) ?? [];
  if (network) return isInNetwork(host, network, Number(bits));
  const [, name = entry, onlyPort] = isIP(entry) ? [] : (/^\[?(.+?)\]?:(\d+)$/.exec(entry) ?? []);
  if (!name || (onlyPort && onlyPort !== port)) return false;
  if (isIP(name) || isIP(host)) return isInNetwork(host, name);
  // `example.com` covers itself and its subdomains, `.example.com` only the subdomains.
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function isInNetwork(host: string, network: string, bits?: number): boolean {
  const version = isIP(network);
  const [family, width] = version === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  if (!version || isIP(host) !== version || (bits ?? 0) > width) return false;
  const list = new BlockList();
  list.addSubnet(network, bits ?? width, family);
  return list.check(host, family);
}
