# No image is published. Build the Dockerfile, push it, and name it here.
image:
  repository: unwind
  # Default: the chart's appVersion. A digest, if given, is used instead.
  tag: ""
  digest: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# One replica leads. The others keep a warm graph, and serve the status API and the webhook.
replicas: 2

# The daemon's settings, as in config/daemon.yaml. The chart sets those that name addresses and files.
settings:
  guard: Enforce

# Confines the daemon to these namespaces, and to any other in which its role is bound later. Default: the whole cluster.
namespaces: []

# The webhook that turns a delete denied for order into a Teardown. The daemon may then impersonate anyone.
deferral:
  enabled: false

# Tenants' TeardownRequests. The daemon may then impersonate service accounts: in these namespaces, or wherever it works.
requests:
  enabled: false
  namespaces: []

# Helm releases' delete hooks. The daemon may then create Jobs, Pods, ConfigMaps and ServiceAccounts wherever it works.
helmHooks:
  enabled: false

# Your own packs, as file name: content. For example, --set-file 'packs.db\.yaml=db.yaml'.
packs: {}

# A kubernetes.io/tls Secret for the HTTP port. Without one, the status API answers only through kubectl port-forward.
tls:
  secretName: ""

# A Secret whose key `url` holds the address to which notifications are POSTed, such as a Slack incoming webhook.
notifications:
  secretName: ""

crds:
  # Installed and upgraded with the release, and kept when it is uninstalled.
  install: true

rbac:
  # The API groups in which the daemon may delete and patch, with "" for the core group.
  writableGroups: ["*"]

serviceAccount:
  annotations: {}

# Memory grows with the number of objects in all clusters, so there is no limit that suits everyone.
resources:
  requests:
    cpu: 100m
    memory: 256Mi

podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile:
    type: RuntimeDefault

podAnnotations: {}
podLabels: {}
env: []
nodeSelector: {}
tolerations: []
affinity: {}
priorityClassName: ""

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
  # How Prometheus verifies the certificate in tls.secretName.
  tlsConfig: {}

prometheusRule:
  enabled: false
  labels: {}

networkPolicy:
  enabled: false
  # The peers that may reach metrics and the status API. Default: none.
  httpFrom: []
  # The API server's addresses, as peers. Default: any, as they differ from cluster to cluster.
  webhookFrom: []
