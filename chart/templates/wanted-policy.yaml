{{- /* Written by test/heavy/chart/write-chart.ts from admission/wanted-policy.ts. */}}
{{- with $guard := include "stayput.guard" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $guard }}.wanted
  labels:
    stayput.dev/guard: {{ $guard }}
    {{- include "stayput.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups:
          - apps
        apiVersions:
          - v1
        operations:
          - CREATE
          - UPDATE
        resources:
          - statefulsets
  matchConditions:
    - name: sets-the-annotation
      expression: object.metadata.?annotations[?'stayput.dev/wanted'].hasValue() && (oldObject == null ||
        object.metadata.?annotations[?'stayput.dev/wanted'] !=
        oldObject.metadata.?annotations[?'stayput.dev/wanted'])
  validations:
    - expression: authorizer.group('apps').resource('statefulsets').namespace(request.namespace).check('delete').allowed()
      reason: Forbidden
      message: To set stayput.dev/wanted you need the rights to delete and create statefulsets, and to
        patch persistentvolumeclaims.
    - expression: authorizer.group('apps').resource('statefulsets').namespace(request.namespace).check('create').allowed()
      reason: Forbidden
      message: To set stayput.dev/wanted you need the rights to delete and create statefulsets, and to
        patch persistentvolumeclaims.
    - expression: authorizer.group('').resource('persistentvolumeclaims').namespace(request.namespace).check('patch').allowed()
      reason: Forbidden
      message: To set stayput.dev/wanted you need the rights to delete and create statefulsets, and to
        patch persistentvolumeclaims.
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $guard }}.wanted
  labels:
    stayput.dev/guard: {{ $guard }}
    {{- include "stayput.labels" $ | nindent 4 }}
spec:
  policyName: {{ $guard }}.wanted
  validationActions:
    - Deny
{{- end }}
