{{- if .Values.pins.enabled }}
{{- $name := include "stayput.name" . }}
{{- $caBundle := b64enc .Values.pins.ca }}
{{- $evictionPath := "/pin" }}
{{- /* AKS would rewrite the namespaceSelector, and Helm 4 would then meet a conflict at each upgrade. */}}
{{- $annotations := dict "admissions.enforcer/disabled" "true" }}
{{- if and (not .Values.pins.tlsSecret) (not (include "stayput.seesCluster" .)) }}
{{- /* The Job of certificates.yaml sets the caBundle and the path for evictions, so Argo CD must apply this first. */}}
{{- $caBundle = "" }}
{{- $evictionPath = "" }}
{{- $_ := set $annotations "argocd.argoproj.io/sync-wave" "-1" }}
{{- else if not .Values.pins.tlsSecret }}
{{- /* An upgrade keeps the certificate that the running workers serve. */}}
{{- $data := (lookup "v1" "Secret" .Release.Namespace (include "stayput.webhookSecret" .)).data }}
{{- if not $data }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $ca := genCA "stayput-webhook-ca" 3650 }}
{{- $pair := genSignedCert "stayput-webhook" nil (list $host) 3650 $ca }}
{{- $data = dict "ca.crt" (b64enc $ca.Cert) "tls.crt" (b64enc $pair.Cert) "tls.key" (b64enc $pair.Key) }}
{{- end }}
{{- /* Workers take evictions only at this path, so that nobody can pose as the API server. */}}
{{- $evictionPath = print "/pin/" (get $data "tls.key" | b64dec | sha256sum) }}
{{- $caBundle = get $data "ca.crt" -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "stayput.webhookSecret" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
type: kubernetes.io/tls
data: {{- toYaml $data | nindent 2 }}
---
{{- else if not (or .Values.pins.ca .Values.pins.annotations) }}
{{- fail "pins.tlsSecret needs pins.ca, or pins.annotations that have the authority injected." }}
{{- end }}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: {{ $name }}-pins
  labels: {{- include "stayput.labels" . | nindent 4 }}
  annotations: {{- merge (dict) .Values.pins.annotations $annotations | toYaml | nindent 4 }}
webhooks:
  {{- range $webhook := list "pins" "statefulsets" "evictions" }}
  - name: {{ $webhook }}.stayput.dev
    clientConfig:
      {{- with $caBundle }}
      caBundle: {{ . }}
      {{- end }}
      service:
        namespace: {{ $.Release.Namespace | quote }}
        name: {{ $name }}
        port: 443
        {{- with eq $webhook "evictions" | ternary $evictionPath "/pin" }}
        path: {{ . }}
        {{- end }}
    admissionReviewVersions: [v1]
    {{- if $.Values.pins.namespaceSelector }}
    namespaceSelector: {{ toJson $.Values.pins.namespaceSelector }}
    {{- else if $.Values.namespaces }}
    namespaceSelector:
      matchExpressions:
        - { key: kubernetes.io/metadata.name, operator: In, values: {{ toJson $.Values.namespaces }} }
    {{- end }}
    {{- if eq $webhook "pins" }}
    timeoutSeconds: 5
    rules:
      - { apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods], scope: Namespaced }
    matchConditions:
      - name: pinned-or-held
        expression: >-
          has(object.metadata.ownerReferences) && object.metadata.ownerReferences.exists(owner,
          owner.kind in ['StatefulSet'] &&
          authorizer.serviceAccount(request.namespace, 'stayput-pins').group('stayput.dev')
          .resource('persistentpodstates').namespace(request.namespace).name(owner.name)
          .check('get').allowed()) ||
          (!request.dryRun || object.metadata.?annotations[?'stayput.dev/probe-for'].hasValue()) &&
          object.metadata.?ownerReferences.orValue([]).exists(owner,
          owner.kind in ['StatefulSet', 'DaemonSet'] &&
          authorizer.group('stayput.dev').resource(owner.kind.lowerAscii() + 's').subresource('{{ include "stayput.installation" $ }}')
          .namespace(request.namespace).name(owner.name).check('hold').allowed())
    {{- else if eq $webhook "evictions" }}
    timeoutSeconds: 25
    rules:
      - { apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods/eviction], scope: Namespaced }
    matchConditions:
      - name: of-a-member
        expression: >-
          !object.metadata.?annotations[?'stayput.dev/checked'].hasValue() &&
          request.name.matches('-[0-9]+$') &&
          authorizer.serviceAccount(request.namespace, 'stayput-members').group('stayput.dev')
          .resource('statefulsets').subresource('{{ include "stayput.installation" $ }}').namespace(request.namespace)
          .name(request.name.substring(0, request.name.lastIndexOf('-'))).check('guard').allowed()
    {{- else }}
    timeoutSeconds: 25
    rules:
      - { apiGroups: [apps], apiVersions: [v1], operations: [UPDATE], resources: [statefulsets], scope: Namespaced }
    matchConditions:
      - name: changes-immutable-fields
        expression: >-
          object.spec.?podManagementPolicy != oldObject.spec.?podManagementPolicy ||
          object.spec.?volumeClaimTemplates != oldObject.spec.?volumeClaimTemplates
      - name: may-delete
        expression: authorizer.group('apps').resource('statefulsets').namespace(request.namespace).check('delete').allowed()
      - name: may-create
        expression: authorizer.group('apps').resource('statefulsets').namespace(request.namespace).check('create').allowed()
      - name: may-grow-claims
        expression: authorizer.group('').resource('persistentvolumeclaims').namespace(request.namespace).check('patch').allowed()
    {{- end }}
    failurePolicy: Ignore
    sideEffects: {{ eq $webhook "evictions" | ternary "NoneOnDryRun" "None" }}
  {{- end }}
{{- end }}
