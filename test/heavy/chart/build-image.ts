// Follows the Dockerfile with no container engine: each stage is a folder, and the host's Node
// stands in for the base image. Usage: build-image.ts CONTEXT OUTPUT
import { execSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, join, relative } from 'node:path';

const [context, output] = process.argv.slice(2) as [string, string];
const linesOf = (file: string) =>
  readFileSync(join(context, file), 'utf8')
    .split('\n')
    .filter((line) => line && !line.startsWith('#'));
const ignored = linesOf('.dockerignore');

let [root, workdir] = ['', ''];
const variables: string[] = [];

function copy(words: string[]) {
  const stage = words[0]!.startsWith('--from=') ? words.shift()!.slice('--from='.length) : '';
  const target = words.pop()!;
  for (const source of words) {
    const from = join(stage ? join(output, stage) : context, source);
    cpSync(from, join(workdir, target, target.endsWith('/') ? basename(source) : ''), {
      recursive: true,
      verbatimSymlinks: true,
      filter: (file) => Boolean(stage) || !ignored.includes(relative(context, file)),
    });
  }
}

for (const line of linesOf('Dockerfile')) {
  const [instruction, ...words] = line.split(' ');
  const rest = words.join(' ');
  if (instruction === 'FROM') root = join(output, words[2] ?? 'final');
  else if (instruction === 'WORKDIR') mkdirSync((workdir = join(root, rest)), { recursive: true });
  else if (instruction === 'COPY') copy(words);
  else if (instruction === 'RUN') execSync(rest, { cwd: workdir, stdio: 'inherit' });
  else if (instruction === 'ENV') {
    variables.push(...words.map((word) => word.replace('=/', `=${root}/`)));
  } else if (instruction === 'ENTRYPOINT') {
    const command = JSON.parse(rest).map((word: string) => word.replace(/^\//, `${root}/`));
    // With no home and no folder for temporary files, as on a read-only root.
    const nowhere = ['HOME', 'TMPDIR'].map((name) => `${name}=${root}/nowhere`);
    const script = `cd ${workdir} && exec env ${[...variables, ...nowhere, ...command].join(' ')} "$@"\n`;
    writeFileSync(join(output, 'entrypoint.sh'), script);
  } else if (instruction !== 'USER' && instruction !== 'CMD') {
    throw new Error(`${instruction} is an instruction that this script cannot follow.`);
  }
}
