{{- define "stayput.name" -}}
{{- ternary .Release.Name (printf "%s-stayput" .Release.Name) (contains "stayput" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end }}

{{- /* For roles and bindings, which releases in two namespaces must not share. */}}
{{- define "stayput.roleName" -}}
{{ include "stayput.name" . }}:{{ .Release.Namespace }}
{{- end }}

{{- /* Empty under helm template, and so under Argo CD, where every lookup finds nothing. */}}
{{- define "stayput.seesCluster" -}}
{{- if lookup "v1" "Namespace" "" "kube-system" }}true{{ end }}
{{- end }}

{{- /* The Job of certificates.yaml uses other names than Helm does. Argo CD would prune a Secret that it had once applied itself. */}}
{{- define "stayput.secretSuffix" -}}
{{ if include "stayput.seesCluster" . }}tls{{ else }}cert{{ end }}
{{- end }}

{{- define "stayput.webhookSecret" -}}
{{ .Values.pins.tlsSecret | default (printf "%s-webhook-%s" (include "stayput.name" .) (include "stayput.secretSuffix" .)) }}
{{- end }}

{{- define "stayput.selector" -}}
app.kubernetes.io/name: stayput
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "stayput.labels" -}}
{{ include "stayput.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- /* The installation's name. It is a label's value, so at most 63 characters long. */}}
{{- define "stayput.installation" -}}
{{- $name := printf "%s.%s" (include "stayput.name" .) .Release.Namespace }}
{{- if gt (len $name) 63 }}{{ $name = printf "%s.%s" (include "stayput.name" .) (sha256sum $name | trunc 12) }}{{ end }}
{{- $name }}
{{- end }}

{{- define "stayput.account" -}}
system:serviceaccount:{{ .Release.Namespace }}:{{ include "stayput.name" . }}
{{- end }}

{{- /* Empty unless Kubernetes has ValidatingAdmissionPolicies. */}}
{{- define "stayput.hasPolicies" -}}
{{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}true{{ end }}
{{- end }}

{{- /* True even where Kubernetes is too old for the guard, so that workers can say on each managed workload why it is not guarded. */}}
{{- define "stayput.wantsGuard" -}}
{{- if and .Values.guard.enabled .Values.watch }}true{{ end }}
{{- end }}

{{- /* Empty unless the guard is installed. */}}
{{- define "stayput.guard" -}}
{{- if and (include "stayput.wantsGuard" .) (include "stayput.hasPolicies" .) }}
{{- include "stayput.installation" . }}
{{- end }}
{{- end }}
