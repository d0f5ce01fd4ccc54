import { join } from 'node:path';
import { startSandbox } from '../../sandbox/index.js';
import { Processes } from '../../local/processes/processes.js';
import { installPins } from '../../sandbox/worker.js';
import { THRIFTY_TEMPORAL, saveCpu } from '../harness/cpu.js';
import type { Environment } from './stage.js';

const temporalSettings = {
  // Temporal then asks the longer rollouts to continue as new, as it asks any at 4,096 events.
  'limit.historyCount.suggestContinueAsNew': 150,
  ...THRIFTY_TEMPORAL,
};

/** For the scripts, which run outside the test runner and bring their own workers. */
export async function withSandbox<T>(work: (environment: Environment) => Promise<T>): Promise<T> {
  saveCpu();
  const sandbox = await startSandbox({ worker: false, events: false, temporalSettings });
  try {
    const { dir, webhookPort, env } = sandbox;
    const installer = new Processes(dir);
    const webhook = await installPins(installer, webhookPort, join(dir, 'webhook'), {
      env,
    }).finally(() => installer.stop());
    return await work({
      sandbox: { ...sandbox, restartUrl: '' },
      restart: (server) =>
        server === 'temporal' ? sandbox.restartTemporal() : sandbox.restartApiServer(),
      webhook,
    });
  } finally {
    await sandbox.stop();
  }
}
