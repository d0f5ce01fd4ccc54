{{- $tls := .Values.temporal.tls }}
{{- $address := .Values.temporal.address }}
{{- if not $address }}
{{- $secret := include "stayput.temporal.secret" . }}
{{- $tls = dict "caSecret" $secret "clientSecret" $secret "serverName" (include "stayput.temporal.name" .) }}
{{- $address = printf "%s.%s.svc:7234" $tls.serverName .Release.Namespace }}
{{- end }}
{{- $secure := or $tls.enabled $tls.caSecret $tls.clientSecret $tls.serverName .Values.temporal.apiKeySecret }}
{{- $secrets := dict "temporal-ca" $tls.caSecret "temporal-client" $tls.clientSecret }}
{{- $prometheus := .Values.prometheus | default dict }}
{{- if and $prometheus.tokenSecret $prometheus.serviceAccountToken }}
{{- fail "Set prometheus.tokenSecret or prometheus.serviceAccountToken, not both." }}
{{- end }}
{{- if and (compact (values $prometheus)) (not .Values.prometheusUrl) }}
{{- fail "The values under prometheus need prometheusUrl." }}
{{- end }}
{{- $_ := set $secrets "prometheus" $prometheus.tokenSecret }}
{{- if .Values.pins.enabled }}{{ $_ := set $secrets "webhook" (include "stayput.webhookSecret" .) }}{{ end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "stayput.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- /* Old and new workers must not share the task queue: each would undo the other's reset of a run. */}}
    rollingUpdate: { maxUnavailable: 100%, maxSurge: 0 }
  selector:
    matchLabels: {{- include "stayput.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "stayput.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" (toString .Values.healthPort) }}
      annotations: {{- merge (include "stayput.temporal.annotations" . | fromYaml) .Values.podAnnotations $scrape | toYaml | nindent 8 }}
    spec:
      serviceAccountName: {{ include "stayput.name" . }}
      # A Service named temporal or stayput would set variables that the worker reads.
      enableServiceLinks: false
      {{- /* No user or group is named: the image has its own, and OpenShift assigns another. */}}
      {{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
      securityContext: {{ mergeOverwrite $restricted (.Values.podSecurityContext | default dict) | toJson }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "stayput.selector" . | nindent 14 }}
      {{- include "stayput.placement" . | indent 6 }}
      containers:
        - name: worker
          image: {{ include "stayput.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - worker
            - {{ print "--task-queue=" .Values.temporal.taskQueue | quote }}
            - --log-level={{ .Values.logLevel }}
            - {{ print "--health-host=" .Values.listenHost | quote }}
            - --health-port={{ .Values.healthPort }}
            {{- if .Values.pins.enabled }}
            - {{ print "--webhook-host=" .Values.listenHost | quote }}
            - --webhook-port={{ .Values.pins.port }}
            - --webhook-cert-dir=/etc/stayput/webhook
            {{- end }}
            {{- with .Values.namespaces }}
            - --namespaces={{ join "," . }}
            {{- end }}
            {{- if .Values.rights.exec }}
            - --allow-exec
            {{- end }}
            {{- with .Values.prometheusUrl }}
            - {{ print "--prometheus-url=" . | quote }}
            {{- end }}
            {{- range $name, $value := $prometheus.headers }}
            - {{ print "--prometheus-header=" $name ": " $value | replace "$" "$$" | quote }}
            {{- end }}
            {{- if $prometheus.tokenSecret }}
            - --prometheus-token-file=/etc/stayput/prometheus/token
            {{- else if $prometheus.serviceAccountToken }}
            - --prometheus-token-file=/var/run/secrets/kubernetes.io/serviceaccount/token
            {{- end }}
            {{- if $prometheus.ignoreWarnings }}
            - --prometheus-ignore-warnings
            {{- end }}
            {{- if .Values.codec.configMap }}
            - --codec=/etc/stayput/codec/codec.mjs
            {{- end }}
            {{- with .Values.temporal.uiUrl }}
            - {{ print "--ui-url=" . | quote }}
            {{- end }}
            {{- if not .Values.watch }}
            - --no-watch
            {{- end }}
            - --max-rollouts={{ int .Values.maxRollouts }}
            - --guard-name={{ include "stayput.installation" . }}
            - --probe-namespace={{ .Release.Namespace }}
            {{- if not (include "stayput.wantsGuard" .) }}
            - --no-guard
            {{- end }}
            {{- with .Values.guard.policyQueues }}
            - {{ print "--policy-queues=" (join "," .) | quote }}
            {{- end }}
          env:
            - name: TEMPORAL_ADDRESS
              value: {{ $address | quote }}
            - name: TEMPORAL_NAMESPACE
              value: {{ .Values.temporal.namespace | quote }}
            {{- if $secure }}
            - name: TEMPORAL_TLS
              value: "true"
            {{- end }}
            {{- with $tls.serverName }}
            - name: TEMPORAL_TLS_SERVER_NAME
              value: {{ . | quote }}
            {{- end }}
            {{- if $tls.caSecret }}
            - name: TEMPORAL_TLS_SERVER_CA_CERT_PATH
              value: /etc/stayput/temporal-ca/ca.crt
            {{- end }}
            {{- if $tls.clientSecret }}
            - name: TEMPORAL_TLS_CLIENT_CERT_PATH
              value: /etc/stayput/temporal-client/tls.crt
            - name: TEMPORAL_TLS_CLIENT_KEY_PATH
              value: /etc/stayput/temporal-client/tls.key
            {{- end }}
            {{- with .Values.temporal.apiKeySecret }}
            - name: TEMPORAL_API_KEY
              valueFrom:
                secretKeyRef: { name: {{ . | quote }}, key: api-key }
            {{- end }}
            {{- with .Values.notifyUrlSecret }}
            - name: STAYPUT_NOTIFY_URL
              valueFrom:
                secretKeyRef: { name: {{ . | quote }}, key: url }
            {{- end }}
            {{- with $prometheus.headersSecret }}
            - name: STAYPUT_PROMETHEUS_HEADERS
              valueFrom:
                secretKeyRef: { name: {{ . | quote }}, key: headers }
            {{- end }}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - { name: health, containerPort: {{ .Values.healthPort }} }
            {{- if .Values.pins.enabled }}
            - { name: webhook, containerPort: {{ .Values.pins.port }} }
            {{- end }}
          # A worker that starts while Temporal is down still heals workloads, and must not be killed.
          startupProbe:
            httpGet: { port: health, path: /healthz }
            periodSeconds: 2
            timeoutSeconds: 3
            failureThreshold: 60
          # The pin webhook must keep serving while Temporal is down, so Temporal has to answer only once.
          readinessProbe:
            httpGet: { port: health, path: "/readyz?exclude=temporal" }
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { port: health, path: /healthz }
            timeoutSeconds: 5
            failureThreshold: 6
          # The API server keeps calling the webhook until it sees that the endpoint is gone.
          lifecycle:
            preStop:
              {{- if semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version }}
              sleep: { seconds: 5 }
              {{- else }}
              exec: { command: [sleep, "5"] }
              {{- end }}
          resources: {{ toJson .Values.resources }}
          securityContext: {{ include "stayput.containerSecurity" . }}
          volumeMounts:
            {{- range $volume, $secret := $secrets }}
            {{- if $secret }}
            - { name: {{ $volume }}, mountPath: /etc/stayput/{{ $volume }}, readOnly: true }
            {{- end }}
            {{- end }}
            {{- if .Values.codec.configMap }}
            - { name: codec, mountPath: /etc/stayput/codec, readOnly: true }
            {{- end }}
      volumes:
        {{- range $volume, $secret := $secrets }}
        {{- if $secret }}
        - { name: {{ $volume }}, secret: { secretName: {{ $secret | quote }} } }
        {{- end }}
        {{- end }}
        {{- with .Values.codec.configMap }}
        - { name: codec, configMap: { name: {{ . | quote }} } }
        {{- end }}
