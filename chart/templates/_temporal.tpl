{{- /* A StatefulSet's name may have 52 characters, since its pods' revision label adds a hash. */}}
{{- define "stayput.temporal.name" -}}
{{ include "stayput.name" . | trunc 43 | trimSuffix "-" }}-temporal
{{- end }}

{{- define "stayput.temporal.secret" -}}
{{ .Values.temporal.server.tlsSecret | default (printf "%s-%s" (include "stayput.temporal.name" .) (include "stayput.secretSuffix" .)) }}
{{- end }}

{{- /* Stayput never manages a workload that has this name label. */}}
{{- define "stayput.temporal.selector" -}}
app.kubernetes.io/name: temporal
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/part-of: stayput
{{- end }}

{{- /* The Secret's data. It is made once for all templates, and an upgrade keeps it. */}}
{{- define "stayput.temporal.certificate" -}}
{{- if not (hasKey .Values "madeCertificate") }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace (include "stayput.temporal.secret" .)).data }}
{{- if not $data }}
{{- $name := include "stayput.temporal.name" . }}
{{- $ca := genCA "stayput-temporal-ca" 3650 }}
{{- $pair := genSignedCert $name nil (list $name) 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
{{- $_ := set .Values "madeCertificate" $data }}
{{- end }}
{{- toYaml .Values.madeCertificate }}
{{- end }}

{{- /* Pods read the certificate when they start, so a new one must replace those on both sides. */}}
{{- define "stayput.temporal.annotations" -}}
{{- if and (not (or .Values.temporal.address .Values.temporal.server.tlsSecret)) (include "stayput.seesCluster" .) -}}
checksum/temporal-tls: {{ include "stayput.temporal.certificate" . | sha256sum | quote }}
{{- end }}
{{- end }}
