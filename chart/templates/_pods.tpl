{{- define "stayput.image" -}}
{{ required "Set image.repository to where you pushed the image." .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- /* ALL includes NET_RAW, but a common Kyverno policy looks for that name. */}}
{{- define "stayput.containerSecurity" -}}
{ allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: [ALL, NET_RAW] } }
{{- end }}

{{- /* The fields of a pod's spec that say where it runs and how it gets its images. */}}
{{- define "stayput.placement" -}}
{{- range $field, $value := pick .Values "nodeSelector" "tolerations" "priorityClassName" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- with .Values.image.pullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ . | quote }}
  {{- end }}
{{- end }}
{{- end }}

{{- /* The template of a Job that runs one command. Takes a list: the root, an account and the arguments. */}}
{{- define "stayput.jobTemplate" -}}
{{- $account := index . 1 }}
{{- $args := index . 2 }}
{{- with index . 0 -}}
{{- /* With the workers' name label, the Job's pod would join their Service. With a mesh's proxy, it would never end. */}}
{{- $labels := dict "app.kubernetes.io/name" "stayput-job" "sidecar.istio.io/inject" "false" -}}
metadata:
  labels: {{ merge $labels .Values.podLabels | toJson }}
  annotations: { linkerd.io/inject: disabled }
spec:
  serviceAccountName: {{ $account }}
  restartPolicy: Never
  enableServiceLinks: false
  {{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
  securityContext: {{ mergeOverwrite $restricted (.Values.podSecurityContext | default dict) | toJson }}
  {{- include "stayput.placement" . | indent 2 }}
  containers:
    - name: {{ first $args }}
      image: {{ include "stayput.image" . | quote }}
      imagePullPolicy: {{ .Values.image.pullPolicy }}
      args: {{ toJson $args }}
      {{- /* Some clusters admit no container without a probe. */}}
      readinessProbe:
        exec: { command: ["true"] }
      resources: {{ toJson .Values.resources }}
      securityContext: {{ include "stayput.containerSecurity" . }}
{{- end }}
{{- end }}
