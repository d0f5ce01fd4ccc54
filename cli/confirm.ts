import { createInterface } from 'node:readline';
import { Refusal } from '../core/api/refusal.js';
import { listOf, plainText, plural } from '../core/api/text.js';
import { printError } from './view/output.js';

export interface Consent {
  deleteClaims: string[];
  claimUids?: Record<string, string>;
}

/** Sends a request. If that is refused for the claims it would delete, asks the user and resends. */
export async function withConfirmation<T>(
  yes: boolean | undefined,
  send: (consent: Consent) => Promise<T>,
): Promise<T> {
  let agreed: Consent = { deleteClaims: [] };
  for (;;) {
    try {
      return await send(agreed);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      const { unconfirmedClaims = [], claimUids } = error;
      // A claim that was recreated under the same name needs consent again.
      const claims = unconfirmedClaims.filter(
        (claim) =>
          !agreed.deleteClaims.includes(claim) ||
          (claimUids && claimUids[claim] !== agreed.claimUids?.[claim]),
      );
      if (claims.length === 0) throw error;
      await confirm(claims, claimUids, yes);
      agreed = {
        deleteClaims: [...new Set([...agreed.deleteClaims, ...claims])],
        claimUids: claimUids ? { ...agreed.claimUids, ...claimUids } : agreed.claimUids,
      };
    }
  }
}

async function confirm(
  claims: string[],
  uids: Consent['claimUids'],
  yes: boolean | undefined,
): Promise<void> {
  const loss = `This deletes ${plural(claims.length, 'claim')}, with all data`;
  if (!yes && !process.stdin.isTTY) {
    throw new Refusal(`${loss}: ${listOf(claims, 20)}. Add --yes to go ahead.`, claims, uids);
  }
  printError(`${loss}:`, ...claims.map((claim) => `  ${plainText(claim)}`));
  if (yes || /^y(es)?$/i.test((await ask('Go ahead? [y/N] ')).trim())) return;
  throw new Refusal('Not confirmed, so nothing was changed.', claims, uids);
}

/** Ctrl-C and Ctrl-D are an empty answer. */
function ask(question: string): Promise<string> {
  const prompt = createInterface({ input: process.stdin, output: process.stderr });
  return new Promise<string>((resolve) => {
    prompt.once('close', () => resolve(''));
    prompt.question(question, resolve);
  }).finally(() => prompt.close());
}
