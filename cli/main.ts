#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { basename } from 'node:path';
import { CommanderError } from 'commander';
import { EXIT, reportFailure } from './exit.js';
import { createProgram } from './program.js';

const args = process.argv.slice(2);
const asPlugin = basename(process.argv[1] ?? '').startsWith('kubectl-');

// `stayput list | head` closes the pipe. That must not stop a command, or change its exit code.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});
process.on('uncaughtException', (error) => exit(reportFailure(error, args)));

function exit(code: number): void {
  process.stdout.write('', () => process.exit(code));
}

async function run(): Promise<number> {
  let code: number = EXIT.done;
  const { version } = JSON.parse(
    readFileSync(new URL('../../package.json', import.meta.url), 'utf8'),
  ) as { version: string };
  const program = createProgram(asPlugin ? 'kubectl stayput' : 'stayput', version, (result) => {
    code = result;
  });
  try {
    await program.parseAsync(args.length > 0 ? args : ['--help'], { from: 'user' });
    return code;
  } catch (error) {
    const wasHelp = error instanceof CommanderError && error.exitCode === 0;
    return wasHelp ? EXIT.done : reportFailure(error, args);
  }
}

exit(await run());
