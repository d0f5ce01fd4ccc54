import type { OptionSources } from '../../core/api/status.js';

/** One line for each source, or none if every option came from the user's own request. */
export function optionSourceLines(from: OptionSources = {}): string[] {
  const sources = [...new Set(Object.values(from))];
  if (sources.every((source) => source === 'request')) return [];
  return sources.map((source) => {
    const keys = Object.keys(from).filter((key) => from[key] === source);
    return `Options from the ${source}: ${keys.join(', ')}.`;
  });
}
