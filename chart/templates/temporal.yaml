{{- if not .Values.temporal.address }}
{{- $name := include "stayput.temporal.name" . }}
{{- $server := .Values.temporal.server }}
{{- if or .Values.temporal.apiKeySecret (compact (values .Values.temporal.tls)) }}
{{- fail "Set temporal.address too: temporal.tls and temporal.apiKeySecret are for a Temporal of yours." }}
{{- end }}
{{- if and (not $server.tlsSecret) (include "stayput.seesCluster" .) -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "stayput.temporal.secret" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
type: kubernetes.io/tls
data: {{- include "stayput.temporal.certificate" . | nindent 2 }}
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stayput.temporal.selector" . | nindent 4 }}
spec:
  selector: {{- include "stayput.temporal.selector" . | nindent 4 }}
  ports:
    - { name: tls, port: 7234, targetPort: tls }
{{- if $server.networkPolicy }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stayput.temporal.selector" . | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- include "stayput.temporal.selector" . | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {{- include "stayput.selector" . | nindent 14 }}
      ports: [{ port: 7234 }]
{{- end }}
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stayput.temporal.selector" . | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ $name }}
  # With OrderedReady, an upgrade would not replace a pod that cannot start.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "stayput.temporal.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "stayput.temporal.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{ include "stayput.temporal.annotations" . | fromYaml | toJson }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- $pod := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
      {{- /* Temporal's image names its user, so the kubelet needs the number. OpenShift assigns one. */}}
      {{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
      {{- $pod = merge $pod (dict "runAsUser" 1000 "runAsGroup" 1000 "fsGroup" 1000) }}
      {{- end }}
      securityContext: {{ mergeOverwrite $pod (.Values.podSecurityContext | default dict) | toJson }}
      {{- include "stayput.placement" . | indent 6 }}
      containers:
        - name: temporal
          image: {{ $server.image | quote }}
          args:
            - server
            - start-dev
            - --disable-config-file
            # On loopback, only the proxy and kubectl port-forward reach the server.
            - --ip=127.0.0.1
            - --port=7233
            - --ui-port=8233
            - {{ print "--namespace=" .Values.temporal.namespace | quote }}
            - --db-filename=/data/temporal.db
            - --sqlite-pragma=journal_mode=WAL
            - --sqlite-pragma=synchronous=FULL
            - --sqlite-pragma=temp_store=MEMORY
            - --search-attribute=StayputPhase=Keyword
            - --search-attribute=StayputNamespace=Keyword
            - --search-attribute=StayputWorkload=Keyword
            - --search-attribute=StayputNeeds=Keyword
            - --dynamic-config-value=system.forceSearchAttributesCacheRefreshOnRead=false
            - --dynamic-config-value=matching.numTaskqueueReadPartitions=1
            - --dynamic-config-value=matching.numTaskqueueWritePartitions=1
            - --dynamic-config-value=system.enableActivityEagerExecution=true
          # The server has no flag for the retention, so the probe that waits for it sets that too.
          startupProbe:
            exec:
              command:
                - temporal
                - operator
                - namespace
                - update
                - --disable-config-file
                - --address=127.0.0.1:7233
                - {{ print "--namespace=" .Values.temporal.namespace | quote }}
                - --retention={{ $server.retention }}
            periodSeconds: 2
            timeoutSeconds: 10
            failureThreshold: 150
          livenessProbe:
            exec:
              command: [temporal, operator, cluster, health, --disable-config-file, "--address=127.0.0.1:7233"]
            periodSeconds: 60
            timeoutSeconds: 20
          resources: {{ toJson $server.resources }}
          securityContext: {{ include "stayput.containerSecurity" . }}
          volumeMounts:
            - { name: data, mountPath: /data }
        - name: proxy
          image: {{ include "stayput.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - temporal-proxy
            - {{ print "--host=" .Values.listenHost | quote }}
            - --port=7234
            - --address=127.0.0.1:7233
            - --cert-dir=/etc/stayput/temporal
          ports:
            - { name: tls, containerPort: 7234 }
          readinessProbe:
            tcpSocket: { port: tls }
          resources:
            requests: { cpu: 10m, memory: 64Mi }
            limits: { memory: 256Mi }
          securityContext: {{ include "stayput.containerSecurity" . }}
          volumeMounts:
            - { name: tls, mountPath: /etc/stayput/temporal, readOnly: true }
      volumes:
        - { name: tls, secret: { secretName: {{ include "stayput.temporal.secret" . | quote }} } }
  volumeClaimTemplates:
    - metadata: { name: data }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $server.storageClass }}
        storageClassName: {{ . | quote }}
        {{- end }}
        resources:
          requests: { storage: {{ $server.size | quote }} }
{{- end }}
