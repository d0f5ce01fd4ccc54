import { Unreachable } from '../../client/errors.js';
import { Refusal } from '../../core/api/refusal.js';
import { combinedPolicies } from '../../core/preview/suggestion.js';
import { Kube, type KubeOptions } from '../../kube/client.js';
import { Unreachable as ClusterUnreachable } from '../../kube/errors.js';
import { surveyCluster } from '../../kube/survey.js';
import { EXIT } from '../exit.js';
import type { GlobalFlags } from '../flags.js';
import { checkNamespace } from '../input/target.js';
import { printResult } from '../view/output.js';
import { renderSurvey } from '../view/survey.js';

type SurveyFlags = GlobalFlags &
  Pick<KubeOptions, 'kubeconfig' | 'context'> & { allNamespaces?: boolean };

export async function survey(_words: string[], flags: SurveyFlags): Promise<number> {
  const { allNamespaces, kubeconfig, context } = flags;
  if (flags.namespace !== undefined) {
    if (allNamespaces) throw new Refusal('Give -n or -A, not both.');
    checkNamespace(flags.namespace);
  }
  try {
    const kube = new Kube({ kubeconfig, context });
    const namespace = allNamespaces ? undefined : (flags.namespace ?? kube.connection.namespace);
    const workloads = await surveyCluster(kube, namespace).finally(() => kube.close());
    const policies = combinedPolicies(workloads.flatMap(({ suggestion }) => suggestion ?? []));
    printResult(flags, { workloads, policies }, () => renderSurvey(workloads, namespace));
    return EXIT.done;
  } catch (error) {
    throw error instanceof ClusterUnreachable ? new Unreachable(error.message) : error;
  }
}
