import ts from 'typescript';

/** How webpack names Stayput's own modules in a bundle. */
const OWN_MODULE = /^\.\/(workflows|core)\//;

/**
 * A workflow bundle in which every text with a space is one and the same. A decision that compared
 * two messages, or looked into one, comes out differently there.
 */
export function withoutWording(bundle: string): string {
  const file = ts.createSourceFile('bundle.js', bundle, ts.ScriptTarget.Latest);
  let code = '';
  let copied = 0;
  const visit = (node: ts.Node, own: boolean): void => {
    if (own && textOf(node).includes(' ')) {
      code += `${bundle.slice(copied, node.getStart(file))}'some text'`;
      copied = node.end;
      return;
    }
    ts.forEachChild(node, (child) => visit(child, own || isOwnModule(node)));
  };
  visit(file, false);
  return code + bundle.slice(copied);
}

function isOwnModule(node: ts.Node): boolean {
  const isEntry = ts.isPropertyAssignment(node) || ts.isMethodDeclaration(node);
  return isEntry && ts.isStringLiteral(node.name) && OWN_MODULE.test(node.name.text);
}

function textOf(node: ts.Node): string {
  if (ts.isStringLiteralLike(node)) return node.text;
  if (!ts.isTemplateExpression(node)) return '';
  return node.head.text + node.templateSpans.map(({ literal }) => literal.text).join('');
}
