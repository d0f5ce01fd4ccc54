{{- $name := include "stayput.name" . }}
{{- $forWebhook := and .Values.pins.enabled (not .Values.pins.tlsSecret) }}
{{- $forTemporal := not (or .Values.temporal.address .Values.temporal.server.tlsSecret) }}
{{- if and (or $forWebhook $forTemporal) (not (include "stayput.seesCluster" .)) }}
{{- $account := printf "%s-certificates" $name }}
{{- $role := printf "%s:certificates" (include "stayput.roleName" .) }}
{{- $subject := dict "kind" "ServiceAccount" "name" $account "namespace" .Release.Namespace }}
{{- $args := list "certificates" (print "--namespace=" .Release.Namespace) }}
{{- $secrets := list }}
{{- if $forWebhook }}
{{- $args = append $args (print "--service=" $name) }}
{{- $secrets = append $secrets (include "stayput.webhookSecret" .) }}
{{- end }}
{{- if $forTemporal }}
{{- $args = append $args (print "--temporal-service=" (include "stayput.temporal.name" .)) }}
{{- $secrets = append $secrets (include "stayput.temporal.secret" .) }}
{{- end }}
{{- $template := include "stayput.jobTemplate" (list . $account $args) }}
{{- /*
Argo CD renders the chart without seeing the cluster, so Helm would make new certificates at each sync.
In that case Helm makes none, and this Job makes those that are missing. The pods wait for their Secrets.
*/ -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: {{ $role }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
rules:
  - { apiGroups: [""], resources: [secrets], resourceNames: {{ toJson $secrets }}, verbs: [get, create, patch] }
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: {{ $role }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $role | quote }} }
subjects: [{{ toJson $subject }}]
{{- if $forWebhook }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $role }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
rules:
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [{{ $name }}-pins]
    verbs: [get, patch]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $role }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $role | quote }} }
subjects: [{{ toJson $subject }}]
{{- end }}
---
apiVersion: batch/v1
kind: Job
metadata:
  {{- /* A Job's template cannot be changed, so another template makes another Job. */}}
  name: {{ $name | trunc 41 | trimSuffix "-" }}-certificates-{{ sha256sum $template | trunc 8 }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
spec:
  template: {{- $template | nindent 4 }}
{{- end }}
