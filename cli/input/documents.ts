import {
  LineCounter,
  type Pair,
  type YAMLError,
  type YAMLMap,
  isMap,
  isNode,
  isScalar,
  isSeq,
  parseAllDocuments,
} from 'yaml';
import { type Fields, isFields } from '../../core/api/json.js';
import { Refusal } from '../../core/api/refusal.js';
import { shorten } from '../../core/api/text.js';
import { fileName, readText, refusalAt } from './text.js';
import { ValueReader } from './values.js';

export interface Document<Value = unknown> {
  file: string;
  value: Value;
  /** The line of a field, or of the nearest one around it that is written out. */
  lineOf(path: PropertyKey[]): number;
}

/** The usual cause of a syntax error on a line that matches. */
const HINTS: [RegExp, string][] = [
  [/\{\{/, 'If this is a template, render it first.'],
  [/^\s*```/, 'Remove the Markdown fence.'],
  [/^\s*\/[/*]/, 'A comment starts with #.'],
  [/^(<{7}|={7}|>{7})/, 'It has a merge conflict.'],
  [/\u00a0/, 'It has a no-break space, as from a web page.'],
];

export async function readDocuments(path: string): Promise<Document[]> {
  return parseDocuments(await readText(path), fileName(path));
}

/** Parses manifests, specs, fleets and patches, in YAML or JSON. Skips empty documents. */
export function parseDocuments(text: string, file: string): Document[] {
  const lineCounter = new LineCounter();
  const lineAt = (offset: number): number => Math.max(1, lineCounter.linePos(offset).line);
  const refuse = (offset: number, cause: string): Refusal => refusalAt(file, lineAt(offset), cause);
  const source = separateJsonStream(text);
  const options = { schema: 'failsafe', uniqueKeys: false, prettyErrors: false, lineCounter };
  const parsed = parseAllDocuments(source, { ...options, resolveKnownTags: false, merge: false });
  const reader = new ValueReader(refuse);
  const documents = parsed.map(({ errors: [error], contents }): Document => {
    if (error) throw refuse(error.pos[0], describe(error, source));
    const value = reader.readDocument(contents);
    return { file, value, lineOf: (path) => lineAt(offsetOf(contents, path)) };
  });
  return documents.filter(({ value }) => value !== null);
}

/** A spec, a fleet or a patch: exactly one mapping. */
export function onlyMapping(documents: Document[], file: string, what: string): Document<Fields> {
  const [document, second] = documents;
  if (!document) throw new Refusal(`${file} is empty; expected a ${what}.`);
  if (second) throw refusalAt(file, second.lineOf([]), `a second document; expected one ${what}.`);
  const { value } = document;
  if (!isFields(value)) throw refusalAt(file, document.lineOf([]), `a ${what} must be a mapping.`);
  return { ...document, value };
}

export async function readMapping(path: string, what: string): Promise<Document<Fields>> {
  return onlyMapping(await readDocuments(path), fileName(path), what);
}

/**
 * `jq` prints objects one after another, which kubectl accepts. This puts YAML's separator between
 * them, and keeps the line numbers.
 */
function separateJsonStream(text: string): string {
  return /^\s*\{\s*"/.test(text) ? text.replace(/^(?=\{)(?<=\}\s{1,8})/gm, '--- ') : text;
}

function describe({ code, message, pos: [offset] }: YAMLError, source: string): string {
  if (code === 'RESOURCE_EXHAUSTION') return 'this is nested too deeply.';
  const line = source.slice(source.lastIndexOf('\n', offset) + 1).split('\n', 1)[0] ?? '';
  const hint = HINTS.find(([pattern]) => pattern.test(line))?.[1];
  return `invalid YAML: ${shorten(message, 160).replace(/\.$/, '')}.${hint ? ` ${hint}` : ''}`;
}

function offsetOf(node: unknown, [key, ...rest]: PropertyKey[]): number {
  const own = (isNode(node) && node.range?.[0]) || 0;
  if (key === undefined) return own;
  if (isSeq(node)) return offsetOf(node.items[key as number], rest) || own;
  if (!isMap(node)) return own;
  const pair = pairsOf(node).get(key);
  return pair ? offsetOf(rest.length > 0 ? pair.value : pair.key, rest) : own;
}

const pairsByKey = new WeakMap<YAMLMap, Map<unknown, Pair>>();

/** Indexed, because the line of every item of a list is looked up through the same mapping. */
function pairsOf(map: YAMLMap): Map<unknown, Pair> {
  const pairs =
    pairsByKey.get(map) ??
    new Map(map.items.toReversed().map((pair) => [isScalar(pair.key) && pair.key.source, pair]));
  pairsByKey.set(map, pairs);
  return pairs;
}
