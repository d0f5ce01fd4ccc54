/* What Reloader and Wave write into a template to have its pods restarted for new config. */
import type { Container, PodSpec } from '../objects/objects.js';
import { allContainers } from '../objects/template.js';
import { configOf } from './field-readers.js';

/** Neither names all the config that has changed since a pod started. */
export const RELOAD_ANNOTATIONS = [
  'reloader.stakater.com/last-reloaded-from',
  'wave.pusher.com/config-hash',
];

const RELOAD_VARIABLE = /^STAKATER_.+_(CONFIGMAP|SECRET|SECRETPROVIDERCLASS)$/;

/** Only its change matters. No container reads it, so a pod may keep an old value. */
export function isReloadVariable(name: string): boolean {
  return RELOAD_VARIABLE.test(name);
}

/** The containers that read the config which one of Reloader's variables is named for. */
export function readersOfMarked(spec: PodSpec | undefined, variable: string): Container[] {
  return allContainers(spec).filter((container) =>
    [...configOf(spec, container), ...providerClassesOf(spec, container)].some(
      (config) => variableFor(config) === variable,
    ),
  );
}

function providerClassesOf(spec: PodSpec | undefined, { volumeMounts = [] }: Container): string[] {
  return volumeMounts.flatMap(({ name }) => {
    const { csi } = spec?.volumes?.find((volume) => volume.name === name) ?? {};
    const providerClass = csi?.volumeAttributes?.secretProviderClass;
    return providerClass ? [`SecretProviderClass ${providerClass}`] : [];
  });
}

/** `config` is a kind and a name, as in `ConfigMap cache`. */
function variableFor(config: string): string {
  const [kind = '', name = ''] = config.toUpperCase().split(' ');
  return `STAKATER_${name.replace(/[^A-Z0-9]+/g, '_')}_${kind}`;
}
