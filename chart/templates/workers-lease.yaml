{{- $lease := printf "%s-workers-%s" (include "stayput.installation" .) (sha256sum .Values.temporal.taskQueue | trunc 8) }}
{{- $renews := printf "%s:lease" (include "stayput.roleName" .) }}
{{- $reads := printf "%s:lease-reader" (include "stayput.roleName" .) }}
{{- /* Workers renew this Lease while they are at work. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $renews }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, create, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $renews }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $renews | quote }} }
subjects:
  - { kind: ServiceAccount, name: {{ include "stayput.name" . }}, namespace: {{ .Release.Namespace | quote }} }
{{- if .Values.aggregateRoles }}
---
{{- /* Whoever reads a Rollout object, in any namespace, needs the Lease to tell whether it is current. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $reads }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
rules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [{{ $lease | quote }}]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $reads }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $reads | quote }} }
subjects:
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated" }
{{- end }}
