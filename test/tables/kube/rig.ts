import { once } from 'node:events';
import { mkdir, mkdtemp, rm, writeFile } from 'node:fs/promises';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import type { TLSSocket } from 'node:tls';
import { onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { Kube } from '../../../kube/client.js';
import { findPrograms } from '../../../sandbox/programs/find.js';
import { command } from '../../harness/command.js';
import { certificate } from '../../heavy/chart/tls-front.js';

const SERVER_NAME = 'api.test';
const { kubectl: program } = await findPrograms(['kubectl']);
export const authority = await certificate('authority');
const serving = await certificate(SERVER_NAME, authority);

/** A folder that lasts as long as the test, and a kubectl that knows no other. */
export async function folder() {
  const dir = await mkdtemp(join(tmpdir(), 'stayput-kubeconfig-'));
  onTestFinished(() => rm(dir, { recursive: true }));
  return {
    dir,
    async write(name: string, content: string | object) {
      const file = join(dir, name);
      await mkdir(dirname(file), { recursive: true });
      const text = typeof content === 'string' ? content : stringify(content);
      await writeFile(file, text, { mode: 0o700 });
      return file;
    },
    kubectl: (KUBECONFIG: string, ...args: string[]) =>
      command(program, args, { env: { KUBECONFIG, HOME: dir, KUBERNETES_SERVICE_HOST: '' } }),
  };
}

export function kubeconfigOf(cluster: object, user: object) {
  return {
    'current-context': 'test',
    clusters: [{ name: 'test', cluster }],
    users: [{ name: 'test', user }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test' } }],
  };
}

/** A server on loopback that answers each request with the credentials that came with it. */
export async function echoServer() {
  const files = await folder();
  const rejected = new Set<string | undefined>();
  const tls = { ...serving, ca: authority.cert, requestCert: true, rejectUnauthorized: false };
  const server = createServer(tls, (request, response) => {
    const headers = Object.entries(request.headersDistinct).filter(([name]) =>
      /^(authorization|impersonate-)/.test(name),
    );
    const client = (request.socket as TLSSocket).getPeerCertificate().subject?.CN;
    response.statusCode = rejected.has(request.headers.authorization ?? client) ? 401 : 200;
    response.end(JSON.stringify({ ...Object.fromEntries(headers), client }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  const { port } = server.address() as AddressInfo;
  const cluster = {
    server: `https://127.0.0.1:${port}`,
    'tls-server-name': SERVER_NAME,
    'certificate-authority-data': btoa(authority.cert),
  };
  return {
    ...files,
    port,
    /** Authorization headers and certificate names that get a 401. */
    rejected,
    async connect(user: object, more: object = {}) {
      const kubeconfig = await files.write('config', kubeconfigOf({ ...cluster, ...more }, user));
      const kube = new Kube({ kubeconfig, attempts: 1 });
      onTestFinished(() => kube.close());
      return {
        sent: () => kube.get<Record<string, unknown>>('/echo'),
        async sentByKubectl() {
          const { stdout, stderr } = await files.kubectl(kubeconfig, 'get', '--raw', '/echo');
          if (!stdout) throw new Error(stderr);
          return JSON.parse(stdout);
        },
      };
    },
  };
}
