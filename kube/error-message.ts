// Everything in this file depends on the API server's wording, for lack of a code or a reason.
// Messages can be megabytes long, so each search here passes over the text only once.
const POD_UPDATE = 'pod updates may not change fields';
const NO_MERGE_KEY = '] does not contain declared merge key';
const GO_MAP = /\[?\bmap\[/;
const FIRST_QUOTE = new RegExp(`patch: Invalid value: "|${GO_MAP.source}|${POD_UPDATE}`);
const QUOTED_PATCH = /^patch: Invalid value: "[^"\\]*(?:\\.[^"\\]*)*": /s;

/** What the body of a failed response says. A proxy's may be any JSON, or none. */
export function errorMessageOf(body: string): string {
  let status: unknown;
  try {
    status = JSON.parse(body);
  } catch {
    return unquoted(body.trim().slice(0, 200));
  }
  const { message } = (status ?? {}) as { message?: unknown };
  return typeof message === 'string' ? unquoted(message) : '';
}

/** The API server's message without the objects that it quotes, which may hold env values. */
export function unquoted(message: string): string {
  return withoutPodDiff(withoutMaps(withoutPatch(message)));
}

/** Whether a pod's dry run failed for a reason that says nothing about the pod. */
export function saysDryRunIsImpossible(message: string): boolean {
  return /exceeded quota|dry.?run|cannot create resource "pods"/i.test(message);
}

/** Whether a 404 is about the object. For a resource that the server lacks, it names none. */
export function saysObjectIsMissing(message: string, name: string): boolean {
  return message.endsWith(`"${name}" not found`);
}

/** Whether a 403 is one that RBAC or admission also gives while its caches are still empty. */
export function mayBeFromEmptyCaches(message: string): boolean {
  return /" cannot \w+ (resource|path) "|not yet ready to handle request/.test(message);
}

/** The end of a message about a body that could not be decoded. Any other message is kept whole. */
export function decodingErrorIn(message: string): string {
  return message.replace(/^.*?(strict decoding error|json: cannot)/s, '$1');
}

/** A rejection without the object's name, so that it reads the same for several objects. */
export function withoutObjectName(message: string): string {
  return message.replace(/^.*? is (forbidden|invalid): /, '');
}

function withoutPatch(message: string): string {
  // Within another quoted object, these words are part of a user's value.
  const quote = message.slice(Math.max(0, message.search(FIRST_QUOTE)));
  const [patch] = QUOTED_PATCH.exec(quote) ?? [];
  return patch ? quote.slice(patch.length) : message;
}

function withoutMaps(message: string): string {
  const start = message.search(GO_MAP);
  if (start < 0) return message;
  const before = message.slice(0, start);
  const itemEnd = message.lastIndexOf(NO_MERGE_KEY);
  if (before.endsWith('map: ') && itemEnd > start) {
    return `${before.slice(0, -'map: '.length)}an item of a list${message.slice(itemEnd + 1)}`;
  }
  const end = message.lastIndexOf(']') + 1;
  const hasEnvValue = /\bvalue:/.test(message.slice(start, end));
  return hasEnvValue ? `${before}…${message.slice(end)}` : message;
}

/** The lines after that sentence are a diff of the pod's spec. */
function withoutPodDiff(message: string): string {
  const sentence = message.indexOf(POD_UPDATE);
  const end = sentence < 0 ? -1 : message.indexOf('\n', sentence);
  return end < 0 ? message : message.slice(0, end);
}

/** The text of a `Warning` header, which reads `299 - "text"`. */
export function warningIn(header: string): string {
  return header.replace(/^\d+ - "(.*)"$/, '$1').replace(/\\(.)/g, '$1');
}
