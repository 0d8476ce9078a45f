# Written by deploy/generate.py from deploy/crds/deletionpolicies.yaml. Do not edit.
# A misspelt field that was pruned would leave a rule wider or weaker than its author meant, and only some clients
# ask the API server to refuse unknown fields. So every object here preserves them. Where a validation can count the
# fields, it refuses the policy; otherwise Unwind finds the field, reports it and blocks what the policy might cover.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: deletionpolicies.unwind.dev
  labels:
    app.kubernetes.io/name: unwind
spec:
  group: unwind.dev
  scope: Cluster
  names:
    kind: DeletionPolicy
    listKind: DeletionPolicyList
    plural: deletionpolicies
    singular: deletionpolicy
    categories: [unwind]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Valid, type: string, jsonPath: '.status.conditions[?(@.type=="Valid")].status'}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Valid")].message'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: Rules for what happens to objects when Unwind deletes them, and packs that describe other types.
          type: object
          x-kubernetes-preserve-unknown-fields: true
          required: [spec]
          x-kubernetes-validations:
            - rule: "size(dyn(self)) <= (has(self.status) ? 5 : 4)"
              message: unknown field beside spec; rules and packs belong under it
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-validations:
                - rule: size(dyn(self)) == [has(self.rules), has(self.packs)].filter(x, x).size()
                  message: unknown or empty field; spec has rules and packs
                - rule: has(self.rules) || has(self.packs)
                  message: a policy needs rules or packs
              properties:
                rules:
                  description: Every rule that matches an object applies. Of several policies the safest wins.
                  type: array
                  minItems: 1
                  maxItems: 100
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [match]
                    x-kubernetes-validations:
                      - rule: >-
                          size(dyn(self)) == [true, has(self.name), has(self.policy), has(self.enforce), has(self.data),
                          has(self.dependsOn), has(self.require), has(self.prepare), has(self.mirrorOwnership),
                          has(self.allowHolds), has(self.settle), has(self.expire)].filter(x, x).size()
                        message: >-
                          unknown field; a rule has match, name, policy, enforce, data, dependsOn, require, prepare,
                          settle, expire, mirrorOwnership and allowHolds
                      - rule: >-
                          has(self.policy) || has(self.data) || has(self.dependsOn) || has(self.require) ||
                          has(self.prepare) || has(self.mirrorOwnership) || has(self.allowHolds) || has(self.settle) ||
                          has(self.expire)
                        message: the rule does nothing
                      - rule: has(self.policy) || !has(self.enforce) || !self.enforce
                        message: enforce needs a policy
                      - rule: "!has(self.data) || self.data"
                        message: "data cannot be unmarked: consent with policy: Delete"
                      - rule: >-
                          !has(self.match.whenDeleting) ||
                          !(has(self.data) || has(self.dependsOn) || has(self.mirrorOwnership) || has(self.allowHolds) ||
                          has(self.settle) || has(self.expire))
                        message: whenDeleting works only with policy, require and prepare
                      - rule: "!has(self.expire) || has(self.match.types)"
                        message: a rule with expire must name its types in match.types
                    properties:
                      name:
                        description: What plans call this rule. The default is its position.
                        type: string
                        maxLength: 253
                      match:
                        description: An object matches when it fits every field that is given.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                          - rule: >-
                              size(dyn(self)) == [has(self.types), has(self.names), has(self.namespaces),
                              has(self.clusters), has(self.selector), has(self.whenDeleting)].filter(x, x).size()
                            message: >-
                              unknown or empty field; match has types, names, namespaces, clusters, selector and
                              whenDeleting
                          - rule: size(dyn(self)) > 0
                            message: 'match is empty: to match everything, say types: ["*"]'
                        # Nullable, so that a field left without a value is refused and not dropped.
                        properties:
                          types:
                            description: Types as kubectl accepts them, or patterns such as *.rds.aws.upbound.io.
                            type: array
                            nullable: true
                            minItems: 1
                            items: {type: string, pattern: '^[A-Za-z0-9*][-A-Za-z0-9.*]*$'}
                          names:
                            description: Object names, with * and ? as wildcards.
                            type: array
                            nullable: true
                            minItems: 1
                            items: {type: string, pattern: '^[^\s,/^$|()\\+{}]+$'}
                          namespaces:
                            description: Namespace names, with wildcards. Covers those Namespaces themselves.
                            type: array
                            nullable: true
                            minItems: 1
                            items: &place {type: string, pattern: '^[-a-z0-9.*?\[\]!]+$'}
                          clusters:
                            description: Cluster names, with wildcards. The cluster that holds this policy is hub.
                            type: array
                            nullable: true
                            minItems: 1
                            items: *place
                          selector:
                            description: A label selector.
                            type: object
                            nullable: true
                            minProperties: 1
                            x-kubernetes-preserve-unknown-fields: true
                            x-kubernetes-validations:
                              - rule: >-
                                  size(dyn(self)) ==
                                  [has(self.matchLabels), has(self.matchExpressions)].filter(x, x).size()
                                message: unknown or empty field; a selector has matchLabels and matchExpressions
                            properties:
                              matchLabels:
                                type: object
                                nullable: true
                                minProperties: 1
                                additionalProperties: {type: string, nullable: true}
                              matchExpressions:
                                type: array
                                nullable: true
                                minItems: 1
                                items:
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  required: [key, operator]
                                  properties:
                                    key: {type: string}
                                    operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                                    values: {type: array, items: {type: string}}
                          whenDeleting:
                            description: The rule applies only in a run with one of these types among its targets.
                            type: array
                            nullable: true
                            minItems: 1
                            items: {type: string, pattern: '^[A-Za-z0-9][-A-Za-z0-9.]*$'}
                      policy:
                        description: Protect, Retain, Orphan or Delete. Delete is consent to destroy data.
                        type: string
                        pattern: '^\s*(?i:Protect|Retain|Orphan|Delete)\s*$'
                      enforce:
                        description: No annotation on the object or its Namespace can weaken the policy.
                        type: boolean
                      data:
                        description: Deleting the object destroys data, and so needs consent.
                        type: boolean
                      dependsOn:
                        description: References, [cluster:][namespace/]type/name, to what must outlast the object.
                        type: array
                        minItems: 1
                        items: {type: string, pattern: /}
                      require:
                        description: Conditions that must hold before the object is deleted. Each has one test.
                        type: array
                        minItems: 1
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          required: [path]
                          oneOf: [required: [equals], required: [in], required: [notIn], required: [contains], required: [exists]]
                          anyOf: [maxProperties: 2, {required: [message], maxProperties: 3}]
                          properties:
                            path: &path
                              description: A field path, such as status.conditions[type=Ready].status.
                              type: string
                              minLength: 1
                            equals: &scalar {x-kubernetes-preserve-unknown-fields: true}
                            in: &scalars {type: array, minItems: 1, items: *scalar}
                            notIn: *scalars
                            contains: *scalar
                            exists: {type: boolean}
                            message: {description: Shown as the remedy while the condition fails., type: string}
                      prepare:
                        description: Patches to apply, in order, just before the object is deleted.
                        type: array
                        minItems: 1
                        maxItems: 20
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          required: [patch]
                          x-kubernetes-validations:
                            - rule: >-
                                size(dyn(self)) == [true, has(self.summary), has(self.until), has(self.timeout),
                                has(self.onTimeout)].filter(x, x).size()
                              message: unknown field; a prepare step has patch, summary, until, timeout and onTimeout
                          properties:
                            patch: &patch
                              description: A JSON merge patch. Of metadata it may change only labels and annotations.
                              type: object
                              minProperties: 1
                              x-kubernetes-preserve-unknown-fields: true
                            summary: &summary {description: What the plan calls this change., type: string}
                            until: &conditions
                              description: Conditions that must all hold. Each has one test.
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                required: [path]
                                maxProperties: 2
                                oneOf:
                                  - required: [equals]
                                  - required: [in]
                                  - required: [notIn]
                                  - required: [contains]
                                  - required: [exists]
                                  - required: [changed]
                                properties:
                                  path: *path
                                  equals: *scalar
                                  in: *scalars
                                  notIn: *scalars
                                  contains: *scalar
                                  exists: {type: boolean}
                                  changed: {description: Differs from before the patch., type: boolean, enum: [true]}
                            timeout: &timeout
                              description: How long to wait, such as 90s or 1h30m. The default is 5m.
                              type: string
                              minLength: 2
                              pattern: &duration '^(\d+(\.\d+)?(ms|[smhdw]))+$'
                            onTimeout:
                              description: Whether the delete then goes ahead (the default) or is blocked.
                              type: string
                              enum: [Proceed, Block]
                      settle: &settle
                        description: A controller that cleans up after the object with no finalizer, and must outlive it.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        required: [controller, time]
                        maxProperties: 2
                        properties:
                          controller:
                            description: The name of its container or image, without registry and tag.
                            type: string
                            pattern: '^[a-z0-9][-a-z0-9._]*$'
                          time:
                            description: By how long, such as 90s.
                            type: string
                            minLength: 2
                            pattern: *duration
                      expire:
                        description: The daemon tears the object down once it is this old, after giving notice.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                          - rule: >-
                              size(dyn(self)) == [has(self.after), has(self.ageFrom), has(self.notice),
                              has(self.deleteData), has(self.dependents), has(self.backup),
                              has(self.withReleases), has(self.withClaims)].filter(x, x).size()
                            message: >-
                              unknown or empty field; expire has after, ageFrom, notice, deleteData, dependents, backup,
                              withReleases and withClaims
                        properties:
                          after:
                            description: An age such as 3d, or forever. Without it, only annotations give a date.
                            type: string
                            nullable: true
                            pattern: '^(forever|(\d+(\.\d+)?(ms|[smhdw]))+)$'
                          ageFrom:
                            description: An annotation with the time of the last deployment, from which the age counts.
                            type: string
                          notice:
                            description: How long ahead the expiry is announced. The default is 1h.
                            type: string
                            pattern: *duration
                          deleteData: {description: Consent to destroy the data that goes with it., type: boolean}
                          trash:
                            description: How long to keep the volumes that would be erased. It is consent for those.
                            type: string
                            pattern: *duration
                          dependents:
                            description: What to do about objects outside it that need it. The default is Block.
                            type: string
                            enum: [Block, Wait, Delete]
                          backup:
                            description: What to save for `unwind restore`. The default is WithSecrets.
                            type: string
                            enum: [WithSecrets, Manifests, None]
                          withReleases: {description: Also uninstall the Helm releases that it stores., type: boolean}
                          withClaims: {description: Also delete the claims that its StatefulSets made., type: boolean}
                      mirrorOwnership:
                        description: The guard mirrors the object's declared needs as ownerReferences.
                        type: boolean
                      allowHolds:
                        description: The guard holds the object for needs declared from these places too.
                        type: object
                        minProperties: 1
                        x-kubernetes-preserve-unknown-fields: true
                        x-kubernetes-validations:
                          - rule: size(dyn(self)) == [has(self.namespaces), has(self.clusters)].filter(x, x).size()
                            message: unknown or empty field; allowHolds has namespaces and clusters
                        properties:
                          namespaces: &places {type: array, nullable: true, minItems: 1, items: *place}
                          clusters: *places
                packs:
                  description: Packs, exactly as in a pack file.
                  type: array
                  minItems: 1
                  items:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    required: [name]
                    anyOf: [required: [types], required: [keep]]
                    properties:
                      name: {type: string}
                      source: {description: The project that the pack describes., type: string}
                      version: {description: The release or commit of it that was read., type: string}
                      types:
                        description: What is known about each type.
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          anyOf: [required: [groups], required: [kinds], required: [categories]]
                          properties:
                            groups: &texts {type: array, nullable: true, items: {type: string}}
                            kinds: *texts
                            categories: *texts
                            exceptGroups: *texts
                            exceptKinds: *texts
                            when: *conditions
                            needs:
                              description: Fields that name what must outlast the object.
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                required: [path]
                                properties:
                                  path: *path
                                  kind: {type: string}
                                  group: {type: string}
                                  namespacePath: *path
                                  namespace: {type: string}
                                  default: {type: string}
                                  strength: {type: string, enum: [Hint, Uses, Order, Vital, Declared]}
                                  deep: {type: boolean}
                                  encloses: {type: boolean}
                            harmless: {description: Deleting the object destroys no data., type: boolean}
                            erases:
                              description: What its operator deletes along with the object, with no ownerReference.
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                required: [kinds]
                                anyOf: [required: [name], required: [labels]]
                                properties:
                                  kinds: *texts
                                  name: {type: string}
                                  labels: {type: object, additionalProperties: {type: string, nullable: true}}
                                  namespace: {type: string}
                                  clusterScoped: {type: boolean}
                                  default: {type: string}
                                  namePath: *path
                            settle: *settle
                            external:
                              description: What stands behind the object, outside Kubernetes.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              properties:
                                what: {type: string}
                                namePath: *path
                                data: {type: boolean}
                                survives: &cases
                                  type: array
                                  items:
                                    type: object
                                    x-kubernetes-preserve-unknown-fields: true
                                    required: [when]
                                    properties: {when: *conditions, message: {type: string}}
                                survivesByDefault: {type: boolean}
                                empties: {type: string}
                                warnings: *cases
                                orphan: &change
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                  required: [patch]
                                  properties: {patch: *patch, summary: *summary, until: *conditions, timeout: *timeout}
                            protection:
                              description: The provider's deletion protection.
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                required: [path]
                                properties:
                                  path: *path
                                  observed: *path
                                  enabled: *scalars
                                  disabled: *scalar
                                  also: *patch
                                  until: *conditions
                                  timeout: *timeout
                            paused:
                              description: States in which the controller would not act on a deletion.
                              type: array
                              items:
                                type: object
                                x-kubernetes-preserve-unknown-fields: true
                                required: [when]
                                properties: {when: *conditions, message: {type: string}, resume: *patch}
                            pause: *change
                            detach: *change
                            connectionSecret: *path
                            traits:
                              type: array
                              items: {type: string, enum: [Opaque, Workload, Credentials, Fixture, SelfOrdering, Passive]}
                      keep:
                        description: Annotations and labels that set a policy on an object of any type.
                        type: array
                        items:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          required: [key]
                          properties:
                            key: {type: string}
                            values: *scalars
                            where: {type: array, items: {type: string, enum: [annotation, label]}}
                            ignoreCase: {type: boolean}
                            trim: {type: boolean}
                            separator: {type: string}
                            policy: {type: string, enum: [Protect, Retain, Orphan]}
            status:
              type: object
              properties:
                observedGeneration: {type: integer, format: int64}
                conditions:
                  description: Valid is False while the policy is wrong. It then blocks whatever it might cover.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status]
                    properties:
                      type: {type: string}
                      status: {type: string, enum: ["True", "False", Unknown]}
                      reason: {type: string}
                      message: {type: string}
                      observedGeneration: {type: integer, format: int64}
                      lastTransitionTime: {type: string, format: date-time}
