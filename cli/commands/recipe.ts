import { stringify } from 'yaml';
import { RECIPE_NAMES, recipeNamed } from '../../core/api/recipes.js';
import { Refusal } from '../../core/api/refusal.js';
import { shorten } from '../../core/api/text.js';
import { EXIT } from '../exit.js';
import type { GlobalFlags } from '../flags.js';
import { printResult } from '../view/output.js';

export async function recipe(words: string[], flags: GlobalFlags): Promise<number> {
  if (words.length === 0) {
    printResult(flags, [...RECIPE_NAMES], (names) => names);
    return EXIT.done;
  }
  const name = words.join(' ');
  const found = recipeNamed(name);
  if (!found) {
    throw new Refusal(
      `There is no recipe ${shorten(name, 80)}. There are: ${RECIPE_NAMES.join(', ')}.`,
    );
  }
  printResult(flags, found, (fields) => stringify(fields, { lineWidth: 0 }).trimEnd().split('\n'));
  return EXIT.done;
}
