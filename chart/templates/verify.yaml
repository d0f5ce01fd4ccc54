{{- /*
`helm test` runs `stayput verify`. Its rights exist only meanwhile, and only in one namespace. Every
object has the pod's name, since `helm test --logs` asks for a pod by the name of each. They
are left out of `helm template`, whose output kubectl would apply as lasting objects.
*/}}
{{- if include "stayput.seesCluster" . }}
{{- $name := printf "%s-verify-%s" (include "stayput.name" . | trunc 48 | trimSuffix "-") (sha256sum .Release.Namespace | trunc 6) }}
{{- $namespace := first .Values.namespaces | default $name }}
{{- $hook := dict "helm.sh/hook" "test" "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- $subject := dict "kind" "ServiceAccount" "name" $name "namespace" .Release.Namespace }}
{{- $skip := .Values.verify.skip }}
{{- if not (include "stayput.guard" .) }}{{ $skip = concat $skip (list "guard" "webhook" "rollout") }}{{ end }}
{{- if not .Values.pins.enabled }}{{ $skip = append $skip "webhook" }}{{ end }}
{{- $args := list "verify" (print "--namespace=" $namespace) (print "--skip=" (join "," (uniq $skip))) }}
{{- range $flag, $value := dict "node" .Values.verify.node "from-image" .Values.verify.fromImage "to-image" .Values.verify.toImage }}
{{- with $value }}{{ $args = append $args (printf "--%s=%s" $flag .) }}{{ end }}
{{- end }}
{{- if not .Values.namespaces }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $name }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "-1") $hook | toJson }}
---
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
  annotations: {{ toJson $hook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
  annotations: {{ toJson $hook }}
rules:
  - { apiGroups: [""], resources: [nodes], verbs: [get, list] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
  annotations: {{ toJson $hook }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }} }
subjects: [{{ toJson $subject }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
  annotations: {{ toJson $hook }}
rules:
  - { apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete] }
  - { apiGroups: [""], resources: [pods/resize, pods/status], verbs: [patch] }
  - { apiGroups: [""], resources: [pods/exec], verbs: [get, create] }
  - { apiGroups: [""], resources: [configmaps, services], verbs: [create, patch, delete] }
  - { apiGroups: [""], resources: [serviceaccounts], verbs: [list, watch] }
  - { apiGroups: [apps], resources: [statefulsets], verbs: [create, patch, delete] }
  - { apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch] }
  - { apiGroups: [stayput.dev], resources: [rollouts], verbs: [list, watch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $name }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
  annotations: {{ toJson $hook }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }} }
subjects: [{{ toJson $subject }}]
---
{{- $template := include "stayput.jobTemplate" (list . $name $args) | fromYaml }}
{{- /* The pod stays, with its log. */}}
{{- $podHook := dict "helm.sh/hook" "test" "helm.sh/hook-weight" "1" "helm.sh/hook-delete-policy" "before-hook-creation" }}
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $template.metadata.labels }}
  annotations: {{ merge $podHook $template.metadata.annotations | toJson }}
spec: {{ toJson $template.spec }}
{{- end }}
