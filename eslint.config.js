import js from '@eslint/js';
import tseslint from 'typescript-eslint';
import { noCirclesRule } from './eslint.circles.js';

// Imports run one way, toward core/. Each folder lists the others that it may load.
const layers = {
  core: ['migrations'],
  migrations: ['core'],
  kube: ['core'],
  activities: ['core', 'migrations', 'kube', 'client'],
  workflows: ['core', 'migrations'],
  admission: ['core', 'kube', 'activities'],
  controllers: ['core', 'kube', 'activities', 'admission', 'client'],
  worker: ['core', 'migrations', 'kube', 'activities', 'admission', 'controllers', 'client'],
  client: ['core'],
  sandbox: ['core', 'kube', 'activities', 'admission', 'worker', 'client', 'local', 'cli'],
  local: ['core', 'kube', 'activities', 'worker', 'client', 'controllers'],
  cli: ['core', 'kube', 'client'],
};

// The files of core/api/ that load neither zod nor yaml, and so may be bundled with workflow code.
const lightApi = [
  'contract',
  'duration',
  'fingerprint',
  'fleet-progress',
  'json',
  'limits',
  'notification',
  'payloads',
  'progress',
  'release',
  'refusal',
  'status',
  'steps',
  'subject',
  'target',
  'temporal-names',
  'text',
];

const anyOf = (names) => `(${names.join('|')})`;

/** The last entry that matches a file replaces the earlier ones, so each must be complete. */
function restrictImports(files, ...patterns) {
  return { files, rules: { '@typescript-eslint/no-restricted-imports': ['error', { patterns }] } };
}

/** `depth` is how many folders down the importing file is. */
function otherLayers(layer, depth = 1) {
  const allowed = layers[layer];
  const others = Object.keys(layers).filter((name) => name !== layer && !allowed.includes(name));
  return {
    regex: `^(\\.\\./){${depth},}${anyOf(others)}/`,
    message: `${layer}/ may import only from: ${allowed.join(', ') || 'itself'}.`,
    allowTypeImports: layer !== 'core' && layer !== 'kube',
  };
}

const outside = {
  core: [{ regex: '^(node:|@temporalio/|@kubernetes/)', allowTypeImports: true }],
  migrations: [{ regex: '^(node:|@temporalio/|@kubernetes/)', allowTypeImports: true }],
  kube: [{ regex: '^@temporalio/', message: 'kube/ knows nothing of Temporal.' }],
};

const oneWay = Object.keys(layers).flatMap((layer) => [
  restrictImports([`${layer}/*.ts`], otherLayers(layer), ...(outside[layer] ?? [])),
  restrictImports([`${layer}/*/**/*.ts`], otherLayers(layer, 2), ...(outside[layer] ?? [])),
]);

/** Each run loads the workflow bundle anew, so zod, yaml and the planner stay out of it. */
function loadsOnly(...allowed) {
  return {
    regex: `^(?!${anyOf(allowed)}$)`,
    message:
      'Workflow code may load only workflows/, core/progress/ and the files of core/api/ listed in eslint.config.js. Types may come from anywhere.',
    allowTypeImports: true,
  };
}

const apiFile = `${anyOf(lightApi)}\\.js`;
const anyFile = '[\\w-]+\\.js';
const ofWorkflows = [
  '@temporalio/workflow',
  `\\./([\\w-]+/)?${anyFile}`,
  `(\\.\\./)+core/(api/${apiFile}|progress/${anyFile})`,
  '(\\.\\./)+migrations/worker-start\\.js',
];
const workflowCode = [
  restrictImports(['workflows/*.ts'], loadsOnly(...ofWorkflows)),
  restrictImports(['workflows/*/**/*.ts'], loadsOnly(...ofWorkflows, `\\.\\./${anyFile}`)),
  restrictImports(
    ['core/progress/**/*.ts'],
    otherLayers('core', 2),
    loadsOnly(`\\./${anyFile}`, `\\.\\./api/${apiFile}`),
  ),
  restrictImports(
    lightApi.map((name) => `core/api/${name}.ts`),
    otherLayers('core', 2),
    loadsOnly(`\\./${apiFile}`, `\\.\\./progress/${anyFile}`),
  ),
  {
    // `import { type A }` still loads the module, which `import type { A }` does not.
    files: ['workflows/**/*.ts', 'core/{api,progress}/**/*.ts'],
    rules: { '@typescript-eslint/no-import-type-side-effects': 'error' },
  },
  {
    files: ['workflows/**/*.ts'],
    rules: {
      'no-restricted-syntax': [
        'error',
        {
          selector: 'Identifier[name=/^(proxyLocalActivities|scheduleLocalActivity)$/]',
          message:
            'A local activity that ends while a query is answered leaves a history that does not replay. Use an activity.',
        },
      ],
    },
  },
];

const source = [...Object.keys(layers), 'bench'];

export default tseslint.config(
  { ignores: ['dist/'] },
  js.configs.recommended,
  ...tseslint.configs.recommended,
  { rules: { curly: ['error', 'multi-line'] } },
  {
    files: source.map((folder) => `${folder}/**/*.ts`),
    languageOptions: { parserOptions: { projectService: true } },
    plugins: { stayput: { rules: { 'no-circles': noCirclesRule(source) } } },
    rules: {
      'stayput/no-circles': 'error',
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
      '@typescript-eslint/no-floating-promises': 'error',
      '@typescript-eslint/switch-exhaustiveness-check': [
        'error',
        { considerDefaultExhaustiveForUnions: true },
      ],
    },
  },
  {
    files: ['core/**/*.ts'],
    rules: {
      'no-restricted-properties': [
        'error',
        { object: 'Date', property: 'now', message: 'core/ takes the time as an argument.' },
      ],
    },
  },
  ...oneWay,
  ...workflowCode,
);
