{{- $guard := include "stayput.guard" . }}
{{- if and (or .Values.pins.enabled $guard) (include "stayput.hasPolicies" .) }}
{{- $name := printf "%s.%s.roles" (include "stayput.name" .) .Release.Namespace }}
{{- $servesOwn := or (not .Values.namespaces) (has .Release.Namespace .Values.namespaces) }}
{{- /* RBAC cannot match a name's prefix, so admission limits the workers to their own objects. */ -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [rbac.authorization.k8s.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE, DELETE]
        resources: [roles, rolebindings]
      - apiGroups: [apps]
        apiVersions: [v1]
        operations: [CREATE, DELETE{{ if not $servesOwn }}, UPDATE{{ end }}]
        resources: [deployments]
  matchConditions:
    - name: by-a-worker
      expression: request.userInfo.username == '{{ include "stayput.account" . }}'
    - name: not-a-served-workload
      expression: request.resource.resource != 'deployments' || request.namespace == '{{ .Release.Namespace }}'
  variables:
    - name: it
      expression: "request.operation == 'DELETE' ? oldObject : object"
    - name: isGuard
      expression: variables.it.metadata.name.startsWith('stayput-guard-') || variables.it.metadata.name.startsWith('stayput-members-')
  validations:
    - expression: >-
        request.resource.resource != 'deployments' ||
        (variables.it.metadata.name.startsWith('stayput-probe-') && variables.it.spec.replicas == 0)
      reason: Forbidden
      message: Stayput's workers may do this only to a Deployment named stayput-probe-* that has no replicas.
    - expression: >-
        request.resource.resource == 'deployments' || variables.isGuard ||
        variables.it.metadata.name.startsWith('stayput-pins-')
      reason: Forbidden
      message: Stayput's workers may write only Roles and RoleBindings named stayput-pins-*, stayput-members-* or stayput-guard-*.
    - expression: >-
        request.resource.resource != 'roles' || !has(variables.it.rules) || variables.it.rules == null ||
        variables.it.rules.all(rule, rule.apiGroups == ['stayput.dev'] && (variables.isGuard ?
        rule.verbs.all(verb, verb in ['guard', 'hold']) :
        rule.resources == ['persistentpodstates'] && rule.verbs == ['get']))
      reason: Forbidden
      message: A Role of Stayput's may allow only to get persistentpodstates, or the verbs guard and hold.
    - expression: >-
        request.resource.resource != 'rolebindings' ||
        (variables.it.roleRef.kind == 'Role' && variables.it.roleRef.name == variables.it.metadata.name &&
        variables.it.subjects.all(subject, subject.kind == 'ServiceAccount' && (variables.isGuard ?
        subject['namespace'] == 'kube-system' && subject.name.endsWith('-controller') || subject.name == 'stayput-members' :
        subject.name == 'stayput-pins')))
      reason: Forbidden
      message: A RoleBinding of Stayput's may bind only the Role of its own name, to the account stayput-pins or stayput-members, or to a controller.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "stayput.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
