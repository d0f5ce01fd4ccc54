import { type Target, commandLineName } from '../../core/api/target.js';

let local: { pattern: RegExp; flags: string } | undefined;

/** From now on, `--local` and these flags are added to each command that a message suggests. */
export function addToCommands(target: Target, flags: string[]): void {
  const name = commandLineName(target).replaceAll('.', '\\.');
  const pattern = new RegExp(`\\bstayput [a-z]+ ${name}(?![\\w-]|\\.\\w| --local| -n )`, 'g');
  local = { pattern, flags: ['--local', ...flags].join(' ') };
}

/** Messages are made by workers and the library, which know nothing of this command's flags. */
export function withCommandFlags(text: string): string {
  const { pattern, flags } = local ?? {};
  return pattern ? text.replace(pattern, (command) => `${command} ${flags}`) : text;
}
