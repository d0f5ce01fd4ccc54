{{- if and .Values.pins.enabled (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) }}
{{- $name := printf "%s.%s.roles" (include "stayput.name" .) .Release.Namespace }}
{{- $account := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "stayput.name" .) }}
{{- /* RBAC cannot match a name's prefix, so admission limits the workers to the Roles of pins. */ -}}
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
        operations: [CREATE, DELETE]
        resources: [roles, rolebindings]
  matchConditions:
    - name: by-a-worker
      expression: request.userInfo.username == '{{ $account }}'
  variables:
    - name: it
      expression: "request.operation == 'DELETE' ? oldObject : object"
  validations:
    - expression: variables.it.metadata.name.startsWith('stayput-pins-')
      reason: Forbidden
      message: Stayput's workers may create and delete only Roles and RoleBindings named stayput-pins-*.
    - expression: >-
        request.resource.resource != 'roles' ||
        variables.it.rules.all(rule, rule.apiGroups == ['stayput.dev'] &&
        rule.resources == ['persistentpodstates'] && rule.verbs == ['get'])
      reason: Forbidden
      message: A Role of Stayput's may allow only to get persistentpodstates.
    - expression: >-
        request.resource.resource != 'rolebindings' ||
        (variables.it.roleRef.kind == 'Role' && variables.it.roleRef.name == variables.it.metadata.name &&
        variables.it.subjects.all(subject, subject.kind == 'ServiceAccount' && subject.name == 'stayput-pins'))
      reason: Forbidden
      message: A RoleBinding of Stayput's may bind only the Role of its own name to the account stayput-pins.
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
