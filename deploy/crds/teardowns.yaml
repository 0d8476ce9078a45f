apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: teardowns.unwind.dev
  labels:
    app.kubernetes.io/name: unwind
spec:
  group: unwind.dev
  scope: Cluster
  names: {kind: Teardown, plural: teardowns, singular: teardown, shortNames: [td], categories: [unwind]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Gone, type: string, jsonPath: .status.progress}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Digest, type: string, jsonPath: .status.digest, priority: 1}
        - {name: Message, type: string, jsonPath: .status.message}
      schema:
        openAPIV3Schema:
          description: >-
            Deletes its targets in dependency order. Whoever may create one may delete anything, in every cluster.
            Deleting it cancels it. A finished Teardown never runs again.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [targets]
              x-kubernetes-validations:
                - rule: has(self.replay) == has(oldSelf.replay)
                  message: replay is immutable
                - rule: "!has(oldSelf.noHooks) || !oldSelf.noHooks || (has(self.noHooks) && self.noHooks)"
                  message: noHooks cannot be taken back, as the accepted plan may have shown no hooks
              properties:
                targets:
                  description: Immutable. Each is pinned by UID when first resolved.
                  type: array
                  minItems: 1
                  maxItems: 10000
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: targets are immutable}
                  items:
                    type: object
                    x-kubernetes-validations:
                      - rule: >-
                          has(self.helmRelease)
                          ? has(self.namespace) && !has(self.drain)
                          && !(has(self.ref) || has(self.uid) || has(self.type) || has(self.selector))
                          : has(self.drain)
                          ? !(has(self.ref) || has(self.uid) || has(self.namespace) || has(self.type) || has(self.selector))
                          : has(self.ref)
                          ? !(has(self.cluster) || has(self.namespace) || has(self.type) || has(self.selector))
                          : has(self.type) && has(self.selector) && !has(self.uid)
                        message: >-
                          give either ref, with an optional uid, or type and selector, with cluster and namespace,
                          or drain, with cluster, or helmRelease and namespace
                    properties:
                      ref:
                        description: "[cluster:][namespace/]type/name"
                        type: string
                        maxLength: 1024
                        pattern: '^\s*[^\s/]+(/[^\s/]+){1,2}\s*$'
                      uid: {description: Only the object with this UID., type: string, minLength: 1, maxLength: 128}
                      cluster: {description: "A RemoteCluster's name. Default: hub.", type: string, maxLength: 253}
                      drain: {description: All that would outlast the cluster., type: boolean, enum: [true]}
                      namespace: {type: string, maxLength: 63}
                      helmRelease: {description: The name of a Helm release., type: string, minLength: 1, maxLength: 53}
                      type: {description: Any name that kubectl accepts., type: string, minLength: 1, maxLength: 512}
                      selector:
                        description: A label selector. It may not be empty.
                        type: object
                        minProperties: 1
                        properties:
                          matchLabels:
                            type: object
                            minProperties: 1
                            maxProperties: 64
                            additionalProperties: {type: string, maxLength: 63}
                          matchExpressions:
                            type: array
                            minItems: 1
                            maxItems: 64
                            items:
                              type: object
                              required: [key, operator]
                              properties:
                                key: {type: string, maxLength: 317}
                                operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                                values: {type: array, maxItems: 256, items: {type: string, maxLength: 63}}
                dependents:
                  description: What to do about objects outside the scope that need something in it.
                  type: string
                  enum: [Block, Wait, Delete]
                  default: Block
                withReleases: {description: Also uninstall the Helm releases that a target Namespace stores., type: boolean}
                withClaims: {description: Also delete the claims that the StatefulSets in the plan made., type: boolean}
                deleteData: {description: Consent to destroy the data in the accepted plan., type: boolean}
                destroy:
                  description: Types whose data in the accepted plan may be destroyed.
                  type: array
                  items: {type: string, minLength: 1}
                noHooks: {description: Do not run the delete hooks of Helm releases., type: boolean}
                trash:
                  description: >-
                    How long to keep the volumes that the run would erase, such as 7d. It is consent for those volumes
                    only.
                  type: string
                  pattern: '^(\d+(\.\d+)?(ms|[smhdw]))+$'
                liftProtection: {description: Consent to switch off providers' deletion protection., type: boolean}
                retain:
                  description: Types whose objects are kept.
                  type: array
                  items: {type: string, minLength: 1}
                orphan:
                  description: Types whose objects are deleted while what is behind them is kept.
                  type: array
                  items: {type: string, minLength: 1}
                ignoreClusters:
                  description: Clusters to go on without while they are unreachable.
                  type: array
                  items: {type: string, minLength: 1}
                ignoreDependents:
                  description: References to outside dependents that are waived.
                  type: array
                  items: {type: string, minLength: 1}
                backup:
                  description: What to save for `unwind restore`. Manifests leaves out secret values.
                  type: string
                  enum: [Manifests, WithSecrets, None]
                  default: WithSecrets
                approval:
                  description: Manual waits until approvedDigest equals status.digest.
                  type: string
                  enum: [Automatic, Manual]
                  default: Automatic
                approvedDigest:
                  description: Also accepts data that appeared after the run began.
                  type: string
                suspend: {description: "Stops the run, and takes back what it changed.", type: boolean}
                expiresAt: {description: When it stops for good., type: string, format: date-time}
                ttlSecondsAfterFinished:
                  description: Deletes it this long after it has finished. Its backup stays.
                  type: integer
                  format: int32
                  minimum: 0
                replay:
                  description: Set by the guard on a deferred delete. Every DELETE is sent in the requester's name.
                  type: object
                  required: [requester]
                  x-kubernetes-validations:
                    - {rule: self == oldSelf, message: replay is immutable}
                  properties:
                    propagationPolicy: {type: string, enum: [Background, Foreground, Orphan]}
                    requester:
                      type: object
                      required: [username]
                      properties:
                        username: {type: string, minLength: 1}
                        uid: {type: string}
                        groups: {type: array, items: {type: string}}
                        extra: {type: object, additionalProperties: {type: array, items: {type: string}}}
            status:
              description: Lists hold ten items at most. The status API has the whole plan.
              type: object
              properties:
                phase:
                  type: string
                  enum: [Planning, AwaitingApproval, Blocked, Running, Completed, Failed, Expired]
                message: {type: string}
                summary:
                  description: What the latest plan deletes, and what goes with a Namespace or a cluster's host.
                  type: string
                digest: {description: "Covers targets, data and policy actions.", type: string}
                observedGeneration: {type: integer}
                startedAt: {description: When it made its first write., type: string, format: date-time}
                progressedAt: {description: When an object last went or the phase changed., type: string, format: date-time}
                finishedAt: {type: string, format: date-time}
                backupNamespace: {description: Whose Secrets hold its backup and its receipt., type: string}
                gone: {type: integer}
                remaining: {type: integer}
                progress: {type: string}
                hooks: {description: The Helm hooks that it runs., type: array, items: {type: string}}
                destroys: {description: Data that is lost for good., type: array, items: {type: string}}
                keeps: {type: array, items: {type: string}}
                orphans: {type: array, items: {type: string}}
                notes: {type: array, items: {type: string}}
                blockers:
                  type: array
                  items:
                    type: object
                    properties:
                      ref: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      remedy: {type: string}
                waiting:
                  description: What a stalled run waits on, each with its root cause.
                  type: array
                  items:
                    type: object
                    properties:
                      ref: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      remedy: {type: string}
                conditions:
                  description: Complete and Blocked.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string}
                      reason: {type: string}
                      message: {type: string}
                      lastTransitionTime: {type: string, format: date-time}
                      observedGeneration: {type: integer}
