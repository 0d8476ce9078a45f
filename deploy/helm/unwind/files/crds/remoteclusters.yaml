# Written by deploy/generate.py from deploy/crds/remoteclusters.yaml. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: remoteclusters.unwind.dev
  labels:
    app.kubernetes.io/name: unwind
spec:
  group: unwind.dev
  scope: Cluster
  names: {kind: RemoteCluster, plural: remoteclusters, singular: remotecluster, categories: [unwind]}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Guarded, type: string, jsonPath: '.status.conditions[?(@.type=="Guarded")].status'}
        - {name: Host, type: string, jsonPath: .spec.hostRef}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Message, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
      schema:
        openAPIV3Schema:
          description: Another cluster. References name it by this object's name.
          type: object
          required: [spec]
          x-kubernetes-validations:
            - {rule: "self.metadata.name != 'hub'", message: hub is the name of this cluster itself}
          properties:
            spec:
              type: object
              required: [kubeconfigSecretRef]
              properties:
                kubeconfigSecretRef:
                  description: >-
                    A self-contained kubeconfig. It can read no file, and run only a command that the daemon's
                    settings allow.
                  type: object
                  required: [namespace, name]
                  properties:
                    namespace: {type: string, minLength: 1, maxLength: 63}
                    name: {type: string, minLength: 1, maxLength: 253}
                    key: {type: string, minLength: 1, default: kubeconfig}
                hostRef:
                  description: "The object that is this cluster, as [cluster:][namespace/]type/name."
                  type: string
                  maxLength: 1024
                  pattern: '^[^\s/]+(/[^\s/]+){1,2}$'
            status:
              type: object
              properties:
                observedGeneration: {type: integer}
                hostSeen:
                  description: The hostRef, once it has been seen to exist. From then on its absence means it is gone.
                  type: string
                conditions:
                  description: Ready and Guarded.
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
