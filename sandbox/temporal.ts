import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { without } from '../local/processes/processes.js';
import type { TemporalServer } from '../local/temporal/dev-server.js';

export function existingTemporal(address: string): TemporalServer {
  const refusal = `The Temporal server at ${address} is not this sandbox's to restart.`;
  return { address, uiUrl: undefined, restart: () => Promise.reject(new Error(refusal)) };
}

/** Variables that point Temporal's tools at `address`, whatever the user has set up for them. */
export async function temporalEnv(dir: string, address: string): Promise<Record<string, string>> {
  const config = join(dir, 'temporal.toml');
  await writeFile(config, `[profile.default]\naddress = ${JSON.stringify(address)}\n`);
  return {
    ...Object.fromEntries(Object.keys(without('TEMPORAL_')).map((name) => [name, ''])),
    TEMPORAL_ADDRESS: address,
    TEMPORAL_NAMESPACE: 'default',
    TEMPORAL_CONFIG_FILE: config,
    TEMPORAL_PROFILE: 'default',
    TEMPORAL_TLS: 'false',
  };
}
