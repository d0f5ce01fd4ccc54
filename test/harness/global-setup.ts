import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import type { TestProject } from 'vitest/node';
import { Kube } from '../../kube/client.js';
import { type Sandbox, type SandboxAddress, startSandbox } from '../../sandbox/index.js';
import { TEST_TEMPORAL } from './cpu.js';
import { allowLeavingOut } from './left-out.js';
import { prepare, skipped } from './prepare.js';

export interface SharedSandbox extends SandboxAddress {
  /** Tests run in other processes, so they ask for a restart over HTTP. */
  restartUrl: string;
}

declare module 'vitest' {
  interface ProvidedContext {
    sandbox: SharedSandbox;
  }
}

// Each project loads this module anew, and all of them share the first one's sandbox.
const shared = globalThis as { stayputSandbox?: SharedSandbox };

export default async function setup(project: TestProject) {
  if (shared.stayputSandbox) return project.provide('sandbox', shared.stayputSandbox);
  prepare();
  const sandbox = await startSandbox({
    // --allow-exec has an effect only in a namespace whose test has granted the right.
    worker: !skipped.includes('worker') && ['--no-watch', '--allow-exec'],
    audit: true,
    temporalSettings: TEST_TEMPORAL,
    onProgress: console.log,
  });
  if (!skipped.includes('worker')) {
    const kube = new Kube({ kubeconfig: sandbox.kubeconfig });
    await allowLeavingOut(kube).finally(() => kube.close());
  }
  const server = await serveRestarts(sandbox);
  const restartUrl = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  // Node reads every extra certificate at each start, and nothing in the sandbox needs them.
  sandbox.env.NODE_EXTRA_CA_CERTS = '';
  shared.stayputSandbox = { ...JSON.parse(JSON.stringify(sandbox)), restartUrl } as SharedSandbox;
  project.provide('sandbox', shared.stayputSandbox);
  return async () => {
    delete shared.stayputSandbox;
    server.close().closeAllConnections();
    await sandbox.stop();
  };
}

async function serveRestarts(sandbox: Sandbox) {
  const server = createServer((request, response) => {
    const restart =
      request.url === '/temporal' ? sandbox.restartTemporal : sandbox.restartApiServer;
    restart().then(
      () => response.end(),
      (error: Error) => response.writeHead(500).end(error.message),
    );
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return server;
}
