import { parse } from 'yaml';
import { RECIPES, RECIPE_NAMES } from '../../../core/api/recipes.js';
import { expect, statefulSet, test } from '../../harness/index.js';
import { json, text } from './stayput.js';

const anywhere = { namespace: false };

test.concurrent(
  'recipe prints one as a spec, lists them, and refuses another',
  async ({ cluster }) => {
    expect(parse(await text(cluster, 'recipe redis-sentinel', 0, anywhere))).toEqual(
      RECIPES['redis-sentinel'],
    );
    expect(await json(cluster, 'recipe', 0, anywhere)).toEqual(RECIPE_NAMES);
    expect(await text(cluster, 'recipe mysql', 2, anywhere)).toContain('There is no recipe mysql');
  },
);

test.concurrent('plan says when a recipe does not fit the pods', async ({ cluster }) => {
  await cluster.grant('exec');
  await cluster.deploy(statefulSet({ replicas: 2 }));
  const said = await text(cluster, 'plan sts/cache --image app=cache:2 --recipe etcd');
  expect(said).toContain('cache-0 does not tell its role: exec: "env": executable file not found');
  expect(said).toContain('Each leader hands over by: move-leader.');
});
