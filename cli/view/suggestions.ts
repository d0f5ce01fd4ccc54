import { Document, isMap, isScalar, isSeq } from 'yaml';
import type { SuggestedPolicy, Suggestion } from '../../core/api/contract.js';
import { KEYS } from '../../core/api/keys.js';
import { commandLineName } from '../../core/api/target.js';
import { plainText } from '../../core/api/text.js';
import { CATCHES } from '../../core/preview/stay-options.js';
import { combinedPolicies } from '../../core/preview/suggestion.js';
import { paint, shellQuoted, wrap } from './text.js';

const COMMENT_WIDTH = 90;

/** Commands to paste into a shell, with each option's catch as a comment. */
export function renderSuggestions(suggestions: Suggestion[]): string[] {
  if (suggestions.length === 0) return [];
  const policies = combinedPolicies(suggestions).map(policyLines);
  const documents = policies.flatMap((lines, index) => (index > 0 ? ['---', ...lines] : lines));
  return [
    paint('bold', 'To keep these pods in place, read each catch, and run this before the upgrade:'),
    '',
    ...suggestions.flatMap(annotationLines),
    ...(policies.length > 0 ? ["kubectl apply -f - <<'EOF'", ...documents, 'EOF'] : []),
  ];
}

function catchOf(option: unknown): string[] {
  const [, text] = Object.entries(CATCHES).find(([key]) => key === option) ?? [];
  return text ? wrap(text, COMMENT_WIDTH) : [];
}

function policyLines(policy: SuggestedPolicy): string[] {
  // Kubernetes reads YAML 1.1, in which a label such as `on` needs its quotes.
  const document = new Document(policy, { schema: 'yaml-1.1', aliasDuplicateObjects: false });
  const rollout = document.getIn(['spec', 'rollout']);
  for (const pair of isMap(rollout) ? rollout.items : []) {
    const lines = isScalar(pair.key) ? catchOf(pair.key.value) : [];
    if (!isScalar(pair.key) || lines.length === 0) continue;
    pair.key.commentBefore = lines.map((line) => ` ${line}`).join('\n');
    if (isSeq(pair.value)) pair.value.flow = true;
  }
  const text = document.toString({ lineWidth: 0, flowCollectionPadding: false });
  return text
    .trimEnd()
    .split('\n')
    .map((line) => line.replace(/\S.*/s, plainText));
}

function annotationLines({ target, options, annotation }: Suggestion): string[] {
  if (annotation === undefined) return [];
  const value = shellQuoted(plainText(`${KEYS.rollout}=${annotation}`));
  return [
    ...Object.keys(options).flatMap((key) =>
      catchOf(key).map((line, index) => `# ${index === 0 ? `${key}: ` : ''}${line}`),
    ),
    `kubectl annotate --overwrite ${commandLineName(target)} ${value}`,
  ];
}
