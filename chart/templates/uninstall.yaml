{{- with $guard := include "stayput.guard" . }}
{{- $name := printf "%s-uninstall" (include "stayput.name" $) }}
{{- $role := printf "%s:uninstall" (include "stayput.roleName" $) }}
{{- $hook := dict "helm.sh/hook" "post-delete" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $rules := list
  (dict "apiGroups" (list "rbac.authorization.k8s.io") "resources" (list "roles" "rolebindings") "verbs" (list "list" "delete"))
  (dict "apiGroups" (list "stayput.dev") "resources" (list "rollouts" "persistentpodstates") "verbs" (list "get" "list" "delete"))
  (dict "apiGroups" (list "apps") "resources" (list "statefulsets" "daemonsets" "deployments") "verbs" (list "get"))
  (dict "apiGroups" (list "apps") "resources" (list "replicasets" "controllerrevisions") "verbs" (list "list" "patch"))
  (dict "apiGroups" (list "apps") "resources" (list "replicasets") "verbs" (list "delete"))
  (dict "apiGroups" (list "") "resources" (list "pods") "verbs" (list "list" "patch")) }}
{{- $subject := dict "kind" "ServiceAccount" "name" $name "namespace" $.Release.Namespace }}
{{- $args := list "uninstall" (print "--guard-name=" $guard) }}
{{- with $.Values.namespaces }}{{ $args = append $args (print "--namespaces=" (join "," .)) }}{{ end }}
{{- /* Once the workers and the guard are gone, this Job removes what they have put on workloads. */ -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "stayput.labels" $ | nindent 4 }}
  annotations: {{ toJson $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- include "stayput.labels" $ | nindent 4 }}
  annotations: {{ toJson $hook }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [list]
  {{- if not $.Values.namespaces }}
  {{- toYaml $rules | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels: {{- include "stayput.labels" $ | nindent 4 }}
  annotations: {{ toJson $hook }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role | quote }} }
subjects: [{{ toJson $subject }}]
{{- range $.Values.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role }}
  namespace: {{ . | quote }}
  labels: {{- include "stayput.labels" $ | nindent 4 }}
  annotations: {{ toJson $hook }}
rules: {{- toYaml $rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $role }}
  namespace: {{ . | quote }}
  labels: {{- include "stayput.labels" $ | nindent 4 }}
  annotations: {{ toJson $hook }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $role | quote }} }
subjects: [{{ toJson $subject }}]
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "stayput.labels" $ | nindent 4 }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1") $hook | toJson }}
spec:
  backoffLimit: 3
  template: {{- include "stayput.jobTemplate" (list $ $name (append $args "--marks-only")) | nindent 4 }}
---
{{- /* Before anything is removed, this Job fails while a guarded workload is unfinished or rolled back. */}}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "stayput.name" $ }}-guard-check
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- include "stayput.labels" $ | nindent 4 }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
spec:
  backoffLimit: 0
  template: {{- include "stayput.jobTemplate" (list $ (include "stayput.name" $) (append $args "--dry-run")) | nindent 4 }}
{{- end }}
