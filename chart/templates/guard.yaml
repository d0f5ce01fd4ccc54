{{- /* Written by test/heavy/chart/write-chart.ts from admission/policies.ts. */}}
{{- with $guard := include "stayput.guard" . }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $guard }}.guard-pods
  labels:
    stayput.dev/guard: {{ $guard }}
    {{- include "stayput.labels" $ | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - DELETE
        resources:
          - pods
  matchConditions:
    - name: by-its-controller
      expression: request.userInfo.username in
        ['system:serviceaccount:kube-system:statefulset-controller',
        'system:serviceaccount:kube-system:daemon-set-controller']
  variables:
    - name: kind
      expression: "(request.userInfo.username.endsWith(':statefulset-controller') ? 'StatefulSet' :
        'DaemonSet').lowerAscii()"
    - name: name
      expression: "oldObject.metadata.?ownerReferences.orValue([]).exists(owner,
        owner.?controller.orValue(false)) ? oldObject.metadata.ownerReferences.filter(owner,
        owner.?controller.orValue(false))[0].name : oldObject.metadata.generateName.substring(0,
        size(oldObject.metadata.generateName) - 1)"
    - name: guarded
      expression: authorizer.group('stayput.dev').resource(variables.kind + 's').subresource('{{ $guard }}')
        .namespace(request.namespace).name(variables.name).check('guard').allowed() &&
        !authorizer.group('stayput.dev').resource(variables.kind + 's').subresource('{{ $guard }}')
        .namespace(request.namespace).name(variables.name).check('never-granted').allowed()
    - name: held
      expression: authorizer.group('stayput.dev').resource(variables.kind + 's').subresource('{{ $guard }}')
        .namespace(request.namespace).name(variables.name).check('hold').allowed()
  validations:
    - expression: oldObject.status.?phase.orValue('') in ['Failed', 'Succeeded'] ||
        !has(oldObject.spec.nodeName) &&
        !(oldObject.metadata.?annotations[?'stayput.dev/update'].hasValue() && variables.held) ||
        has(oldObject.metadata.deletionTimestamp) ||
        oldObject.metadata.?annotations[?'stayput.dev/removable'].hasValue() || !variables.guarded
      reason: Forbidden
      message: Stayput manages this workload
      messageExpression: "'Stayput manages this workload: a rollout or a scale-in is under way, or a
        rollout has been rolled back. See it with: kubectl get stay ' + variables.kind + '-' +
        variables.name + ' -n ' + request.namespace + '. To get past a scale-in, delete the pod.
        Only to have Kubernetes finish a rollout at once, with no steps: kubectl delete rolebinding
        stayput-guard-' + variables.kind + '-' + variables.name + ' -n ' + request.namespace"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $guard }}.guard-pods
  labels:
    stayput.dev/guard: {{ $guard }}
    {{- include "stayput.labels" $ | nindent 4 }}
spec:
  policyName: {{ $guard }}.guard-pods
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $guard }}.guard-replicasets
  labels:
    stayput.dev/guard: {{ $guard }}
    {{- include "stayput.labels" $ | nindent 4 }}
spec:
  failurePolicy: Ignore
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
          - replicasets
  matchConditions:
    - name: by-its-controller
      expression: request.userInfo.username in ['system:serviceaccount:kube-system:deployment-controller']
  variables:
    - name: kind
      expression: object.metadata.ownerReferences.filter(owner,
        owner.?controller.orValue(false))[0].kind.lowerAscii()
    - name: name
      expression: object.metadata.ownerReferences.filter(owner, owner.?controller.orValue(false))[0].name
    - name: guarded
      expression: authorizer.group('stayput.dev').resource(variables.kind + 's').subresource('{{ $guard }}')
        .namespace(request.namespace).name(variables.name).check('guard').allowed() &&
        !authorizer.group('stayput.dev').resource(variables.kind + 's').subresource('{{ $guard }}')
        .namespace(request.namespace).name(variables.name).check('never-granted').allowed()
    - name: held
      expression: authorizer.group('stayput.dev').resource(variables.kind + 's').subresource('{{ $guard }}')
        .namespace(request.namespace).name(variables.name).check('hold').allowed()
  validations:
    - expression: "(oldObject == null ?
        object.metadata.?annotations[?'deployment.kubernetes.io/revision'].orValue('') == '1' ||
        string(object.spec.replicas) ==
        object.metadata.?annotations[?'deployment.kubernetes.io/desired-replicas'].orValue('') && 2
        * object.spec.replicas >
        int(object.metadata.?annotations[?'deployment.kubernetes.io/max-replicas'].orValue('')) &&
        !variables.held :
        object.metadata.?annotations[?'deployment.kubernetes.io/revision'].orValue('') ==
        oldObject.metadata.?annotations[?'deployment.kubernetes.io/revision'].orValue('') &&
        (object.spec.replicas == oldObject.spec.replicas || string(object.spec.replicas) ==
        object.metadata.?annotations[?'deployment.kubernetes.io/desired-replicas'].orValue('') &&
        (string(oldObject.spec.replicas) ==
        oldObject.metadata.?annotations[?'deployment.kubernetes.io/desired-replicas'].orValue('') ||
        !variables.held)) &&
        !(oldObject.spec.template.metadata.?annotations[?'stayput.dev/update'].hasValue() &&
        has(oldObject.metadata.ownerReferences) && variables.held)) || !variables.guarded"
      reason: Forbidden
      message: Stayput manages this workload
      messageExpression: "'Stayput manages this workload: a rollout or a scale-in is under way, or a
        rollout has been rolled back. See it with: kubectl get stay ' + variables.kind + '-' +
        variables.name + ' -n ' + request.namespace + '. To get past a scale-in, delete the pod.
        Only to have Kubernetes finish a rollout at once, with no steps: kubectl delete rolebinding
        stayput-guard-' + variables.kind + '-' + variables.name + ' -n ' + request.namespace"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $guard }}.guard-replicasets
  labels:
    stayput.dev/guard: {{ $guard }}
    {{- include "stayput.labels" $ | nindent 4 }}
spec:
  policyName: {{ $guard }}.guard-replicasets
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $guard }}.guard-status
  labels:
    stayput.dev/guard: {{ $guard }}
    {{- include "stayput.labels" $ | nindent 4 }}
spec:
  failurePolicy: Ignore
  matchConstraints:
    resourceRules:
      - apiGroups:
          - apps
        apiVersions:
          - v1
        operations:
          - UPDATE
        resources:
          - statefulsets/status
          - daemonsets/status
          - deployments/status
  matchConditions:
    - name: by-its-controller
      expression: request.userInfo.username in
        ['system:serviceaccount:kube-system:statefulset-controller',
        'system:serviceaccount:kube-system:daemon-set-controller',
        'system:serviceaccount:kube-system:deployment-controller']
  variables:
    - name: kind
      expression: request.kind.kind.lowerAscii()
    - name: name
      expression: request.name
    - name: guarded
      expression: authorizer.group('stayput.dev').resource(variables.kind + 's').subresource('{{ $guard }}')
        .namespace(request.namespace).name(variables.name).check('guard').allowed() &&
        !authorizer.group('stayput.dev').resource(variables.kind + 's').subresource('{{ $guard }}')
        .namespace(request.namespace).name(variables.name).check('never-granted').allowed()
    - name: held
      expression: authorizer.group('stayput.dev').resource(variables.kind + 's').subresource('{{ $guard }}')
        .namespace(request.namespace).name(variables.name).check('hold').allowed()
  validations:
    - expression: "variables.kind == 'deployment' ?
        object.metadata.?annotations[?'deployment.kubernetes.io/revision'].orValue('') !=
        oldObject.metadata.?annotations[?'deployment.kubernetes.io/revision'].orValue('') ||
        !variables.held && (object.metadata.?labels[?'app.kubernetes.io/component'].orValue('') ==
        'guard-probe' || !object.status.?conditions.orValue([]).exists(each,
        each.?message.orValue('').contains('Stayput manages this workload'))) || !variables.guarded
        : (variables.kind == 'daemonset' ? object.status.?updatedNumberScheduled.orValue(0) <
        object.status.desiredNumberScheduled || object.status.?numberAvailable.orValue(0) <
        object.status.desiredNumberScheduled : object.status.?readyReplicas.orValue(0) <
        object.spec.replicas || object.status.?updatedReplicas.orValue(0) < object.spec.replicas -
        (object.metadata.?annotations[?'stayput.dev/parked'].hasValue() ? 0 :
        object.spec.updateStrategy.?rollingUpdate.?partition.orValue(0))) || !variables.held ||
        !variables.guarded"
      reason: Forbidden
      message: Stayput manages this workload
      messageExpression: "'Stayput manages this workload: a rollout or a scale-in is under way, or a
        rollout has been rolled back. See it with: kubectl get stay ' + variables.kind + '-' +
        variables.name + ' -n ' + request.namespace + '. To get past a scale-in, delete the pod.
        Only to have Kubernetes finish a rollout at once, with no steps: kubectl delete rolebinding
        stayput-guard-' + variables.kind + '-' + variables.name + ' -n ' + request.namespace"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $guard }}.guard-status
  labels:
    stayput.dev/guard: {{ $guard }}
    {{- include "stayput.labels" $ | nindent 4 }}
spec:
  policyName: {{ $guard }}.guard-status
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $guard }}.guard-authors
  labels:
    stayput.dev/guard: {{ $guard }}
    {{- include "stayput.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups:
          - stayput.dev
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - rolloutpolicies
  matchConditions:
    - name: sets-the-spec
      expression: oldObject == null || object.spec != oldObject.spec
  variables:
    - name: unknown
      expression: "object.spec.filter(key, !(key in ['selector', 'priority', 'rollout'])).map(key, '
        spec.' + key).join('') + (has(object.spec.selector) ? object.spec.selector.filter(key, !(key
        in ['matchLabels', 'matchExpressions'])).map(key, ' spec.selector.' + key).join('') +
        (has(object.spec.selector.matchExpressions) ?
        object.spec.selector.matchExpressions.map(item, item.filter(key, !(key in ['key',
        'operator', 'values'])).map(key, ' spec.selector.matchExpressions[].' +
        key).join('')).join('') : '') : '') + (has(object.spec.rollout) ?
        object.spec.rollout.filter(key, !(key in ['strategy', 'steps', 'maxUnavailable', 'minReady',
        'timeout', 'onFailure', 'pin', 'liveAnnotations', 'restartAnnotations', 'skipInit',
        'keepEmptyDirs', 'restartInPlace', 'allowOwned', 'allowRemoval', 'order', 'skip', 'after',
        'windows', 'prePull', 'drain', 'hooks', 'leader', 'shell', 'rollback', 'noDowngradeBelow',
        'recipe', 'checks', 'reason', 'group'])).map(key, ' spec.rollout.' + key).join('') +
        (has(object.spec.rollout.order) ? object.spec.rollout.order.filter(key, !(key in ['first',
        'last', 'by'])).map(key, ' spec.rollout.order.' + key).join('') : '') +
        (has(object.spec.rollout.windows) ? object.spec.rollout.windows.map(item, item.filter(key,
        !(key in ['days', 'from', 'to', 'timeZone'])).map(key, ' spec.rollout.windows[].' +
        key).join('')).join('') : '') + (has(object.spec.rollout.hooks) ?
        object.spec.rollout.hooks.filter(key, !(key in ['beforeUpdate', 'afterReady',
        'beforeRollout', 'afterRollout', 'beforeScaleIn', 'precondition'])).map(key, '
        spec.rollout.hooks.' + key).join('') + (has(object.spec.rollout.hooks.beforeUpdate) ?
        object.spec.rollout.hooks.beforeUpdate.map(item, item.filter(key, !(key in ['http', 'exec',
        'activity', 'name', 'runOn', 'timeout', 'retries'])).map(key, '
        spec.rollout.hooks.beforeUpdate[].' + key).join('') + (has(item.http) ?
        item.http.filter(key, !(key in ['port', 'path', 'method', 'scheme', 'headers',
        'body'])).map(key, ' spec.rollout.hooks.beforeUpdate[].http.' + key).join('') : '') +
        (has(item.exec) ? item.exec.filter(key, !(key in ['command', 'script',
        'container'])).map(key, ' spec.rollout.hooks.beforeUpdate[].exec.' + key).join('') : '') +
        (has(item.activity) ? item.activity.filter(key, !(key in ['name', 'taskQueue',
        'input'])).map(key, ' spec.rollout.hooks.beforeUpdate[].activity.' + key).join('') :
        '')).join('') : '') + (has(object.spec.rollout.hooks.afterReady) ?
        object.spec.rollout.hooks.afterReady.map(item, item.filter(key, !(key in ['http', 'exec',
        'activity', 'name', 'runOn', 'timeout', 'retries'])).map(key, '
        spec.rollout.hooks.afterReady[].' + key).join('') + (has(item.http) ? item.http.filter(key,
        !(key in ['port', 'path', 'method', 'scheme', 'headers', 'body'])).map(key, '
        spec.rollout.hooks.afterReady[].http.' + key).join('') : '') + (has(item.exec) ?
        item.exec.filter(key, !(key in ['command', 'script', 'container'])).map(key, '
        spec.rollout.hooks.afterReady[].exec.' + key).join('') : '') + (has(item.activity) ?
        item.activity.filter(key, !(key in ['name', 'taskQueue', 'input'])).map(key, '
        spec.rollout.hooks.afterReady[].activity.' + key).join('') : '')).join('') : '') +
        (has(object.spec.rollout.hooks.beforeRollout) ?
        object.spec.rollout.hooks.beforeRollout.map(item, item.filter(key, !(key in ['http', 'exec',
        'activity', 'name', 'runOn', 'timeout', 'retries'])).map(key, '
        spec.rollout.hooks.beforeRollout[].' + key).join('') + (has(item.http) ?
        item.http.filter(key, !(key in ['port', 'path', 'method', 'scheme', 'headers',
        'body'])).map(key, ' spec.rollout.hooks.beforeRollout[].http.' + key).join('') : '') +
        (has(item.exec) ? item.exec.filter(key, !(key in ['command', 'script',
        'container'])).map(key, ' spec.rollout.hooks.beforeRollout[].exec.' + key).join('') : '') +
        (has(item.activity) ? item.activity.filter(key, !(key in ['name', 'taskQueue',
        'input'])).map(key, ' spec.rollout.hooks.beforeRollout[].activity.' + key).join('') :
        '')).join('') : '') + (has(object.spec.rollout.hooks.afterRollout) ?
        object.spec.rollout.hooks.afterRollout.map(item, item.filter(key, !(key in ['http', 'exec',
        'activity', 'name', 'runOn', 'timeout', 'retries'])).map(key, '
        spec.rollout.hooks.afterRollout[].' + key).join('') + (has(item.http) ?
        item.http.filter(key, !(key in ['port', 'path', 'method', 'scheme', 'headers',
        'body'])).map(key, ' spec.rollout.hooks.afterRollout[].http.' + key).join('') : '') +
        (has(item.exec) ? item.exec.filter(key, !(key in ['command', 'script',
        'container'])).map(key, ' spec.rollout.hooks.afterRollout[].exec.' + key).join('') : '') +
        (has(item.activity) ? item.activity.filter(key, !(key in ['name', 'taskQueue',
        'input'])).map(key, ' spec.rollout.hooks.afterRollout[].activity.' + key).join('') :
        '')).join('') : '') + (has(object.spec.rollout.hooks.beforeScaleIn) ?
        object.spec.rollout.hooks.beforeScaleIn.map(item, item.filter(key, !(key in ['http', 'exec',
        'activity', 'name', 'runOn', 'timeout', 'retries'])).map(key, '
        spec.rollout.hooks.beforeScaleIn[].' + key).join('') + (has(item.http) ?
        item.http.filter(key, !(key in ['port', 'path', 'method', 'scheme', 'headers',
        'body'])).map(key, ' spec.rollout.hooks.beforeScaleIn[].http.' + key).join('') : '') +
        (has(item.exec) ? item.exec.filter(key, !(key in ['command', 'script',
        'container'])).map(key, ' spec.rollout.hooks.beforeScaleIn[].exec.' + key).join('') : '') +
        (has(item.activity) ? item.activity.filter(key, !(key in ['name', 'taskQueue',
        'input'])).map(key, ' spec.rollout.hooks.beforeScaleIn[].activity.' + key).join('') :
        '')).join('') : '') + (has(object.spec.rollout.hooks.precondition) ?
        object.spec.rollout.hooks.precondition.map(item, item.filter(key, !(key in ['http', 'exec',
        'activity', 'name', 'runOn', 'timeout', 'retries'])).map(key, '
        spec.rollout.hooks.precondition[].' + key).join('') + (has(item.http) ?
        item.http.filter(key, !(key in ['port', 'path', 'method', 'scheme', 'headers',
        'body'])).map(key, ' spec.rollout.hooks.precondition[].http.' + key).join('') : '') +
        (has(item.exec) ? item.exec.filter(key, !(key in ['command', 'script',
        'container'])).map(key, ' spec.rollout.hooks.precondition[].exec.' + key).join('') : '') +
        (has(item.activity) ? item.activity.filter(key, !(key in ['name', 'taskQueue',
        'input'])).map(key, ' spec.rollout.hooks.precondition[].activity.' + key).join('') :
        '')).join('') : '') : '') + (has(object.spec.rollout.leader) ?
        object.spec.rollout.leader.filter(key, !(key in ['probe', 'shard', 'handOver',
        'pauseBefore'])).map(key, ' spec.rollout.leader.' + key).join('') +
        (has(object.spec.rollout.leader.probe) ? object.spec.rollout.leader.probe.filter(key, !(key
        in ['http', 'exec', 'activity', 'name', 'runOn', 'timeout', 'retries'])).map(key, '
        spec.rollout.leader.probe.' + key).join('') + (has(object.spec.rollout.leader.probe.http) ?
        object.spec.rollout.leader.probe.http.filter(key, !(key in ['port', 'path', 'method',
        'scheme', 'headers', 'body'])).map(key, ' spec.rollout.leader.probe.http.' + key).join('') :
        '') + (has(object.spec.rollout.leader.probe.exec) ?
        object.spec.rollout.leader.probe.exec.filter(key, !(key in ['command', 'script',
        'container'])).map(key, ' spec.rollout.leader.probe.exec.' + key).join('') : '') +
        (has(object.spec.rollout.leader.probe.activity) ?
        object.spec.rollout.leader.probe.activity.filter(key, !(key in ['name', 'taskQueue',
        'input'])).map(key, ' spec.rollout.leader.probe.activity.' + key).join('') : '') : '') +
        (has(object.spec.rollout.leader.shard) ? object.spec.rollout.leader.shard.filter(key, !(key
        in ['http', 'exec', 'activity', 'name', 'runOn', 'timeout', 'retries'])).map(key, '
        spec.rollout.leader.shard.' + key).join('') + (has(object.spec.rollout.leader.shard.http) ?
        object.spec.rollout.leader.shard.http.filter(key, !(key in ['port', 'path', 'method',
        'scheme', 'headers', 'body'])).map(key, ' spec.rollout.leader.shard.http.' + key).join('') :
        '') + (has(object.spec.rollout.leader.shard.exec) ?
        object.spec.rollout.leader.shard.exec.filter(key, !(key in ['command', 'script',
        'container'])).map(key, ' spec.rollout.leader.shard.exec.' + key).join('') : '') +
        (has(object.spec.rollout.leader.shard.activity) ?
        object.spec.rollout.leader.shard.activity.filter(key, !(key in ['name', 'taskQueue',
        'input'])).map(key, ' spec.rollout.leader.shard.activity.' + key).join('') : '') : '') +
        (has(object.spec.rollout.leader.handOver) ? object.spec.rollout.leader.handOver.map(item,
        item.filter(key, !(key in ['http', 'exec', 'activity', 'name', 'runOn', 'timeout',
        'retries'])).map(key, ' spec.rollout.leader.handOver[].' + key).join('') + (has(item.http) ?
        item.http.filter(key, !(key in ['port', 'path', 'method', 'scheme', 'headers',
        'body'])).map(key, ' spec.rollout.leader.handOver[].http.' + key).join('') : '') +
        (has(item.exec) ? item.exec.filter(key, !(key in ['command', 'script',
        'container'])).map(key, ' spec.rollout.leader.handOver[].exec.' + key).join('') : '') +
        (has(item.activity) ? item.activity.filter(key, !(key in ['name', 'taskQueue',
        'input'])).map(key, ' spec.rollout.leader.handOver[].activity.' + key).join('') :
        '')).join('') : '') : '') + (has(object.spec.rollout.shell) ?
        object.spec.rollout.shell.filter(key, !(key in ['container', 'env', 'setup'])).map(key, '
        spec.rollout.shell.' + key).join('') : '') + (has(object.spec.rollout.checks) ?
        object.spec.rollout.checks.map(item, item.filter(key, !(key in ['name', 'query', 'min',
        'max'])).map(key, ' spec.rollout.checks[].' + key).join('')).join('') : '') : '')"
  validations:
    - expression: request.namespace != 'kube-system'
      message: No RolloutPolicy reaches into kube-system.
      reason: Forbidden
    - expression: variables.unknown == ''
      message: "It has an unknown key. See: kubectl explain rolloutpolicy.spec"
      messageExpression: "'Unknown key' + variables.unknown + '. See: kubectl explain rolloutpolicy.spec'"
      reason: Forbidden
    - expression: authorizer.group('apps').resource('statefulsets').namespace(request.namespace).check('patch').allowed()
      message: To write a RolloutPolicy you need the right to patch statefulsets in its namespace.
      reason: Forbidden
    - expression: authorizer.group('apps').resource('daemonsets').namespace(request.namespace).check('patch').allowed()
      message: To write a RolloutPolicy you need the right to patch daemonsets in its namespace.
      reason: Forbidden
    - expression: authorizer.group('apps').resource('deployments').namespace(request.namespace).check('patch').allowed()
      message: To write a RolloutPolicy you need the right to patch deployments in its namespace.
      reason: Forbidden
    - expression: "!(object.spec.?rollout.?recipe.hasValue() || object.spec.?rollout.?shell.hasValue() ||
        object.spec.?rollout.?leader.?probe.?exec.hasValue() ||
        object.spec.?rollout.?leader.?shard.?exec.hasValue() ||
        (object.spec.?rollout.?leader.?handOver.hasValue() &&
        object.spec.rollout.leader.handOver.exists(hook, has(hook.exec))) ||
        (object.spec.?rollout.?hooks.hasValue() && object.spec.rollout.hooks.exists(stage,
        object.spec.rollout.hooks[stage].exists(hook, has(hook.exec))))) ||
        authorizer.group('').resource('pods').subresource('exec').namespace(request.namespace).chec\
        k('create').allowed()"
      message: To write a RolloutPolicy with exec hooks, a shell or a recipe you need the right to create
        pods/exec in its namespace.
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $guard }}.guard-authors
  labels:
    stayput.dev/guard: {{ $guard }}
    {{- include "stayput.labels" $ | nindent 4 }}
spec:
  policyName: {{ $guard }}.guard-authors
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $guard }}.guard-signals
  labels:
    stayput.dev/guard: {{ $guard }}
    {{- include "stayput.labels" $ | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups:
          - stayput.dev
        apiVersions:
          - "*"
        operations:
          - UPDATE
        resources:
          - rollouts
  matchConditions:
    - name: sets-the-signal
      expression: object.?spec.?signal.hasValue() && object.?spec.?signal != oldObject.?spec.?signal
  validations:
    - expression: object.spec.signal.by == request.userInfo.username
      reason: Forbidden
      message: spec.signal.by must be your own user name.
      messageExpression: "'spec.signal.by must be your own user name, which is ' + request.userInfo.username"
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $guard }}.guard-signals
  labels:
    stayput.dev/guard: {{ $guard }}
    {{- include "stayput.labels" $ | nindent 4 }}
spec:
  policyName: {{ $guard }}.guard-signals
  validationActions:
    - Deny
{{- end }}
