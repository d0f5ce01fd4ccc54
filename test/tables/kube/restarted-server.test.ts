import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { Kube } from '../../../kube/client.js';
import { writeKubeconfigFor } from '../../harness/kubeconfig.js';

const CUT_OFF = 0;
const NO_RIGHT = 'pods "a" is forbidden: User "worker" cannot get resource "pods" in API group ""';

/** Resolves with a function that has the server give one answer, and returns the client's error code. */
async function connect() {
  let answer = { code: 200, message: '' };
  const server = createServer((_, reply) => {
    if (answer.code === CUT_OFF) reply.destroy();
    else reply.writeHead(answer.code).end(JSON.stringify(answer));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const dir = await mkdtemp(join(tmpdir(), 'stayput-'));
  await writeKubeconfigFor(server, join(dir, 'kubeconfig'));
  const kube = new Kube({ kubeconfig: join(dir, 'kubeconfig'), attempts: 1 });
  onTestFinished(async () => {
    kube.close();
    server.close();
    await rm(dir, { recursive: true });
  });
  return (code: number, message = '') => {
    answer = { code, message };
    return kube.get('/api/v1/pods').catch((error: { code: number }) => error.code);
  };
}

test.for([503, CUT_OFF])(
  'a missing right counts as part of an outage (%i), but only just after it',
  async (outage) => {
    const codeOf = await connect();
    const now = vi.spyOn(Date, 'now').mockReturnValue(1e12);
    expect(await codeOf(403, NO_RIGHT)).toBe(403);
    await codeOf(outage);
    now.mockReturnValue(1e12 + 9000);
    expect(await codeOf(403, NO_RIGHT)).toBe(503);
    expect(await codeOf(403, 'pods "a" is forbidden: not yet ready to handle request')).toBe(503);
    expect(await codeOf(403, 'pods "a" is forbidden: exceeded quota')).toBe(403);
    now.mockReturnValue(1e12 + 11_000);
    expect(await codeOf(403, NO_RIGHT)).toBe(403);
  },
);
