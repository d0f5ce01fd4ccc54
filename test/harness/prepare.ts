import { execSync } from 'node:child_process';
import { saveCpu } from './cpu.js';

export const skipped = process.env.STAYPUT_TEST_SKIP?.split(',') ?? [];

// Each vitest project loads its global setup anew, so a module's own variable would not do.
const shared = globalThis as { stayputIsBuilt?: boolean };

/** What every tier that starts a server needs first. Workers load their workflows from `dist/`. */
export function prepare(): void {
  saveCpu();
  if (shared.stayputIsBuilt || skipped.includes('build')) return;
  execSync('npm run --silent build', { stdio: 'inherit' });
  shared.stayputIsBuilt = true;
}
