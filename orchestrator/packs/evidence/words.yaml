# The words by which Unwind recognises data in a custom resource that no pack describes.
#
# Each item is a regular expression that must match whole words. A name is split into lower-case words first, so
# `deletionPolicy`, `deletion_policy` and `deletion-policy` all read "deletion policy". ^ and $ mark its ends.

# Fields whose contents say nothing about the object itself: scratch space, free-form maps and patterns.
skipped:
  - empty dir
  - ephemeral
  - ^(match |pod |node |common )?(labels|annotations)$
  - (selector|selectors|affinity|tolerations|relabelings|relabel configs)$
  - ^(env|env from|metadata|pattern|any pattern|json schema|open api v3 schema)$
  - (resource claims?|memory|scratch|cache)

claims:
  - (volume claim|pvc|claim|data volume|persistent volume) (templates?|specs?)$
  - ^(data )?volume claims?$

storageClasses:
  - storage class( name| ref)?$

# A size counts in or under a field with one of these words.
storage:
  - storages?
  - (vm|vl|vt)storage
  - volumes?
  - disks?
  - persistence
  - persistent
  - pvcs?

sizes:
  - (size|capacity|storage|space|disk|quota|requests?)( in)?( gb| gib| gi| mb| mib| tb| bytes)?$
  - (storage|disk|volume) (gb|gib|mb|mib|tb)$

# Sizes of something other than a volume.
otherSizes:
  - batch|block|buffer|chunk|cluster|key|message|msg|page|part|pool|queue|replica|segment|shm

# A switch that turns storage on, as in `persistence.enabled: true`, and the values of `storage.type` that do.
persistence:
  - ^(enable |use )?(persistence|persistent|persistent storage|persistent volumes?)( enabled?)?$
persistentTypes:
  - persistent
  - pvc

# A switch that turns storage off. An operator that offers one makes claims unless it is set.
ephemeralSwitches:
  - ^(use )?ephemeral (storage|volumes?|disks?)$

# Finalizers that say what they erase.
erasers:
  - (delete|drop|purge|wipe|remove) (data|database|claims?|pvcs?|volumes?|storage|bucket|contents)

# Fields that choose what deletion does, or guard against it.
deletion:
  - (deletion|delete|cleanup|clean up|reclaim|removal|destroy|decommission|deprovision) (policy|strategy|behaviou?r|mode)$
  - ^termination policy$
  - (deletion|delete|termination|destroy|drop|purge) (protection|protected|lock)
  - (prevent|protect|protect from|disable|disable api|allow|block|skip) (delete|deletion|destroy|termination)( enabled)?$
  - (on|after|upon|when|before) (cr |resource |cluster )?(delete|deleted|deletion|destroy|finalize|removal|termination)$
  - ^force (destroy|delete|drop)$
  - final (db )?(snapshot|backup)
  - ^(delete|drop|purge|wipe|keep|retain|preserve|remove) (data|database|claims?|pvcs?|volumes?|storage|bucket|contents)$
  - ^delete (if empty|automated backups)$
  - (pvc|volume claim|volume|storage) retention policy$

# Switches that forbid deletion while they are on.
protections:
  - ^(enable )?(deletion|delete|termination|destroy) (protection|protected|lock)( enabled)?$
  - ^(prevent|protect from|block) (delete|deletion|destroy|termination)( enabled)?$

# Values with which a field that chooses what deletion does forbids it.
forbidding:
  - ^(do not terminate|deny|denied|forbid|forbidden|prevent|protect|protected|block|blocked)$

# Of the fields that choose, the ones that govern only claims. Unset, they say nothing: the object may have no claims.
claimDeletion:
  - pvcs?|claims?|volumes?|storage

# Kinds whose name means stored state. The last word counts, after any `wrappers` are taken off the end.
states:
  - (database|db|rdb|keyspace|schema|table|tablespace|index|collection|dataset|data set|warehouse|lake|catalog|cache)s?$
  - (topic|queue|stream|vhost|virtual host|key value|event hub|ledger|log group)s?$
  - (bucket|volume|disk|file ?system|fs|share|storage|storage account|sub ?volume group|rados namespace)s?$
  - (block|storage|disk|user|z) ?pool$
  - (object|data|file|blob|feature|log|metric|state) ?store$
  - (snapshot|snapshot content|backup|archive|backing image|machine image|vault|repository|repo|registry)$
  - (crypto|kms|encryption) key$|^key$|key ring$
  - (virtual machine|vm|tenant|realm|space|workspace|project|stack|terraform)$
  - (postgres|postgresql|postgre sql|pg|sql|mysql|mssql|mariadb|oracle|sqlite|rds|aurora|vitess|tidb|crdb|spanner)$
  - (mongo|mongodb|cassandra|k8ssandra|scylla|couchbase|couchdb|cockroach|cockroachdb|aerospike|neo4j|etcd|bigtable)$
  - (redis|valkey|dragonfly|hazelcast|infinispan|zoo ?keeper|kafka|redpanda|pulsar|rabbitmq|rabbit mq|artemis)$
  - (elasticsearch|open ?search|solr|click ?house|druid|pinot|influxdb|milvus|qdrant|weaviate|minio|ceph|s3)$

# Words that only say how the thing before them is run. On its own, as in `Cluster`, a `wholes` word means state too.
wrappers:
  - (claim|cloud|cluster|community|datacenter|deployment|enterprise|failover|flexible|installation|instance)$
  - (replica set|replication|replication group|server|service|set|single|standalone)$
wholes:
  - ^(managed |hosted |virtual |v |compute )?(cluster|instance)$

# Kinds that end like stored state, but only point at it.
notStates:
  - (git|helm|oci|image|chart|package|app|maven) (repository|repo|registry)$
  - (scheduled|schedule|cron) (volume )?(backup|snapshot)$
  - (route|routing|ip) table$
  - (image|cluster|service) catalog$
  - app project$
  - image stream$

# Kinds that name a server because they copy data out of it or into it, and so are not stored in it.
copies:
  - (backup|snapshot|archive|restore|export|import|dump|mirror|clone)s?

# Labels that carry an application's name, which any object beside its claims may share.
sharedLabels:
  - ^(app kubernetes io )?(app|application|name|instance|component|part of|release|chart|tier|role|env|environment)$
