import js from '@eslint/js';
import tseslint from 'typescript-eslint';

// Imports run one way, toward core/. Each folder lists the others that it may load.
const layers = {
  core: [],
  kube: ['core'],
  activities: ['core', 'kube'],
  workflows: ['core'],
  worker: ['core', 'kube', 'activities', 'client'],
  client: ['core'],
  sandbox: ['core', 'kube', 'activities', 'worker'],
  cli: ['core', 'client'],
};

const outside = {
  core: [{ regex: '^(node:|@temporalio/|@kubernetes/)', allowTypeImports: true }],
};

const oneWay = Object.entries(layers).map(([layer, allowed]) => {
  const others = Object.keys(layers).filter((name) => name !== layer && !allowed.includes(name));
  const pattern = {
    regex: `^(\\.\\./)+(${others.join('|')})/`,
    message: `${layer}/ may import only from: ${allowed.join(', ') || 'itself'}.`,
    allowTypeImports: layer !== 'core',
  };
  return {
    files: [`${layer}/**/*.ts`],
    rules: {
      '@typescript-eslint/no-restricted-imports': [
        'error',
        { patterns: [pattern, ...(outside[layer] ?? [])] },
      ],
    },
  };
});

export default tseslint.config(
  { ignores: ['dist/'] },
  js.configs.recommended,
  ...tseslint.configs.recommended,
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
);
