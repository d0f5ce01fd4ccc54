export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** `a, b, c and 4 more`. */
export function listOf(items: string[], most = 3, separator = ', '): string {
  const rest = items.length - most;
  return items.slice(0, most).join(separator) + (rest > 0 ? ` and ${rest} more` : '');
}

/** Never cuts between the two halves of a surrogate pair. */
export function shorten(text: string, length: number): string {
  if (text.length <= length) return text;
  return `${text.slice(0, length - 1).replace(/[\ud800-\udbff]$/, '')}…`;
}

/** The length in UTF-8. Workflow code has no `Buffer.byteLength`. */
export function bytesOf(text: string): number {
  return new TextEncoder().encode(text).length;
}

// A terminal's commands. No command's body can hold the start of another, so a search is linear.
/* eslint-disable no-control-regex */
const CSI_SEQUENCE = /(?:\x1b\[|\x9b)[0-?]*[ -/]*[@-~]/g;
const OSC_SEQUENCE = /(?:\x1b\]|\x9d)[^\x07\x1b\x9c\x9d]*(?:\x07|\x1b\\|\x9c)/g;
/* eslint-enable no-control-regex */

/** One line with no character that a terminal acts on, or that reverses the text around it. */
export function plainText(text: string): string {
  return text
    .replace(OSC_SEQUENCE, '')
    .replace(CSI_SEQUENCE, '')
    .replace(/[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]+/gu, ' ');
}

/**
 * Plain text with every run of white space made one space, for quoting another program's output.
 */
export function oneLine(text: string): string {
  return plainText(text).replace(/\s+/g, ' ').trim();
}

/** For Current Details, which the Temporal UI renders as Markdown. */
export function escapeMarkdown(text: string): string {
  return plainText(text).replace(/[\\`*_[\]<>&~|]/g, '\\$&');
}

/** Temporal's limit for the summary of an activity or a timer. */
const SUMMARY_BYTES = 200;

/** Characters at which emphasis, a link, a tag, an entity or an escape would begin. */
const MARKDOWN_OPENER = /[*~<\\](?=\S)|(?<![\p{L}\p{N}])_(?=\S)|\](?=[(:[])|&(?=#?\w+;)/gu;
const HAIR_SPACE = '\u200a';

/**
 * The Temporal UI renders a summary as Markdown in the history, but as plain text in the timeline,
 * where a backslash would show. A space too thin to see turns Markdown off just as well.
 */
export function asSummary(text: string): string {
  for (let length = 180; ; length -= 10) {
    const summary = plainText(shorten(text, length)).replace(MARKDOWN_OPENER, `$&${HAIR_SPACE}`);
    if (bytesOf(summary) <= SUMMARY_BYTES) return summary;
  }
}
