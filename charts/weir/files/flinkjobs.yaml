# Generated from crds/src by `make generated`.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    helm.sh/resource-policy: keep
  name: flinkjobs.weir.dev
spec:
  group: weir.dev
  names:
    kind: FlinkJob
    plural: flinkjobs
    singular: flinkjob
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.jobStatus.state
      name: Job Status
      type: string
    - jsonPath: .status.lifecycleState
      name: Lifecycle State
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.restoredFrom.path
      name: Restored From
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Flink SQL job that Weir runs on a JobManager and TaskManagers of its own.
        properties:
          spec:
            description: The job, and the pods that run it.
            properties:
              env:
                description: Environment variables of every pod.
                items:
                  description: EnvVar represents an environment variable present in a Container.
                  properties:
                    name:
                      description: Name of the environment variable. Must be a C_IDENTIFIER.
                      type: string
                    value:
                      description: 'Variable references $(VAR_NAME) are expanded using the previously defined environment variables in the container and any service environment variables. If a variable cannot be resolved, the reference in the input string will be unchanged. Double $$ are reduced to a single $, which allows for escaping the $(VAR_NAME) syntax: i.e. "$$(VAR_NAME)" will produce the string literal "$(VAR_NAME)". Escaped references will never be expanded, regardless of whether the variable exists or not. Defaults to "".'
                      type: string
                    valueFrom:
                      description: Source for the environment variable's value. Cannot be used if value is not empty.
                      properties:
                        configMapKeyRef:
                          description: Selects a key of a ConfigMap.
                          properties:
                            key:
                              description: The key to select.
                              type: string
                            name:
                              description: 'Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                              type: string
                            optional:
                              description: Specify whether the ConfigMap or its key must be defined
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                        fieldRef:
                          description: 'Selects a field of the pod: supports metadata.name, metadata.namespace, `metadata.labels[''<KEY>'']`, `metadata.annotations[''<KEY>'']`, spec.nodeName, spec.serviceAccountName, status.hostIP, status.podIP, status.podIPs.'
                          properties:
                            apiVersion:
                              description: Version of the schema the FieldPath is written in terms of, defaults to "v1".
                              type: string
                            fieldPath:
                              description: Path of the field to select in the specified API version.
                              type: string
                          required:
                          - fieldPath
                          type: object
                        resourceFieldRef:
                          description: 'Selects a resource of the container: only resources limits and requests (limits.cpu, limits.memory, limits.ephemeral-storage, requests.cpu, requests.memory and requests.ephemeral-storage) are currently supported.'
                          properties:
                            containerName:
                              description: 'Container name: required for volumes, optional for env vars'
                              type: string
                            divisor:
                              description: Specifies the output format of the exposed resources, defaults to "1"
                              nullable: true
                              x-kubernetes-int-or-string: true
                            resource:
                              description: 'Required: resource to select'
                              type: string
                          required:
                          - resource
                          type: object
                        secretKeyRef:
                          description: Selects a key of a secret in the pod's namespace
                          properties:
                            key:
                              description: The key of the secret to select from.  Must be a valid secret key.
                              type: string
                            name:
                              description: 'Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                              type: string
                            optional:
                              description: Specify whether the Secret or its key must be defined
                              type: boolean
                          required:
                          - key
                          - name
                          type: object
                      type: object
                  required:
                  - name
                  type: object
                type: array
              envFrom:
                description: Secrets and ConfigMaps whose keys become variables of every pod, such as the store's `AWS_*`.
                items:
                  description: EnvFromSource represents the source of a set of ConfigMaps or Secrets
                  properties:
                    configMapRef:
                      description: The ConfigMap to select from
                      properties:
                        name:
                          description: 'Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                          type: string
                        optional:
                          description: Specify whether the ConfigMap must be defined
                          type: boolean
                      required:
                      - name
                      type: object
                    prefix:
                      description: Optional text to prepend to the name of each environment variable. Must be a C_IDENTIFIER.
                      type: string
                    secretRef:
                      description: The Secret to select from
                      properties:
                        name:
                          description: 'Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                          type: string
                        optional:
                          description: Specify whether the Secret must be defined
                          type: boolean
                      required:
                      - name
                      type: object
                  type: object
                type: array
              flinkConfiguration:
                description: Flink's configuration keys, flat or nested. A value may name a variable as `${env:NAME}`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
              image:
                description: The image of the job's pods. By default the operator's engine image, kept until this job's next upgrade.
                minLength: 1
                nullable: true
                type: string
              imagePullPolicy:
                description: When a node pulls the image. By default, as Kubernetes decides from its tag.
                enum:
                - Always
                - IfNotPresent
                - Never
                - null
                nullable: true
                type: string
              imagePullSecrets:
                description: Secrets of this namespace with which to pull the image.
                items:
                  description: LocalObjectReference contains enough information to let you locate the referenced object inside the same namespace.
                  properties:
                    name:
                      description: 'Name of the referent. This field is effectively required, but due to backwards compatibility is allowed to be empty. Instances of this type with an empty value here are almost certainly wrong. More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names'
                      type: string
                  required:
                  - name
                  type: object
                type: array
              job:
                description: What to run, and how to treat its state.
                properties:
                  allowNonRestoredState:
                    default: false
                    description: Whether a restore may drop state for which the script has no place.
                    type: boolean
                  initialSavepointPath:
                    description: A savepoint to start from, used only while the job's folder has no checkpoint.
                    maxLength: 2048
                    nullable: true
                    type: string
                  parallelism:
                    description: Subtasks of each operator. By default `parallelism.default`, or else 1.
                    format: int32
                    maximum: 720.0
                    minimum: 1.0
                    nullable: true
                    type: integer
                  sql:
                    description: The Flink SQL script.
                    minLength: 1
                    nullable: true
                    type: string
                  sqlFrom:
                    description: Where to read the script. A change to its text upgrades the job.
                    nullable: true
                    properties:
                      configMapKeyRef:
                        description: A key of a ConfigMap in the job's namespace.
                        properties:
                          key:
                            description: The key that holds the script.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: The ConfigMap's name.
                            maxLength: 253
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    required:
                    - configMapKeyRef
                    type: object
                  state:
                    default: running
                    description: '`suspended` stops the job as an upgrade would, and removes its pods until it is `running` again.'
                    enum:
                    - running
                    - suspended
                    type: string
                  upgradeMode:
                    default: savepoint
                    description: |-
                      How state crosses an upgrade. `savepoint` stops the job at one, or hands over its newest checkpoint if it is
                      too sick for that. `last-state` hands over the newest checkpoint. `stateless` starts from empty state.
                    enum:
                    - savepoint
                    - last-state
                    - stateless
                    type: string
                type: object
                x-kubernetes-validations:
                - message: set exactly one of job.sql and job.sqlFrom
                  rule: has(self.sql) != has(self.sqlFrom)
                - message: initialSavepointPath must be an s3:// URL
                  rule: '!has(self.initialSavepointPath) || self.initialSavepointPath.matches(''^s3[ap]?://'')'
              jobManager:
                description: The JobManager's pod.
                nullable: true
                properties:
                  resources:
                    description: The container's CPU, memory and ephemeral storage.
                    nullable: true
                    properties:
                      limits:
                        additionalProperties:
                          pattern: ^(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$
                          x-kubernetes-int-or-string: true
                        description: The most that it may use. A TaskManager sizes its state cache by the memory limit.
                        type: object
                      requests:
                        additionalProperties:
                          pattern: ^(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$
                          x-kubernetes-int-or-string: true
                        description: What the scheduler sets aside for the container.
                        type: object
                    type: object
                type: object
              restartNonce:
                description: Set a new number to upgrade the job although nothing else has changed. Removing it restarts nothing.
                format: int64
                nullable: true
                type: integer
              serviceAccount:
                description: The pods' service account, for a cloud's workload identity. Its API token is not mounted.
                minLength: 1
                nullable: true
                type: string
              taskManager:
                description: Each TaskManager's pod. There are ceil(parallelism / taskmanager.numberOfTaskSlots) of them.
                nullable: true
                properties:
                  resources:
                    description: The container's CPU, memory and ephemeral storage.
                    nullable: true
                    properties:
                      limits:
                        additionalProperties:
                          pattern: ^(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$
                          x-kubernetes-int-or-string: true
                        description: The most that it may use. A TaskManager sizes its state cache by the memory limit.
                        type: object
                      requests:
                        additionalProperties:
                          pattern: ^(\d+(\.\d*)?|\.\d+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?\d+)?$
                          x-kubernetes-int-or-string: true
                        description: What the scheduler sets aside for the container.
                        type: object
                    type: object
                type: object
            required:
            - job
            type: object
          status:
            description: The job as the operator last saw it.
            nullable: true
            properties:
              conditions:
                description: '`Ready` is true while the current spec is running, and once it has finished.'
                items:
                  description: Condition contains details for one aspect of the current state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: lastTransitionTime is the last time the condition transitioned from one status to another. This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: message is a human readable message indicating details about the transition. This may be an empty string.
                      type: string
                    observedGeneration:
                      description: observedGeneration represents the .metadata.generation that the condition was set based upon. For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date with respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: reason contains a programmatic identifier indicating the reason for the condition's last transition. Producers of specific condition types may define expected values and meanings for this field, and whether the values are considered a guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              error:
                description: What is wrong with the spec, a pod or the job. A job's failure stays here until its next checkpoint.
                nullable: true
                type: string
              jobStatus:
                description: The job as its JobManager reports it.
                nullable: true
                properties:
                  jobId:
                    description: The job's id in the REST API.
                    nullable: true
                    type: string
                  state:
                    description: Flink's job state. `RECONCILING` means that no JobManager answers.
                    enum:
                    - RECONCILING
                    - INITIALIZING
                    - CREATED
                    - RUNNING
                    - RESTARTING
                    - FAILED
                    - CANCELED
                    - FINISHED
                    - SUSPENDED
                    type: string
                  upgradeSavepointPath:
                    description: The savepoint at which the last upgrade or suspension stopped the job, if it took one.
                    nullable: true
                    type: string
                required:
                - state
                type: object
              lifecycleState:
                description: '`DEPLOYED` becomes `STABLE` at a revision''s first checkpoint. `UPGRADING` lasts until the old pods are gone.'
                enum:
                - DEPLOYED
                - STABLE
                - UPGRADING
                - SUSPENDED
                - FAILED
                - null
                nullable: true
                type: string
              observedGeneration:
                description: The `metadata.generation` that this status answers.
                format: int64
                nullable: true
                type: integer
              restoredFrom:
                description: The snapshot that this revision last restored.
                nullable: true
                properties:
                  checkpointId:
                    description: The checkpoint's number.
                    format: int64
                    type: integer
                  path:
                    description: The savepoint, or the job's checkpoint folder.
                    type: string
                  savepoint:
                    description: Whether it is a savepoint.
                    type: boolean
                required:
                - checkpointId
                - path
                - savepoint
                type: object
              revision:
                description: The version of the spec that was last deployed.
                nullable: true
                properties:
                  folder:
                    description: The checkpoint folder, unless checkpoints stay in memory.
                    nullable: true
                    type: string
                  hash:
                    description: Names the immutable Secret that holds the script, the configuration and the shape of the pods.
                    type: string
                  number:
                    description: Counts deployments from 1, and is part of each pod's name.
                    format: int64
                    type: integer
                  phase:
                    description: What the operator is doing with it.
                    oneOf:
                    - required:
                      - running
                    - required:
                      - stopping
                    - required:
                      - removing
                    - required:
                      - removed
                    properties:
                      removed:
                        description: It has no pods.
                        type: object
                      removing:
                        description: Waiting for its pods to go.
                        properties:
                          deadline:
                            description: When to give up on pods that linger.
                            format: date-time
                            type: string
                        required:
                        - deadline
                        type: object
                      running:
                        description: Keeping its pods in place.
                        type: object
                      stopping:
                        description: Stopping the job at a savepoint.
                        properties:
                          deadline:
                            description: When to settle for the newest checkpoint.
                            format: date-time
                            type: string
                          triggerId:
                            description: The id of the request, which makes it safe to repeat.
                            type: string
                        required:
                        - deadline
                        - triggerId
                        type: object
                    type: object
                  restartNonce:
                    description: The `restartNonce` that was last obeyed.
                    format: int64
                    nullable: true
                    type: integer
                  restore:
                    description: The spec's choices for its first restore.
                    properties:
                      allowNonRestoredState:
                        description: As `job.allowNonRestoredState`.
                        type: boolean
                      initialSavepointPath:
                        description: As `job.initialSavepointPath`.
                        nullable: true
                        type: string
                    required:
                    - allowNonRestoredState
                    type: object
                  stable:
                    description: Whether it has completed a checkpoint.
                    type: boolean
                  start:
                    description: Where its first state comes from.
                    oneOf:
                    - required:
                      - resume
                    - required:
                      - empty
                    - required:
                      - move
                    properties:
                      empty:
                        description: From empty state.
                        type: object
                      move:
                        description: From the newest checkpoint in another folder.
                        properties:
                          from:
                            description: The checkpoint folder that the job had before.
                            type: string
                        required:
                        - from
                        type: object
                      resume:
                        description: From the newest checkpoint in its folder, if there is one.
                        type: object
                    type: object
                required:
                - hash
                - number
                - phase
                - restore
                - stable
                - start
                type: object
              state:
                description: Where the job's state is. No TaskManager starts before its folder is recorded here.
                nullable: true
                properties:
                  checkpointed:
                    description: Whether the job has had a checkpoint. If so, it refuses to start from an empty folder.
                    type: boolean
                  folder:
                    description: The checkpoint folder in which a JobManager of this job last opened its log.
                    type: string
                required:
                - checkpointed
                - folder
                type: object
            type: object
        required:
        - spec
        title: FlinkJob
        type: object
    served: true
    storage: true
    subresources:
      status: {}
