import { Refusal } from '../core/api/refusal.js';
import { contextNamespace } from '../kube/connection/kubeconfig.js';
import { BadKubeconfig } from '../kube/errors.js';
import type { ViaFlags } from './flags.js';

/** The namespace that the kubeconfig's context names, if it names one. */
export function namespaceOfContext({ kubeconfig, context }: ViaFlags): string | undefined {
  try {
    return contextNamespace(kubeconfig, context);
  } catch (error) {
    if (!(error instanceof BadKubeconfig)) throw error;
    throw new Refusal(`${error.message} So the namespace is unknown: correct that, or give -n.`);
  }
}
