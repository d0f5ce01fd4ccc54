import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { RECIPES, RECIPE_NAMES } from '../../core/api/recipes.js';
import { parseSpec, specFingerprint } from '../../core/api/spec.js';
import { commandOf, hookProblem } from '../../core/hooks/hooks.js';

const target = { kind: 'StatefulSet', name: 'db' };
const specOf = (options: object) => parseSpec({ target, ...options });
const hook = { http: { port: 8008 } };

test.for(RECIPE_NAMES)('the recipe %s is what a user could have written', (recipe) => {
  const spec = specOf({ recipe });
  expect({ ...specOf(RECIPES[recipe]), recipe }).toEqual(spec);
  // The command, the worker and a fleet each parse it again.
  expect(specFingerprint(parseSpec(spec))).toBe(specFingerprint(spec));
});

test("a user's keys override a recipe's one by one, and their hooks follow its own", () => {
  const plain = specOf({ recipe: 'etcd' });
  const own = {
    leader: { pauseBefore: true },
    hooks: { afterReady: [hook] },
    shell: { container: 'db' },
  };
  expect(specOf({ recipe: 'ETCD', ...own })).toEqual({
    ...plain,
    leader: { ...plain.leader, ...own.leader },
    hooks: {
      ...plain.hooks,
      afterReady: [...plain.hooks.afterReady, ...specOf({ hooks: own.hooks }).hooks.afterReady],
    },
    shell: { ...plain.shell, ...own.shell },
  });
});

test.for([
  [{ recipe: 'mysql' }, 'redis-sentinel'],
  [{ recipe: 'constructor' }, 'redis-sentinel'],
  [{ recipe: 'etcd', leader: 'db-0' }, 'leader'],
  [{ leader: { probe: hook } }, 'must have probe and handOver'],
  [
    { leader: { probe: { activity: { name: 'a', taskQueue: 'q' } }, handOver: [] } },
    'must be http or exec',
  ],
  [{ hooks: { precondition: [{ exec: {} }] } }, 'either command or script'],
  [{ shell: { env: { '-i': 'x' } } }, 'shell.env'],
])('%j is refused', ([options, why]) => {
  expect(() => specOf(options as object)).toThrow(why as string);
});

test.for([
  [{ hooks: { beforeUpdate: [{ ...hook, runOn: 'Leader' }] } }, 'needs the option leader'],
  [
    { recipe: 'etcd', hooks: { afterReady: [{ ...hook, runOn: 'Successor' }] } },
    'only a hand-over',
  ],
  [{ recipe: 'etcd', leader: { probe: { ...hook, runOn: 'Leader' } } }, 'must be left out'],
  [{ recipe: 'etcd', shell: { container: 'nope' } }, 'the pods run only db'],
])('%j could never pass', ([options, why]) => {
  const rules = { allowExec: true, taskQueue: 'stayput' };
  expect(hookProblem(specOf(options as object), { containers: [{ name: 'db' }] }, rules)).toContain(
    why,
  );
});

test('a variable reaches a script as text', () => {
  const text = `$(echo no) "; exit 3 ' \\ \n`;
  const shell = { env: { TEXT: text, STAYPUT_POD: 'forged' }, setup: 'say() { printf %s "$1"; }' };
  const [program, ...args] = commandOf({ script: 'say "$TEXT$STAYPUT_POD"' }, shell, {
    STAYPUT_POD: 'db-0',
  });
  expect(execFileSync(program!, args, { encoding: 'utf8' })).toBe(`${text}db-0`);
});

test("every example of the members' pages is a valid spec, and so is OpenSearch's", () => {
  const read = (file: string) => readFileSync(new URL(`../../${file}`, import.meta.url), 'utf8');
  const pages = ['leaders', 'databases', 'drains'].map((name) => read(`docs/${name}.md`));
  const examples = [...pages.join().matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => text!);
  expect(examples).toHaveLength(3);
  for (const text of [...examples, read('examples/opensearch.yaml')]) {
    expect(() => specOf(parse(text))).not.toThrow();
  }
});
