// Kills its parent's children when the parent exits, which closes stdin even after a SIGKILL. Reads
// "+pid" and "-pid" lines. The argument, if any, is a directory to remove afterwards.
import { rmSync } from 'node:fs';
import { createInterface } from 'node:readline';

const groups = new Set<number>();
for await (const line of createInterface({ input: process.stdin })) {
  if (line.startsWith('+')) groups.add(Number(line.slice(1)));
  else groups.delete(Number(line.slice(1)));
}
for (const group of groups) {
  try {
    process.kill(-group, 'SIGKILL');
  } catch {
    // It ended by itself just now.
  }
}
const [directory] = process.argv.slice(2);
if (directory) rmSync(directory, { recursive: true, force: true, maxRetries: 10 });
