import type { Difference } from '../../core/api/contract.js';
import type { Fields } from '../../core/api/json.js';
import { listOf } from '../../core/api/text.js';
import { fieldsOf, textOf } from './fields.js';

const REFERENCES = new Map([
  ['configMap', 'ConfigMap'],
  ['configMapRef', 'ConfigMap'],
  ['configMapKeyRef', 'ConfigMap'],
  ['secret', 'Secret'],
  ['secretRef', 'Secret'],
  ['secretKeyRef', 'Secret'],
]);

/** What a pod template mounts or takes env from, as `ConfigMap cache`. */
export function configUsedBy(template: Fields): Set<string> {
  const used = new Set<string>();
  const search = (value: unknown): void => {
    if (typeof value !== 'object' || value === null) return;
    for (const [key, inner] of Object.entries(value)) {
      const { name, secretName } = fieldsOf(inner);
      const kind = REFERENCES.get(key);
      if (kind) used.add(`${kind} ${textOf(secretName ?? name)}`);
      search(inner);
    }
  };
  search(template.spec);
  return used;
}

/**
 * Charts change a template annotation when their config changes. `-f` applies no config, so the
 * pods would restart with the old one.
 */
export function staleConfigRefusal(config: string[], diff: Difference[]): string | undefined {
  const prefix = 'spec.template.metadata.annotations';
  const changed = diff.filter(({ path }) => path.startsWith(prefix));
  if (config.length === 0 || changed.length === 0) return undefined;
  const keys = changed.map(({ path }) => path.slice(prefix.length).replace(/^[[.]|\]$/g, ''));
  const which = keys.every(Boolean) ? ` (${listOf(keys)})` : '';
  const it = config.length === 1 ? 'it' : 'them';
  return `The template's annotations change${which}, and the file has ${listOf(config)}, which the pods use and Stayput does not apply: they would restart on old config. Apply ${it} first, then add --workload-only.`;
}
