import { ETCD } from '../recipes/etcd.js';
import { PATRONI } from '../recipes/patroni.js';
import { REDIS_CLUSTER } from '../recipes/redis-cluster.js';
import { REDIS_SENTINEL } from '../recipes/redis-sentinel.js';
import { type Fields, isFields } from './json.js';
import { overlay } from './option-keys.js';

export const RECIPE_NAMES = ['redis-sentinel', 'redis-cluster', 'etcd', 'patroni'] as const;
export type RecipeName = (typeof RECIPE_NAMES)[number];

/** Each is a partial spec, as a user could have written it. */
export const RECIPES: Record<RecipeName, Fields> = {
  'redis-sentinel': REDIS_SENTINEL,
  'redis-cluster': REDIS_CLUSTER,
  etcd: ETCD,
  patroni: PATRONI,
};

export function recipeNamed(name: unknown): Fields | undefined {
  const known = RECIPE_NAMES.find(
    (each) => typeof name === 'string' && each === name.toLowerCase(),
  );
  return known && RECIPES[known];
}

/** The user's keys override the recipe's, except that the user's hooks run after the recipe's. */
export function withRecipe(written: unknown): unknown {
  const recipe = isFields(written) && recipeNamed(written.recipe);
  if (!recipe) return written;
  const merged = overlay(recipe, written);
  const { hooks } = written;
  if (!isFields(hooks) || !isFields(recipe.hooks)) return merged;
  const stages = Object.entries(recipe.hooks).flatMap(([stage, base]) => {
    const own = hooks[stage];
    return Array.isArray(own)
      ? [[stage, [...withoutNamesakes(base as unknown[], own), ...own]]]
      : [];
  });
  return overlay(merged, { hooks: Object.fromEntries(stages) });
}

/**
 * A user's hook replaces the recipe's hook of the same name. So options that already include their
 * recipe's hooks do not get them twice.
 */
function withoutNamesakes(base: unknown[], own: unknown[]): unknown[] {
  const nameOf = (hook: unknown): unknown => isFields(hook) && hook.name;
  return base.filter((hook) => !own.map(nameOf).includes(nameOf(hook)));
}
