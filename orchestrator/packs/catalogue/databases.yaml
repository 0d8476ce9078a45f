name: zalando-postgres
source: github.com/zalando/postgres-operator
version: a7aaad0a0b of 2026-07-30
types:
  - groups: [acid.zalan.do]
    kinds: [postgresql]
    external: {what: PostgreSQL cluster, data: true}
    traits: [SelfOrdering]
    # The operator's default labels. By default it sets no finalizer and no ownerReference.
    erases:
      - kinds: [PersistentVolumeClaim, StatefulSet.apps, Secret, Service, PodDisruptionBudget.policy]
        labels: {application: spilo, cluster-name: "{name}"}
  - {groups: [acid.zalan.do], kinds: [OperatorConfiguration, PostgresTeam], harmless: true}
---
name: cloudnative-pg
source: github.com/cloudnative-pg/cloudnative-pg
version: a95a534dbe of 2026-08-21
types:
  - groups: [postgresql.cnpg.io]
    kinds: [Cluster]
    external: {what: PostgreSQL cluster, data: true}
  - groups: [postgresql.cnpg.io]
    kinds: [Database]
    external:
      what: database
      namePath: spec.name
      data: true
      survives: [{when: [{path: spec.databaseReclaimPolicy, notIn: [delete]}]}]
      survivesByDefault: true
      orphan: {patch: {spec: {databaseReclaimPolicy: retain}}}
    needs: [{path: spec.cluster, kind: Cluster, group: postgresql.cnpg.io, strength: Vital, encloses: true}]
  - groups: [postgresql.cnpg.io]
    kinds: [Publication, Subscription]
    needs: [{path: spec.cluster, kind: Cluster, group: postgresql.cnpg.io}]
  - {groups: [postgresql.cnpg.io], kinds: [Pooler, ScheduledBackup, ImageCatalog, ClusterImageCatalog], harmless: true}
---
name: crunchy-postgres
source: github.com/CrunchyData/postgres-operator
version: 0fbac3062d of 2026-08-20
types:
  - groups: [postgres-operator.crunchydata.com]
    kinds: [PostgresCluster]
    external: {what: PostgreSQL cluster, data: true}
---
name: mariadb
source: github.com/mariadb-operator/mariadb-operator
version: 8970edf836 of 2026-07-21
types:
  - groups: [k8s.mariadb.com]
    kinds: [MariaDB]
    external: {what: MariaDB server, data: true}
  - groups: [k8s.mariadb.com]
    kinds: [Database, User, Grant]
    needs: [{path: spec.mariaDbRef, kind: MariaDB, group: k8s.mariadb.com, encloses: true}]
    external:
      what: SQL account or grant
      survives: [{when: [{path: spec.cleanupPolicy, equals: Skip}]}]
      orphan: {patch: {spec: {cleanupPolicy: Skip}}}
  - groups: [k8s.mariadb.com]
    kinds: [Database]
    needs: [{path: spec.mariaDbRef, kind: MariaDB, group: k8s.mariadb.com, strength: Vital, encloses: true}]
    external: {what: database, namePath: spec.name, data: true}
  - {groups: [k8s.mariadb.com], kinds: [User, Grant, Connection, MaxScale], harmless: true}
---
name: percona-xtradb
source: github.com/percona/percona-xtradb-cluster-operator
version: b3b0b10a7c of 2026-03-24
types:
  - groups: [pxc.percona.com]
    kinds: [PerconaXtraDBCluster]
    external: {what: MySQL cluster, data: true}
  - groups: [pxc.percona.com]
    kinds: [PerconaXtraDBCluster]
    when: [{path: "metadata.finalizers[*]", contains: percona.com/delete-pxc-pvc}]
    erases: &nodes
      - kinds: [PersistentVolumeClaim]
        labels:
          app.kubernetes.io/instance: "{name}"
          app.kubernetes.io/name: percona-xtradb-cluster
          app.kubernetes.io/component: pxc
      - {kinds: [Secret], name: "{name}", namePath: spec.secretsName, default: "{name}-secrets"}
      - {kinds: [Secret], name: "internal-{name}"}
      - {kinds: [Secret], name: "{name}-mysql-init"}
  # Up to v1.17.0.
  - groups: [pxc.percona.com]
    kinds: [PerconaXtraDBCluster]
    when: [{path: "metadata.finalizers[*]", contains: delete-pxc-pvc}]
    erases: *nodes
  - groups: [pxc.percona.com]
    kinds: [PerconaXtraDBClusterBackup]
    when: [{path: "metadata.finalizers[*]", contains: percona.com/delete-backup}]
    external: {what: backup, data: true}
---
name: percona-mongodb
source: github.com/percona/percona-server-mongodb-operator
version: b15af50030 of 2026-07-02
types:
  - groups: [psmdb.percona.com]
    kinds: [PerconaServerMongoDB]
    external: {what: MongoDB cluster, data: true}
  - groups: [psmdb.percona.com]
    kinds: [PerconaServerMongoDB]
    when: [{path: "metadata.finalizers[*]", contains: percona.com/delete-psmdb-pvc}]
    erases: &claims
      - kinds: [PersistentVolumeClaim]
        labels: {app.kubernetes.io/instance: "{name}", app.kubernetes.io/name: percona-server-mongodb}
      - {kinds: [Secret], name: "{name}", namePath: spec.secrets.users, default: percona-server-mongodb-users}
      - {kinds: [Secret], name: "internal-{name}"}
      - {kinds: [Secret], name: "internal-{name}-users"}
      - {kinds: [Secret], name: "{name}-mongodb-encryption-key"}
  - groups: [psmdb.percona.com]
    kinds: [PerconaServerMongoDB]
    when: [{path: "metadata.finalizers[*]", contains: delete-psmdb-pvc}]
    erases: *claims
  - groups: [psmdb.percona.com]
    kinds: [PerconaServerMongoDBBackup]
    finished: [{when: [{path: status.state, in: [ready, error]}]}]
  - groups: [psmdb.percona.com]
    kinds: [PerconaServerMongoDBBackup]
    when: [{path: "metadata.finalizers[*]", contains: percona.com/delete-backup}]
    external: {what: backup, data: true}
---
name: elastic
source: github.com/elastic/cloud-on-k8s
version: 7b93383d8e of 2026-08-21
types:
  - groups: [elasticsearch.k8s.elastic.co]
    kinds: [Elasticsearch]
    external:
      what: Elasticsearch cluster
      data: true
      orphan: {patch: {spec: {volumeClaimDeletePolicy: DeleteOnScaledownOnly}}}
  - groups: [kibana.k8s.elastic.co, apm.k8s.elastic.co, beat.k8s.elastic.co, agent.k8s.elastic.co]
    harmless: true
---
name: clickhouse
source: github.com/Altinity/clickhouse-operator
version: 50e8d04906 of 2025-12-17
types:
  # A claim template with reclaimPolicy: Retain labels its claims so, and the operator leaves them.
  - groups: [clickhouse.altinity.com]
    kinds: [ClickHouseInstallation]
    # The operator keeps everything if it finds its CRD terminating, but erases it all if that read fails. No run
    # relies on that, so deleting the CRD is refused until the installations are targets too.
    traits: [AbandonedWithCrd]
    external: {what: ClickHouse cluster, data: true}
    erases:
      - kinds: [PersistentVolumeClaim]
        labels: {clickhouse.altinity.com/chi: "{name}", clickhouse.altinity.com/reclaimPolicy: Delete}
  - groups: [clickhouse.altinity.com]
    kinds: [ClickHouseInstallation]
    when:
      - {path: "spec.templates.volumeClaimTemplates[*].reclaimPolicy", notIn: [Retain]}
      - {path: spec.defaults.storageManagement.reclaimPolicy, notIn: [Retain]}
    external: {empties: "drops its tables first, since no claim template has reclaimPolicy: Retain"}
  - groups: [clickhouse-keeper.altinity.com]
    external: {what: ClickHouse Keeper, data: true}
  - groups: [clickhouse.altinity.com]
    kinds: [ClickHouseInstallationTemplate, ClickHouseOperatorConfiguration]
    harmless: true
---
name: redis
source: github.com/OT-CONTAINER-KIT/redis-operator
version: 5dd04e1741 of 2026-08-22
types:
  - groups: &redis [redis.redis.opstreelabs.in]
    kinds: [Redis, RedisReplication, RedisCluster]
    when: [&stored {path: spec.storage, exists: true}]
    external:
      what: Redis data
      data: true
      survives: [{when: [{path: spec.storage.keepAfterDelete, equals: true}]}]
      orphan: &keep {patch: {spec: {storage: {keepAfterDelete: true}}}}
    detach: *keep
  - groups: *redis
    kinds: [Redis]
    when: &erasing [*stored, {path: spec.storage.keepAfterDelete, notIn: [true]}]
    erases: [{kinds: [PersistentVolumeClaim], name: "{name}-{name}-0"}]
  - groups: *redis
    kinds: [RedisReplication]
    when: *erasing
    erases: [{kinds: [PersistentVolumeClaim], labels: {app: "{name}", redis_setup_type: replication}}]
  - groups: *redis
    kinds: [RedisCluster]
    when: *erasing
    erases:
      - {kinds: [PersistentVolumeClaim], labels: {app: "{name}-leader", redis_setup_type: cluster}}
      - {kinds: [PersistentVolumeClaim], labels: {app: "{name}-follower", redis_setup_type: cluster}}
  - {groups: *redis, kinds: [RedisSentinel], harmless: true}
---
name: cass-operator
source: github.com/k8ssandra/cass-operator
version: d56972905e of 2026-08-21
types:
  - groups: [cassandra.datastax.com]
    kinds: [CassandraDatacenter]
    external:
      what: Cassandra datacenter
      data: true
      survives: [{when: [{path: &switch 'metadata.annotations["cassandra.datastax.com/delete-pvc"]', equals: "false"}]}]
      orphan: &keep {patch: {metadata: {annotations: {cassandra.datastax.com/delete-pvc: "false"}}}}
    detach: *keep
  - groups: [cassandra.datastax.com]
    kinds: [CassandraDatacenter]
    when: [{path: *switch, notIn: ["false"]}]
    erases:
      - {kinds: [PersistentVolumeClaim], labels: &datacenter {cassandra.datastax.com/datacenter: "{name}"}}
      # As v1.22 labels them.
      - {kinds: [PersistentVolumeClaim], labels: *datacenter, namePath: spec.datacenterName}
  - groups: [cassandra.datastax.com]
    kinds: [CassandraDatacenter]
    when: [{path: 'metadata.annotations["cassandra.datastax.com/decommission-on-delete"]', exists: true}]
    external: {empties: "takes its nodes out of the ring, by annotation cassandra.datastax.com/decommission-on-delete"}
