apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: remnants.unwind.dev
  labels:
    app.kubernetes.io/name: unwind
spec:
  group: unwind.dev
  scope: Cluster
  names: {kind: Remnant, plural: remnants, singular: remnant, categories: [unwind]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: .status.state}
        - {name: Object, type: string, jsonPath: .spec.ref}
        - {name: External name, type: string, jsonPath: .spec.externalName}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Why, type: string, jsonPath: .spec.reason, priority: 1}
      schema:
        openAPIV3Schema:
          description: Something that a run left behind. It never holds Secret data, and deleting it deletes nothing else.
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [ref, object, action, reason]
              properties:
                ref: {type: string}
                object:
                  type: object
                  required: [cluster, kind, name, uid]
                  properties:
                    cluster: {type: string}
                    group: {type: string}
                    kind: {type: string}
                    namespace: {type: string}
                    name: {type: string}
                    uid: {type: string}
                action: {type: string, enum: [Kept, Orphaned]}
                reason: {type: string}
                external: {description: What stands behind the object., type: string}
                externalName: {description: Its name at the provider., type: string}
                secrets:
                  description: Its kept connection Secrets.
                  type: array
                  items:
                    type: object
                    required: [cluster, kind, name, uid]
                    properties:
                      cluster: {type: string}
                      group: {type: string}
                      kind: {type: string}
                      namespace: {type: string}
                      name: {type: string}
                      uid: {type: string}
                manifests:
                  description: They adopt it again. A kept object with nothing behind it has none.
                  type: array
                  items: {type: object, x-kubernetes-preserve-unknown-fields: true}
                teardown: {description: Empty for a run of the CLI., type: string}
            status:
              type: object
              properties:
                state:
                  description: >-
                    NotDeleted: it was to be orphaned and is still there. Back: another object has its name.
                    NotBound: another claim or snapshot has its name, and is not bound to its data.
                    Gone: it was kept and has since been deleted.
                  type: string
                  enum: [Kept, Orphaned, NotDeleted, Back, NotBound, Gone]
