{{- /*
A request keeps its seat in the API server while the webhook reviews it. If the webhook's own requests
queued for those seats, neither could go on until the review timed out. So workers have seats of their own.
*/}}
{{- if .Values.pins.enabled }}
{{- $name := include "stayput.installation" . }}
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: {{ $name }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 20
    lendablePercent: 50
    limitResponse:
      type: Queue
      queuing: { queues: 64, handSize: 6, queueLengthLimit: 50 }
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ $name }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
spec:
  priorityLevelConfiguration: { name: {{ $name }} }
  {{- /* Before Kubernetes' own schemas for service accounts, of which the first has 900. */}}
  matchingPrecedence: 850
  distinguisherMethod: { type: ByNamespace }
  rules:
    - subjects:
        - { kind: User, user: { name: {{ include "stayput.account" . | quote }} } }
      nonResourceRules:
        - { verbs: [get], nonResourceURLs: ["*"] }
      resourceRules:
        - { verbs: [get, list, watch, patch, update, delete], apiGroups: ["*"], resources: ["*"], namespaces: ["*"], clusterScope: true }
        {{- /* Not the pods and evictions that workers create, since the webhook reviews those. */}}
        - { verbs: [create], apiGroups: [apps, authorization.k8s.io], resources: ["*"], namespaces: ["*"], clusterScope: true }
{{- end }}
