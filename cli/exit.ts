import { CommanderError } from 'commander';
import { Unreachable } from '../client/errors.js';
import type { Report } from '../client/report.js';
import { Refusal } from '../core/api/refusal.js';
import { plainText } from '../core/api/text.js';
import { printError, printJson } from './view/output.js';

export const EXIT = { done: 0, notDone: 1, refused: 2, interrupted: 130 } as const;

/** The process got SIGINT, SIGTERM or SIGHUP. */
export class Interruption extends Error {
  override name = 'Interrupted';
}

export function exitCodeOf({ phase }: Report): number {
  switch (phase) {
    case 'Succeeded':
    case 'Progressing':
    case 'Waiting':
    case 'Paused':
      return EXIT.done;
    case 'Refused':
      return EXIT.refused;
    default:
      return EXIT.notDone;
  }
}

/**
 * Prints an error as one line, and returns the exit code. It looks for `-o json` in the raw
 * arguments, because parsing them may be what failed.
 */
export function reportFailure(error: unknown, args: string[]): number {
  const text = error instanceof Error ? error.message : String(error);
  const usage = error instanceof CommanderError;
  const message = usage ? usageMessage(error) : text;
  const refused = usage || error instanceof Refusal;
  printError(plainText(message));
  if (wantsJson(args)) {
    const known = error instanceof Unreachable || error instanceof Interruption;
    const { unconfirmedClaims, claimUids }: Partial<Refusal> =
      error instanceof Refusal ? error : {};
    const json = refused
      ? { error: 'Refused', phase: 'Refused', message, unconfirmedClaims, claimUids }
      : { error: known ? error.name : 'Error', message };
    printJson(json, { oneLine: true });
  }
  if (refused) return EXIT.refused;
  return error instanceof Interruption ? EXIT.interrupted : EXIT.notDone;
}

function usageMessage({ code, message }: CommanderError): string {
  if (code === 'commander.help') return 'Name a command.';
  const text = plainText(message).replace(/^error: (.)/, (_, first: string) => first.toUpperCase());
  return `${text.replace(/\.$/, '')}${text.endsWith('?)') ? '' : '.'} See --help.`;
}

function wantsJson(args: string[]): boolean {
  return args.some(
    (arg, index) =>
      /^(-o=?|--output=)json$/i.test(arg) ||
      (/^(-o|--output)$/.test(arg) && /^json$/i.test(args[index + 1] ?? '')),
  );
}
