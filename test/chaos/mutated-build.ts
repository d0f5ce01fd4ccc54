import { existsSync } from 'node:fs';
import { cp, mkdtemp, readFile, symlink, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { built } from '../../local/processes/built.js';

/** The file is in `dist/`. */
export type Cut = [file: string, code: RegExp, replacement: string];

/** Makes a function or method begin with that statement. It needs only their name to stay. */
export function begin(file: string, name: string, statement: string): Cut {
  const head = new RegExp(`^\\s*(export )?(async )?(function )?${name}\\([^]*?\\) \\{$`, 'm');
  return [file, head, `$& ${statement};`];
}

/** A temporary copy of the package with those cuts. The caller removes it. */
export async function mutatedBuild(cuts: Cut[]): Promise<string> {
  const texts = new Map<string, string>();
  for (const [file, code, replacement] of cuts) {
    // The compiler leaves the output of a file that has been moved, and nothing runs that.
    if (file.endsWith('.js') && !existsSync(built(`../${file.replace(/js$/, 'ts')}`))) {
      throw new Error(`${file} no longer has a source: update the mutation.`);
    }
    const text = texts.get(file) ?? (await readFile(built(file), 'utf8'));
    if (!code.test(text)) throw new Error(`${file} no longer has ${code}: update the mutation.`);
    texts.set(file, text.replace(code, replacement));
  }
  const root = await mkdtemp(join(tmpdir(), 'stayput-mutant-'));
  await cp(built('.'), join(root, 'dist'), { recursive: true });
  await cp(built('../package.json'), join(root, 'package.json'));
  await symlink(built('../node_modules'), join(root, 'node_modules'));
  for (const [file, text] of texts) await writeFile(join(root, 'dist', file), text);
  return root;
}
