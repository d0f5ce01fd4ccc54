// An ESLint rule: the files and folders within any one folder import each other in no circle.
// Imports of types count too, since a reader has to follow them as well.
import { existsSync, readFileSync, readdirSync } from 'node:fs';
import { dirname, join, relative, sep } from 'node:path';
import ts from 'typescript';

const root = import.meta.dirname;

function importedFile(importer, specifier) {
  if (!specifier.startsWith('.')) return undefined;
  const file = join(dirname(importer), specifier).replace(/\.js$/, '.ts');
  return existsSync(join(root, file)) ? file : undefined;
}

/** Each migration sits between two folders of core/, so the parts of both count as top-level. */
function partsOf(file) {
  const [top, next, ...rest] = file.split(sep);
  return ['core', 'migrations'].includes(top) ? [join(top, next), ...rest] : [top, next, ...rest];
}

/** For kube/a/x.ts and kube/b/y.ts, these are kube/a and kube/b. */
function siblingsOf(importer, imported) {
  const paths = [partsOf(importer), partsOf(imported)];
  const shared = paths[0].findIndex((name, index) => name !== paths[1][index]);
  return paths.map((path) => path.slice(0, shared + 1).join(sep));
}

/** For each file or folder, the siblings that it imports. */
function readGraph(folders) {
  const graph = new Map();
  const files = folders.flatMap((folder) =>
    readdirSync(join(root, folder), { recursive: true }).map((name) => join(folder, name)),
  );
  for (const file of files.filter((name) => name.endsWith('.ts'))) {
    const { importedFiles } = ts.preProcessFile(readFileSync(join(root, file), 'utf8'));
    for (const { fileName } of importedFiles) {
      const imported = importedFile(file, fileName);
      if (!imported) continue;
      const [from, to] = siblingsOf(file, imported);
      graph.set(from, (graph.get(from) ?? new Set()).add(to));
    }
  }
  return graph;
}

/** The shortest chain of imports, if there is one. */
function chainBetween(graph, from, to) {
  const chains = new Map([[from, [from]]]);
  for (const [last, chain] of chains) {
    for (const next of graph.get(last) ?? []) {
      if (!chains.has(next)) chains.set(next, [...chain, next]);
    }
  }
  return chains.get(to);
}

export function noCirclesRule(folders) {
  let graph;
  return {
    create(context) {
      graph ??= readGraph(folders);
      const file = relative(root, context.filename);
      const check = ({ source }) => {
        const imported = typeof source?.value === 'string' && importedFile(file, source.value);
        if (!imported) return;
        const [from, to] = siblingsOf(file, imported);
        const back = chainBetween(graph, to, from);
        if (!back) return;
        context.report({ node: source, message: `A circle: ${[from, ...back].join(' > ')}` });
      };
      return {
        'ImportDeclaration, ImportExpression, ExportNamedDeclaration, ExportAllDeclaration': check,
      };
    },
  };
}
