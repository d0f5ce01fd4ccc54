import { mkdtemp } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { TestProject } from 'vitest/node';
import { Processes } from '../../local/processes/processes.js';
import { findPrograms } from '../../sandbox/programs/find.js';
import { startTemporal } from '../../local/temporal/dev-server.js';
import { TEST_TEMPORAL } from './cpu.js';
import { prepare } from './prepare.js';

declare module 'vitest' {
  interface ProvidedContext {
    temporalAddress: string;
  }
}

/** The engine tier's global setup: a Temporal server, and no Kubernetes. */
export default async function setup(project: TestProject) {
  prepare();
  const programs = await findPrograms(['temporal'], {});
  const dir = await mkdtemp(join(tmpdir(), 'stayput-'));
  const processes = new Processes(dir, { remove: dir });
  const server = await startTemporal(dir, programs.temporal, processes, {
    settings: TEST_TEMPORAL,
  });
  project.provide('temporalAddress', server.address);
  return () => processes.stop();
}
