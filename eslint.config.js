import js from '@eslint/js';
import tseslint from 'typescript-eslint';

// Imports run one way, toward core/. Each folder lists the others that it may load.
const layers = {
  core: [],
  kube: ['core'],
  activities: ['core', 'kube'],
  workflows: ['core'],
  admission: ['core', 'kube', 'activities'],
  controllers: ['core', 'kube', 'activities', 'admission', 'client'],
  worker: ['core', 'kube', 'activities', 'admission', 'controllers', 'client'],
  client: ['core'],
  sandbox: ['core', 'kube', 'activities', 'worker', 'client', 'local', 'cli'],
  local: ['core', 'kube', 'activities', 'worker', 'client', 'controllers'],
  cli: ['core', 'kube', 'client'],
};

// The folders of activities/, lowest first. Each may import only those before it.
const activityFolders = [
  'http',
  'events',
  'reporting',
  'pre-pull',
  'hooks',
  'checks',
  'pins',
  'volumes',
  'scale',
  'fleet',
  'reconcile',
  'prepare',
];

// The files of core/api/ that load neither zod nor yaml, and so may be bundled with workflow code.
const lightApi = [
  'contract',
  'duration',
  'fingerprint',
  'json',
  'limits',
  'notification',
  'payloads',
  'release',
  'refusal',
  'status',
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
  kube: [{ regex: '^@temporalio/', message: 'kube/ knows nothing of Temporal.' }],
};

const oneWay = Object.keys(layers).flatMap((layer) => [
  restrictImports([`${layer}/*.ts`], otherLayers(layer), ...(outside[layer] ?? [])),
  restrictImports([`${layer}/*/**/*.ts`], otherLayers(layer, 2), ...(outside[layer] ?? [])),
]);

const noCircles = [
  {
    ...restrictImports(['activities/*.ts'], otherLayers('activities'), {
      regex: '^\\./([^/]+/|(index|access)\\.js$)',
      message: 'The folders of activities/ import this file, so it may import none of them.',
    }),
    ignores: ['activities/index.ts', 'activities/access.ts'],
  },
  // A folder that is not in the list yet may import no other.
  ...['*', ...activityFolders].map((folder) => {
    const earlier = activityFolders.slice(0, Math.max(0, activityFolders.indexOf(folder)));
    return restrictImports([`activities/${folder}/*.ts`], otherLayers('activities'), {
      regex: `^\\.\\./((?!${anyOf(['\\.\\.', ...earlier])}/)[^/]+/|(index|access)\\.js$)`,
      message: 'A folder of activities/ may import only those before it in eslint.config.js.',
    });
  }),
];

/** Workflow code is replayed, so a change to any file that it loads can break a running workflow. */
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

export default tseslint.config(
  { ignores: ['dist/'] },
  js.configs.recommended,
  ...tseslint.configs.recommended,
  { rules: { curly: ['error', 'multi-line'] } },
  {
    files: [...Object.keys(layers), 'bench'].map((folder) => `${folder}/**/*.ts`),
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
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
  ...noCircles,
  ...workflowCode,
);
