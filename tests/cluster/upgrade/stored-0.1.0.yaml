# What the real Unwind 0.1.0 stored, recorded by capture.py. Do not edit.
# ${...} stands for a UID, a namespace or a digest. `stored` is the text inside a ConfigMap's v1.json.gz.
# A digest covers UIDs, so `digests` has the text that 0.1.0 hashed; the capture checks it against the real digest.
settings:
  guard: Enforce
  instance: unwind
  namespace: unwind-system
  listen: :8080
  webhookListen: :9443
  webhookService: unwind
digests:
  begun: hub/${begun} delete False []
  plain: hub/${plain} delete False []
  wide: hub/${wide} delete False []
objects:
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: again
    namespace: ${ns}
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: begun
    namespace: ${ns}
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: begun-user
    namespace: ${ns}
    deletionTimestamp: '2027-01-02T03:30:44Z'
    deletionGracePeriodSeconds: 0
    annotations:
      unwind.dev/depends-on: cm/begun
    finalizers:
    - example.com/hold
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: db
    namespace: ${ns}
    labels:
      app: db
    annotations:
      unwind.dev/data: 'true'
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: first
    namespace: ${ns}
    deletionTimestamp: '2027-01-02T03:30:44Z'
    deletionGracePeriodSeconds: 0
    annotations:
      unwind.dev/depends-on: cm/second cm/again cm/db
      unwind.dev/run: '{"target":{"type":"configmap","name":"owner","namespace":"${ns}","cluster":""},"uid":"${owner}","owner":"${owner}","on":"${first}"}'
    finalizers:
    - example.com/hold
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: kept
    namespace: ${ns}
    annotations:
      unwind.dev/data: 'true'
      unwind.dev/policy: Retain
      unwind.dev/run: '{"target":{"type":"configmap","name":"finished","namespace":"${ns}","cluster":""},"uid":"${finished}","owner":"${finished}","kept":true,"on":"${kept}"}'
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: needed
    namespace: ${ns}
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: plain
    namespace: ${ns}
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: second
    namespace: ${ns}
    annotations:
      unwind.dev/data: 'true'
      unwind.dev/run: '{"target":{"type":"configmap","name":"owner","namespace":"${ns}","cluster":""},"uid":"${owner}","owner":"${owner}","on":"${second}"}'
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: wide
    namespace: ${ns}
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: wide-user
    namespace: ${ns}
    annotations:
      unwind.dev/depends-on: cm/wide
- apiVersion: unwind.dev/v1alpha1
  kind: RemoteCluster
  metadata:
    name: edge
  spec:
    kubeconfigSecretRef:
      key: kubeconfig
      name: edge-kubeconfig
      namespace: ${daemon-ns}
  status:
    conditions:
    - lastTransitionTime: '2027-01-02T03:30:42Z'
      message: ''
      observedGeneration: 1
      reason: Connected
      status: 'True'
      type: Ready
    - lastTransitionTime: '2027-01-02T03:30:43Z'
      message: the guard is turned off in the daemon's settings
      observedGeneration: 1
      reason: 'Off'
      status: 'False'
      type: Guarded
    observedGeneration: 1
- apiVersion: unwind.dev/v1alpha1
  kind: Teardown
  metadata:
    name: approved
  spec:
    approval: Manual
    approvedDigest: ${digest-begun}
    dependents: Delete
    targets:
    - ref: ${ns}/cm/begun
  status:
    conditions:
    - lastTransitionTime: '2027-01-02T03:30:43Z'
      message: ''
      observedGeneration: 2
      reason: Running
      status: 'False'
      type: Complete
    - lastTransitionTime: '2027-01-02T03:30:43Z'
      message: ''
      observedGeneration: 2
      reason: Running
      status: 'False'
      type: Blocked
    digest: ${digest-begun}
    gone: 1
    message: 'the controller (sandbox) that clears example.com/hold from ${ns}/configmap/begun-user is gone, or runs outside the cluster: no workload has a role that names configmaps; install or start that controller again, and let it finish'
    observedGeneration: 2
    phase: Running
    progress: 1/3
    progressedAt: '2027-01-02T03:30:45Z'
    remaining: 2
    startedAt: '2027-01-02T03:30:45Z'
    waiting:
    - message: 'the controller (sandbox) that clears example.com/hold from ${ns}/configmap/begun-user is gone, or runs outside the cluster: no workload has a role that names configmaps; install or start that controller again, and let it finish'
      reason: ControllerGone
      ref: ${ns}/configmap/begun-user
- apiVersion: unwind.dev/v1alpha1
  kind: Teardown
  metadata:
    name: awaiting
  spec:
    approval: Manual
    dependents: Block
    targets:
    - ref: ${ns}/cm/plain
  status:
    conditions:
    - lastTransitionTime: '2027-01-02T03:30:43Z'
      message: ''
      observedGeneration: 1
      reason: AwaitingApproval
      status: 'False'
      type: Complete
    - lastTransitionTime: '2027-01-02T03:30:43Z'
      message: ''
      observedGeneration: 1
      reason: AwaitingApproval
      status: 'False'
      type: Blocked
    digest: ${digest-plain}
    gone: 0
    message: set spec.approvedDigest to ${digest-plain}
    observedGeneration: 1
    phase: AwaitingApproval
    progress: 0/1
    progressedAt: '2027-01-02T03:30:43Z'
    remaining: 1
- apiVersion: unwind.dev/v1alpha1
  kind: Teardown
  metadata:
    name: awaiting-wide
  spec:
    approval: Manual
    dependents: Delete
    targets:
    - ref: ${ns}/cm/wide
  status:
    conditions:
    - lastTransitionTime: '2027-01-02T03:30:43Z'
      message: ''
      observedGeneration: 1
      reason: AwaitingApproval
      status: 'False'
      type: Complete
    - lastTransitionTime: '2027-01-02T03:30:43Z'
      message: ''
      observedGeneration: 1
      reason: AwaitingApproval
      status: 'False'
      type: Blocked
    digest: ${digest-wide}
    gone: 0
    message: set spec.approvedDigest to ${digest-wide}
    observedGeneration: 1
    phase: AwaitingApproval
    progress: 0/2
    progressedAt: '2027-01-02T03:30:43Z'
    remaining: 2
- apiVersion: unwind.dev/v1alpha1
  kind: Teardown
  metadata:
    name: mid-run
  spec:
    approval: Automatic
    deleteData: true
    dependents: Block
    targets:
    - ref: ${ns}/cm/owner
    - ref: ${ns}/cm/again
    - namespace: ${ns}
      selector:
        matchLabels:
          app: db
      type: cm
  status:
    conditions:
    - lastTransitionTime: '2027-01-02T03:30:43Z'
      message: ''
      observedGeneration: 1
      reason: Running
      status: 'False'
      type: Complete
    - lastTransitionTime: '2027-01-02T03:30:43Z'
      message: ''
      observedGeneration: 1
      reason: Running
      status: 'False'
      type: Blocked
    destroys:
    - ${ns}/configmap/db
    - ${ns}/configmap/second
    digest: fa64820e3a25ed3e
    gone: 1
    message: 'the controller (sandbox) that clears example.com/hold from ${ns}/configmap/first is gone, or runs outside the cluster: no workload has a role that names configmaps; install or start that controller again, and let it finish'
    notes:
    - '${ns}/configmap/owner goes before the parts that it controls: they are detached, then deleted in order'
    observedGeneration: 1
    phase: Running
    progress: 1/5
    progressedAt: '2027-01-02T03:30:45Z'
    remaining: 4
    startedAt: '2027-01-02T03:30:45Z'
    waiting:
    - message: 'the controller (sandbox) that clears example.com/hold from ${ns}/configmap/first is gone, or runs outside the cluster: no workload has a role that names configmaps; install or start that controller again, and let it finish'
      reason: ControllerGone
      ref: ${ns}/configmap/first
- apiVersion: unwind.dev/v1alpha1
  kind: Teardown
  metadata:
    name: waiting
  spec:
    approval: Automatic
    dependents: Wait
    targets:
    - ref: ${ns}/cm/needed
  status:
    conditions:
    - lastTransitionTime: '2027-01-02T03:30:43Z'
      message: ''
      observedGeneration: 1
      reason: Running
      status: 'False'
      type: Complete
    - lastTransitionTime: '2027-01-02T03:30:43Z'
      message: ''
      observedGeneration: 1
      reason: Running
      status: 'False'
      type: Blocked
    digest: 793082ae63654d48
    gone: 0
    message: nothing holds edge:${ns}/configmap/far
    notes:
    - 'edge:${ns}/configmap/far is outside the scope and needs ${ns}/configmap/needed (unwind.dev/depends-on): waiting for it to go'
    observedGeneration: 1
    phase: Running
    progress: 0/1
    progressedAt: '2027-01-02T03:30:43Z'
    remaining: 1
    waiting:
    - message: nothing holds edge:${ns}/configmap/far
      reason: WaitsFor
      ref: edge:${ns}/configmap/far
- apiVersion: unwind.dev/v1alpha1
  kind: Remnant
  metadata:
    name: configmap-kept-cef88a2aaa
  spec:
    action: Kept
    external: data
    manifests:
    - apiVersion: v1
      kind: ConfigMap
      metadata:
        annotations:
          unwind.dev/data: 'true'
          unwind.dev/policy: Retain
        name: kept
        namespace: ${ns}
    object:
      cluster: hub
      kind: ConfigMap
      name: kept
      namespace: ${ns}
      uid: ${kept}
    reason: Retain by annotation unwind.dev/policy
    ref: ${ns}/configmap/kept
  status:
    state: Kept
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: remotecluster-${edge}
    namespace: ${daemon-ns}
    labels:
      app.kubernetes.io/name: unwind
    ownerReferences:
    - apiVersion: unwind.dev/v1alpha1
      kind: RemoteCluster
      name: edge
      uid: ${edge}
  stored: '{"types":[{"group":"apiregistration.k8s.io","kind":"APIService","plural":"apiservices","namespaced":false,"singular":"apiservice","short_names":[],"categories":["api-extensions"]},{"group":"certificates.k8s.io","kind":"CertificateSigningRequest","plural":"certificatesigningrequests","namespaced":false,"singular":"certificatesigningrequest","short_names":["csr"],"categories":[]},{"group":"rbac.authorization.k8s.io","kind":"ClusterRole","plural":"clusterroles","namespaced":false,"singular":"clusterrole","short_names":[],"categories":[]},{"group":"rbac.authorization.k8s.io","kind":"ClusterRoleBinding","plural":"clusterrolebindings","namespaced":false,"singular":"clusterrolebinding","short_names":[],"categories":[]},{"group":"","kind":"ConfigMap","plural":"configmaps","namespaced":true,"singular":"configmap","short_names":["cm"],"categories":[]},{"group":"apps","kind":"ControllerRevision","plural":"controllerrevisions","namespaced":true,"singular":"controllerrevision","short_names":[],"categories":[]},{"group":"batch","kind":"CronJob","plural":"cronjobs","namespaced":true,"singular":"cronjob","short_names":["cj"],"categories":["all"]},{"group":"storage.k8s.io","kind":"CSIDriver","plural":"csidrivers","namespaced":false,"singular":"csidriver","short_names":[],"categories":[]},{"group":"storage.k8s.io","kind":"CSINode","plural":"csinodes","namespaced":false,"singular":"csinode","short_names":[],"categories":[]},{"group":"storage.k8s.io","kind":"CSIStorageCapacity","plural":"csistoragecapacities","namespaced":true,"singular":"csistoragecapacity","short_names":[],"categories":[]},{"group":"apiextensions.k8s.io","kind":"CustomResourceDefinition","plural":"customresourcedefinitions","namespaced":false,"singular":"customresourcedefinition","short_names":["crd","crds"],"categories":["api-extensions"]},{"group":"apps","kind":"DaemonSet","plural":"daemonsets","namespaced":true,"singular":"daemonset","short_names":["ds"],"categories":["all"]},{"group":"apps","kind":"Deployment","plural":"deployments","namespaced":true,"singular":"deployment","short_names":["deploy"],"categories":["all"]},{"group":"resource.k8s.io","kind":"DeviceClass","plural":"deviceclasses","namespaced":false,"singular":"deviceclass","short_names":[],"categories":[]},{"group":"","kind":"Endpoints","plural":"endpoints","namespaced":true,"singular":"endpoints","short_names":["ep"],"categories":[]},{"group":"discovery.k8s.io","kind":"EndpointSlice","plural":"endpointslices","namespaced":true,"singular":"endpointslice","short_names":[],"categories":[]},{"group":"flowcontrol.apiserver.k8s.io","kind":"FlowSchema","plural":"flowschemas","namespaced":false,"singular":"flowschema","short_names":[],"categories":[]},{"group":"autoscaling","kind":"HorizontalPodAutoscaler","plural":"horizontalpodautoscalers","namespaced":true,"singular":"horizontalpodautoscaler","short_names":["hpa"],"categories":["all"]},{"group":"networking.k8s.io","kind":"Ingress","plural":"ingresses","namespaced":true,"singular":"ingress","short_names":["ing"],"categories":[]},{"group":"networking.k8s.io","kind":"IngressClass","plural":"ingressclasses","namespaced":false,"singular":"ingressclass","short_names":[],"categories":[]},{"group":"networking.k8s.io","kind":"IPAddress","plural":"ipaddresses","namespaced":false,"singular":"ipaddress","short_names":["ip"],"categories":[]},{"group":"batch","kind":"Job","plural":"jobs","namespaced":true,"singular":"job","short_names":[],"categories":["all"]},{"group":"coordination.k8s.io","kind":"Lease","plural":"leases","namespaced":true,"singular":"lease","short_names":[],"categories":[]},{"group":"","kind":"LimitRange","plural":"limitranges","namespaced":true,"singular":"limitrange","short_names":["limits"],"categories":[]},{"group":"admissionregistration.k8s.io","kind":"MutatingWebhookConfiguration","plural":"mutatingwebhookconfigurations","namespaced":false,"singular":"mutatingwebhookconfiguration","short_names":[],"categories":["api-extensions"]},{"group":"","kind":"Namespace","plural":"namespaces","namespaced":false,"singular":"namespace","short_names":["ns"],"categories":[]},{"group":"networking.k8s.io","kind":"NetworkPolicy","plural":"networkpolicies","namespaced":true,"singular":"networkpolicy","short_names":["netpol"],"categories":[]},{"group":"","kind":"Node","plural":"nodes","namespaced":false,"singular":"node","short_names":["no"],"categories":[]},{"group":"","kind":"PersistentVolume","plural":"persistentvolumes","namespaced":false,"singular":"persistentvolume","short_names":["pv"],"categories":[]},{"group":"","kind":"PersistentVolumeClaim","plural":"persistentvolumeclaims","namespaced":true,"singular":"persistentvolumeclaim","short_names":["pvc"],"categories":[]},{"group":"","kind":"Pod","plural":"pods","namespaced":true,"singular":"pod","short_names":["po"],"categories":["all"]},{"group":"policy","kind":"PodDisruptionBudget","plural":"poddisruptionbudgets","namespaced":true,"singular":"poddisruptionbudget","short_names":["pdb"],"categories":[]},{"group":"","kind":"PodTemplate","plural":"podtemplates","namespaced":true,"singular":"podtemplate","short_names":[],"categories":[]},{"group":"scheduling.k8s.io","kind":"PriorityClass","plural":"priorityclasses","namespaced":false,"singular":"priorityclass","short_names":["pc"],"categories":[]},{"group":"flowcontrol.apiserver.k8s.io","kind":"PriorityLevelConfiguration","plural":"prioritylevelconfigurations","namespaced":false,"singular":"prioritylevelconfiguration","short_names":[],"categories":[]},{"group":"apps","kind":"ReplicaSet","plural":"replicasets","namespaced":true,"singular":"replicaset","short_names":["rs"],"categories":["all"]},{"group":"","kind":"ReplicationController","plural":"replicationcontrollers","namespaced":true,"singular":"replicationcontroller","short_names":["rc"],"categories":["all"]},{"group":"resource.k8s.io","kind":"ResourceClaim","plural":"resourceclaims","namespaced":true,"singular":"resourceclaim","short_names":[],"categories":[]},{"group":"resource.k8s.io","kind":"ResourceClaimTemplate","plural":"resourceclaimtemplates","namespaced":true,"singular":"resourceclaimtemplate","short_names":[],"categories":[]},{"group":"","kind":"ResourceQuota","plural":"resourcequotas","namespaced":true,"singular":"resourcequota","short_names":["quota"],"categories":[]},{"group":"resource.k8s.io","kind":"ResourceSlice","plural":"resourceslices","namespaced":false,"singular":"resourceslice","short_names":[],"categories":[]},{"group":"rbac.authorization.k8s.io","kind":"Role","plural":"roles","namespaced":true,"singular":"role","short_names":[],"categories":[]},{"group":"rbac.authorization.k8s.io","kind":"RoleBinding","plural":"rolebindings","namespaced":true,"singular":"rolebinding","short_names":[],"categories":[]},{"group":"node.k8s.io","kind":"RuntimeClass","plural":"runtimeclasses","namespaced":false,"singular":"runtimeclass","short_names":[],"categories":[]},{"group":"","kind":"Secret","plural":"secrets","namespaced":true,"singular":"secret","short_names":[],"categories":[]},{"group":"","kind":"Service","plural":"services","namespaced":true,"singular":"service","short_names":["svc"],"categories":["all"]},{"group":"","kind":"ServiceAccount","plural":"serviceaccounts","namespaced":true,"singular":"serviceaccount","short_names":["sa"],"categories":[]},{"group":"networking.k8s.io","kind":"ServiceCIDR","plural":"servicecidrs","namespaced":false,"singular":"servicecidr","short_names":[],"categories":[]},{"group":"apps","kind":"StatefulSet","plural":"statefulsets","namespaced":true,"singular":"statefulset","short_names":["sts"],"categories":["all"]},{"group":"storage.k8s.io","kind":"StorageClass","plural":"storageclasses","namespaced":false,"singular":"storageclass","short_names":["sc"],"categories":[]},{"group":"admissionregistration.k8s.io","kind":"ValidatingAdmissionPolicy","plural":"validatingadmissionpolicies","namespaced":false,"singular":"validatingadmissionpolicy","short_names":[],"categories":["api-extensions"]},{"group":"admissionregistration.k8s.io","kind":"ValidatingAdmissionPolicyBinding","plural":"validatingadmissionpolicybindings","namespaced":false,"singular":"validatingadmissionpolicybinding","short_names":[],"categories":["api-extensions"]},{"group":"admissionregistration.k8s.io","kind":"ValidatingWebhookConfiguration","plural":"validatingwebhookconfigurations","namespaced":false,"singular":"validatingwebhookconfiguration","short_names":[],"categories":["api-extensions"]},{"group":"storage.k8s.io","kind":"VolumeAttachment","plural":"volumeattachments","namespaced":false,"singular":"volumeattachment","short_names":[],"categories":[]},{"group":"storage.k8s.io","kind":"VolumeAttributesClass","plural":"volumeattributesclasses","namespaced":false,"singular":"volumeattributesclass","short_names":["vac"],"categories":[]}],"objects":[{"resource":"configmaps","namespace":"${ns}","name":"far","uid":"${far}","links":[{"relation":"NEEDS","to":"hub/${needed}","reason":"unwind.dev/depends-on","strength":"DECLARED"},{"relation":"NEEDS","to":["name","hub","","needed"],"reason":"unwind.dev/depends-on","strength":"DECLARED","word":"cm"},{"relation":"NEEDS","to":["name","hub","${ns}","needed"],"reason":"unwind.dev/depends-on","strength":"DECLARED","word":"cm"}]}]}'
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: teardown-${teardown-awaiting-wide}
    namespace: ${daemon-ns}
    labels:
      app.kubernetes.io/name: unwind
    ownerReferences:
    - apiVersion: unwind.dev/v1alpha1
      kind: Teardown
      name: awaiting-wide
      uid: ${teardown-awaiting-wide}
  stored: '{"targets":[{"cluster":"hub","type":{"group":"","kind":"ConfigMap","plural":"configmaps","namespaced":true,"singular":"configmap","short_names":["cm"],"categories":[]},"namespace":"${ns}","name":"wide","selector":null,"uid":""}],"memory":{"pins":{"${ns}/configmap/wide":["hub/${wide}"]}},"accepted":"","known_words":[]}'
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: teardown-${teardown-awaiting}
    namespace: ${daemon-ns}
    labels:
      app.kubernetes.io/name: unwind
    ownerReferences:
    - apiVersion: unwind.dev/v1alpha1
      kind: Teardown
      name: awaiting
      uid: ${teardown-awaiting}
  stored: '{"targets":[{"cluster":"hub","type":{"group":"","kind":"ConfigMap","plural":"configmaps","namespaced":true,"singular":"configmap","short_names":["cm"],"categories":[]},"namespace":"${ns}","name":"plain","selector":null,"uid":""}],"memory":{"pins":{"${ns}/configmap/plain":["hub/${plain}"]}},"accepted":"","known_words":[]}'
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: teardown-${teardown-approved}
    namespace: ${daemon-ns}
    labels:
      app.kubernetes.io/name: unwind
    ownerReferences:
    - apiVersion: unwind.dev/v1alpha1
      kind: Teardown
      name: approved
      uid: ${teardown-approved}
  stored: '{"targets":[{"cluster":"hub","type":{"group":"","kind":"ConfigMap","plural":"configmaps","namespaced":true,"singular":"configmap","short_names":["cm"],"categories":[]},"namespace":"${ns}","name":"begun","selector":null,"uid":""}],"memory":{"pins":{"${ns}/configmap/begun":["hub/${begun}"]},"consented":[]},"accepted":"${digest-begun}","known_words":[]}'
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: teardown-${teardown-mid-run}
    namespace: ${daemon-ns}
    labels:
      app.kubernetes.io/name: unwind
    ownerReferences:
    - apiVersion: unwind.dev/v1alpha1
      kind: Teardown
      name: mid-run
      uid: ${teardown-mid-run}
  stored: '{"targets":[{"cluster":"hub","type":{"group":"","kind":"ConfigMap","plural":"configmaps","namespaced":true,"singular":"configmap","short_names":["cm"],"categories":[]},"namespace":"${ns}","name":"owner","selector":null,"uid":""},{"cluster":"hub","type":{"group":"","kind":"ConfigMap","plural":"configmaps","namespaced":true,"singular":"configmap","short_names":["cm"],"categories":[]},"namespace":"${ns}","name":"again","selector":null,"uid":""},{"cluster":"hub","type":{"group":"","kind":"ConfigMap","plural":"configmaps","namespaced":true,"singular":"configmap","short_names":["cm"],"categories":[]},"namespace":"${ns}","name":"","selector":{"requirements":[{"key":"app","operator":"In","values":["db"]}]},"uid":""}],"memory":{"pins":{"${ns}/configmap -l app=db":["hub/${db}"],"${ns}/configmap/again":["hub/${again}"],"${ns}/configmap/owner":["hub/${owner}"]},"consented":["hub/${second}","hub/${db}"]},"accepted":"fa64820e3a25ed3e","known_words":[]}'
- apiVersion: v1
  kind: ConfigMap
  metadata:
    name: teardown-${teardown-waiting}
    namespace: ${daemon-ns}
    labels:
      app.kubernetes.io/name: unwind
    ownerReferences:
    - apiVersion: unwind.dev/v1alpha1
      kind: Teardown
      name: waiting
      uid: ${teardown-waiting}
  stored: '{"targets":[{"cluster":"hub","type":{"group":"","kind":"ConfigMap","plural":"configmaps","namespaced":true,"singular":"configmap","short_names":["cm"],"categories":[]},"namespace":"${ns}","name":"needed","selector":null,"uid":""}],"memory":{"pins":{"${ns}/configmap/needed":["hub/${needed}"]},"consented":[]},"accepted":"793082ae63654d48","known_words":[]}'
