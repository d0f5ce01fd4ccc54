{{- /* What a worker may do in a namespace that it serves. docs/security.md says why. */}}
{{- define "stayput.rules" -}}
- apiGroups: [apps]
  resources: [statefulsets, daemonsets, deployments]
  verbs: [get, list, watch, patch]
- apiGroups: [apps]
  resources: [replicasets]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [apps]
  resources: [controllerrevisions]
  verbs: [get, list, watch]
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch, patch, delete]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [""]
  resources: [pods/resize, pods/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [persistentvolumeclaims, resourcequotas, limitranges]
  verbs: [get, list]
- apiGroups: [""]
  resources: [events]
  verbs: [list, create]
- apiGroups: [""]
  resources: [services]
  verbs: [list, watch]
- apiGroups: [discovery.k8s.io]
  resources: [endpointslices]
  verbs: [list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets]
  verbs: [get, list, watch]
- apiGroups: [policy]
  resources: [poddisruptionbudgets/status]
  verbs: [patch]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [get, list, watch, create, patch]
- apiGroups: [stayput.dev]
  resources: [rollouts, rollouts/status]
  verbs: [get, list, watch, create, patch, delete]
{{- /* Even a worker with no guard of its own must see whether another installation guards a workload. */}}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles]
  verbs: [get]
{{- if .Values.pins.enabled }}
- apiGroups: [stayput.dev]
  resources: [persistentpodstates]
  verbs: [get, list, watch, create, update]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [get, create, delete]
{{- end }}
{{- if include "stayput.wantsGuard" . }}
- apiGroups: [stayput.dev]
  resources: [rolloutpolicies]
  verbs: [list, watch]
- apiGroups: [stayput.dev]
  resources: [rolloutpolicies/status]
  verbs: [patch]
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [get, list, watch]
{{- end }}
{{- with include "stayput.guard" . }}
- apiGroups: [rbac.authorization.k8s.io]
  resources: [roles, rolebindings]
  verbs: [create, patch, delete]
{{- /* A command writes its change only once the API server applies the Role that it has made. */}}
- apiGroups: [authorization.k8s.io]
  resources: [localsubjectaccessreviews]
  verbs: [create]
- apiGroups: [stayput.dev]
  resources: [persistentpodstates]
  verbs: [get, delete]
- apiGroups: [apps]
  resources: [controllerrevisions, deployments/status]
  verbs: [patch]
{{- include "stayput.guardVerbs" . }}
{{- end }}
{{- if .Values.rights.reshape }}
- apiGroups: [apps]
  resources: [statefulsets, controllerrevisions]
  verbs: [create, delete]
- apiGroups: [apps]
  resources: [statefulsets/status]
  verbs: [patch]
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [patch]
{{- end }}
{{- if .Values.rights.exec }}
- apiGroups: [""]
  resources: [pods/exec]
  verbs: [get, create]
{{- end }}
{{- if .Values.rights.logs }}
- apiGroups: [""]
  resources: [pods/log]
  verbs: [get]
{{- end }}
{{- if or .Values.rights.createPods (include "stayput.hasPolicies" .) }}
- apiGroups: [""]
  resources: [pods]
  verbs: [create]
{{- end }}
{{- /* pod-policy.yaml allows a real pod only with the verb run. The verb dry-run tells a worker that this policy is installed. */}}
{{- if include "stayput.hasPolicies" . }}
- apiGroups: [stayput.dev]
  resources: [pods]
  verbs: [dry-run]
{{- end }}
{{- if .Values.rights.createPods }}
- apiGroups: [stayput.dev]
  resources: [pods]
  verbs: [run]
{{- end }}
{{- if .Values.rights.deleteClaims }}
- apiGroups: [""]
  resources: [persistentvolumeclaims]
  verbs: [delete]
{{- end }}
{{- end }}

{{- /* Workers put these verbs into a guard's Role, and Kubernetes lets nobody grant a verb that they lack. The verbs allow nothing by themselves. */}}
{{- define "stayput.guardVerbs" }}
- apiGroups: [stayput.dev]
  resources: [statefulsets/{{ . }}, daemonsets/{{ . }}, deployments/{{ . }}]
  verbs: [guard, hold]
{{- end }}
