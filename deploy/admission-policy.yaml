# Changes the driver's daemon DaemonSets as its controller makes them. Running pods, and all else, stay as they are.
# Apply it by hand, or let the chart lay its values over it.
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicy
metadata:
  name: compute-domain-daemon
spec:
  matchConstraints:
    resourceRules:
      - apiGroups: [apps]
        apiVersions: [v1]
        resources: [daemonsets]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: has-the-daemons-account
      expression: object.spec.template.spec.?serviceAccountName.orValue('') == 'compute-domain-daemon-service-account'
    - name: has-the-daemons-container
      expression: object.spec.template.spec.containers.exists(c, c.name == 'compute-domain-daemon')
    # A change of the template can restart IMEX under a job, so this only joins one that the driver makes anyway:
    # it writes the static daemons' template anew whenever their spec changes.
    - name: restarts-nothing
      expression: >-
        request.operation == 'CREATE' ||
        'resource.nvidia.com/computeDomainDaemonSet' in object.metadata.?labels.orValue({}) &&
        object.spec.template != oldObject.spec.template
  # A mistake in this file refuses the DaemonSet, where Ignore would start the Go daemon without a word.
  failurePolicy: Fail
  reinvocationPolicy: Never
  variables:
    - name: image
      expression: "'compute-domain-daemon:replace-me'"
    # Any variable of docs/settings.md. It replaces the driver's value.
    - name: settings
      expression: >-
        [
          {'name': 'PEER_NAMES', 'value': 'scoped'},
          {'name': 'DEAD_MEMBER_TIMEOUT', 'value': '60s'}
        ]
    - name: position
      expression: object.spec.template.spec.containers.map(c, c.name).indexOf('compute-domain-daemon')
    - name: container
      expression: object.spec.template.spec.containers[variables.position]
    - name: path
      expression: "'/spec/template/spec/containers/' + string(variables.position)"
    - name: env
      expression: >-
        variables.container.?env.orValue([]).filter(e, !dyn(variables.settings).exists(s, s.name == e.name)) +
        variables.settings
    - name: isStatic
      expression: "'resource.nvidia.com/computeDomainDaemonSet' in object.metadata.labels"
    # Static daemons get their image from their own spec.image. They are ours if it is from the same repository.
    - name: repositories
      expression: "[variables.image, string(variables.container.image)].map(i, i.find('^([^@]*/)?[^:@/]+'))"
    - name: isOurs
      expression: '!variables.isStatic || variables.repositories[0] == variables.repositories[1]'
  mutations:
    # With OnDelete, a later edit of the DaemonSet reaches new pods only.
    # The probes go on running `check`, whose line is in a failed probe's Event. The delay spares a healthy start one.
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          !variables.isOurs ? [] :
          [
            JSONPatch{op: 'add', path: '/spec/updateStrategy', value: {'type': 'OnDelete'}},
            JSONPatch{op: 'add', path: variables.path + '/env', value: variables.env}
          ] +
          (variables.isStatic ? [] : [JSONPatch{op: 'add', path: variables.path + '/image', value: variables.image}]) +
          (has(variables.container.startupProbe) ?
            [JSONPatch{op: 'add', path: variables.path + '/startupProbe/initialDelaySeconds', value: 2}] : [])
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: compute-domain-daemon
spec:
  policyName: compute-domain-daemon
  matchResources:
    objectSelector:
      matchExpressions:
        - key: resource.nvidia.com/computeDomain
          operator: Exists
---
apiVersion: admissionregistration.k8s.io/v1beta1
kind: MutatingAdmissionPolicyBinding
metadata:
  name: compute-domain-daemon-static
spec:
  policyName: compute-domain-daemon
  matchResources:
    objectSelector:
      matchExpressions:
        - key: resource.nvidia.com/computeDomainDaemonSet
          operator: Exists
