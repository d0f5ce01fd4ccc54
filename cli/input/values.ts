import {
  type Alias,
  type ParsedNode,
  type Scalar,
  type YAMLMap,
  isAlias,
  isMap,
  isScalar,
  isSeq,
} from 'yaml';
import { same } from '../../core/api/fingerprint.js';
import { type Fields, isFields } from '../../core/api/json.js';
import { LIMITS } from '../../core/api/limits.js';
import { shorten } from '../../core/api/text.js';
import { readScalar } from './scalars.js';
import { FILE_BYTES } from './text.js';

/** Twice a spec's limit, because a file may also hold CRDs, which nest deeply. */
const MAX_NESTING = 2 * LIMITS.nesting;
/** How many characters aliases may add to a file. Every value also counts a fixed amount. */
const MAX_EXPANSION = FILE_BYTES;
const COST_OF_A_VALUE = 64;
const CORE_TAG = /^tag:yaml\.org,2002:(str|timestamp|int|float|bool|null|binary|map|seq|merge)$/;

/** Turns the parsed documents of one file into plain JSON values. */
export class ValueReader {
  private readonly anchors = new Map<string, ParsedNode>();
  private readonly resolved = new Map<Alias, ParsedNode>();
  private expanding?: ParsedNode;
  private expanded = 0;

  constructor(private readonly errorAt: (offset: number, cause: string) => Error) {}

  readDocument(contents: ParsedNode | null): unknown {
    this.anchors.clear();
    return this.read(contents, 0);
  }

  private read(node: ParsedNode | null, depth: number): unknown {
    if (!node) return null;
    if (depth > MAX_NESTING) {
      this.fail(node, `this is nested more than ${MAX_NESTING} levels deep.`);
    }
    if (node.tag && node.tag !== '!' && !CORE_TAG.test(node.tag)) {
      this.fail(node, `the tag ${shorten(node.tag, 60)} means nothing to Kubernetes.`);
    }
    this.visit(node);
    if (isAlias(node)) return this.expand(node, depth);
    if (isMap(node)) return this.readMap(node, depth);
    if (isSeq(node)) return node.items.map((item) => this.read(item, depth + 1));
    return readTagged(node);
  }

  private visit(node: ParsedNode): void {
    if (this.expanding) {
      this.expanded += COST_OF_A_VALUE + (isScalar(node) ? node.source.length : 0);
      if (this.expanded > MAX_EXPANSION) this.fail(node, 'aliases make this file too large.');
    } else if (node.anchor) this.anchors.set(node.anchor, node);
  }

  private expand(alias: Alias.Parsed, depth: number): unknown {
    // An anchor's name can be reused, so each alias remembers the node that it first resolved to.
    const node = this.resolved.get(alias) ?? this.anchors.get(alias.source);
    const name = shorten(alias.source, 60);
    if (!node) this.fail(alias, `*${name} has no anchor. Quote a value that starts with *.`);
    if (alias.range[0] < node.range[1]) this.fail(alias, `*${name} contains itself.`);
    this.resolved.set(alias, node);
    const outer = this.expanding;
    this.expanding ??= alias;
    const value = this.read(node, depth);
    this.expanding = outer;
    return value;
  }

  private readMap(map: YAMLMap.Parsed, depth: number): Fields {
    const own = new Map<string, unknown>();
    const merged: Fields[][] = [];
    for (const pair of map.items) {
      const key = this.readKey(pair.key, depth);
      const value = this.read(pair.value, depth + 1);
      if (key === '<<' && isScalar(pair.key) && pair.key.type === 'PLAIN') {
        const sources = [value].flat();
        if (!sources.every(isFields)) this.fail(pair.key, '<< must be followed by mappings.');
        merged.push(sources);
        continue;
      }
      // Charts often render a label twice, which is harmless while both agree.
      if (own.has(key) && !same(own.get(key), value)) {
        this.fail(pair.key, `the key ${shorten(key, 60)} is given twice, with different values.`);
      }
      own.set(key, value);
    }
    return Object.fromEntries([...merged.flat().reverse().flatMap(Object.entries), ...own]);
  }

  private readKey(node: ParsedNode, depth: number): string {
    const value = this.read(node, depth + 1);
    const key = isScalar(node) ? node.source : value;
    if (typeof key === 'object') {
      this.fail(node, 'a key must be text. If this is a template, render it first.');
    }
    if (
      isScalar(node) &&
      node.type === 'PLAIN' &&
      /^[\u00a0\u2000-\u200b\u3000]/.test(String(key))
    ) {
      this.fail(node, 'this is indented with a special space, as from a web page. Use plain ones.');
    }
    return String(key);
  }

  private fail(node: ParsedNode, cause: string): never {
    throw this.errorAt((this.expanding ?? node).range[0], cause);
  }
}

function readTagged({ tag, type, source }: Scalar.Parsed): unknown {
  if (tag?.endsWith(':binary')) return Buffer.from(source, 'base64').toString();
  const typed = tag ? /:(int|float|bool|null)$/.test(tag) : type === 'PLAIN';
  return typed ? readScalar(source) : source;
}
