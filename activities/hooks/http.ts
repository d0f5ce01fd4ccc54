import { isIPv6 } from 'node:net';
import type { Hook } from '../../core/api/spec.js';
import { ownContainersOf, portOf } from '../../core/hooks/hooks.js';
import type { Pod, Template } from '../../core/objects/objects.js';
import { httpRequest } from '../http/request.js';

export const ANSWER_BYTES = 2048;

export interface HookResult {
  passed: boolean;
  text: string;
  /** The pod gave a plain no: a status other than 2xx, or exit code 1. Anything else is no answer. */
  denied?: boolean;
  /** The body, or the command's standard output. */
  output?: string;
}

export async function requestFromPod(
  pod: Pod,
  templates: Template[],
  { port: portOrName, path, method, scheme, headers, body }: NonNullable<Hook['http']>,
  signal: AbortSignal,
): Promise<HookResult> {
  const host = pod.status?.podIP;
  const port = portOf(ownContainersOf(pod, templates), portOrName);
  if (!host) return { passed: false, text: 'the pod has no IP' };
  if (!port) return { passed: false, text: `the pod has no port named ${portOrName}` };
  const url = new URL(`${scheme}://${isIPv6(host) ? `[${host}]` : host}:${port}${path}`);
  const options = {
    method,
    headers,
    // With no body, got would wait for the caller to stream one.
    body: method === 'GET' ? body : (body ?? ''),
    allowGetBody: body !== undefined,
    // Like the kubelet's probes, this checks no certificate: a pod's does not name its IP.
    https: { rejectUnauthorized: false },
    signal,
  };
  const reply = await httpRequest(url, options, ANSWER_BYTES);
  const text = `${reply.status} ${reply.body}${reply.cut ? '…' : ''}`;
  const passed = reply.status >= 200 && reply.status < 300;
  return { passed, text, denied: !passed, output: reply.body };
}
