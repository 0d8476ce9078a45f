# Settings for `unwind serve --config config/daemon.yaml`. Each value shown is the default; flags override them.

# Where the daemon keeps its Lease and its state.
namespace: unwind-system

# Work only in the namespaces where the ClusterRole INSTANCE-namespace is bound to the ServiceAccount INSTANCE.
# The chart's value `namespaces` sets this.
confined: false

# Probes, metrics, the status API and the web page. Off loopback, the API answers only over TLS.
listen: 127.0.0.1:8080
# tls: {certFile: /etc/unwind/tls/tls.crt, keyFile: /etc/unwind/tls/tls.key}

# Enforce denies a delete that would break the order or take protected data. Warn only warns. Off removes the guard.
guard: Enforce

# The webhook that turns such a delete into a Teardown, in ordered namespaces. Off unless it has an address.
# webhookListen: ":9443"
# The API server reaches it through this Service on port 443, or else at webhookUrl.
webhookService: unwind
# webhookUrl: https://unwind.example.com:9443

# The whole command lines that a RemoteCluster's kubeconfig may run. * stands for one word.
allowedCommands: []
#  - aws eks get-token --cluster-name *

# Folders of your own packs.
packs: []

# Requests in flight to a nearby cluster. A distant one gets up to six times as many, since most are on the wire.
maxRequests: 32

# A standby takes over this long after the leader dies. The hub must answer a write within a third of it.
leaseSeconds: 12

# Teardowns' backups are kept this long, and the oldest go first beyond this size, compressed.
backupDays: 7
backupMebibytes: 128

# The most expiries that start in any minute. With 0, notices are given and none starts.
expiriesPerMinute: 20

# An object that has been terminating for this long is reported as stuck.
stuckAfterSeconds: 300

# A file that holds the URL to which notifications are POSTed. The URL is a credential, so mount it from a Secret.
# notificationUrlFile: /etc/unwind/notifications/url

# To share the work, give each instance its own name and labels to select by.
instance: unwind
# teardownSelector: shard=eu
# clusterSelector: shard=eu

# debug, info, warning or error. Each write has a line at info.
logLevel: info
