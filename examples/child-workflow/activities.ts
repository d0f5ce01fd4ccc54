import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

const run = promisify(execFile);

export async function helmUpgrade(chart: string, image: string): Promise<void> {
  await run('helm', ['upgrade', '--install', 'shop', chart, '--set-literal', `image=${image}`]);
}

/** Your own test goes here. This one only asks whether the canary has run out of memory. */
export async function canaryIsHealthy(): Promise<boolean> {
  const reason = '-o=jsonpath={.status.containerStatuses[0].lastState.terminated.reason}';
  const { stdout } = await run('kubectl', ['get', 'pod/shop-2', reason]);
  return stdout !== 'OOMKilled';
}
