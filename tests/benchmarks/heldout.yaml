# Kinds from real operators that no pack describes, for tests/benchmarks/heldout.py. The labels are model-labelled, from each
# operator's source and docs at the commit given. `data` means that deleting the object can destroy something that applying
# it again does not bring back. `example` is the operator's first example by path, or the first that does not opt to keep
# its data. The sets are a draw by operator with seed 3, the first to give each set 30 kinds of each label.
- repository: actions/actions-runner-controller
  commit: "2ee6b3b8e8"
  set: A
  kinds:
    - kind: RunnerDeployment.actions.summerwind.dev
      label: harmless
      reason: Stops CI runners.
      finalizers: []
      crd: config/crd/bases/actions.summerwind.dev_runnerdeployments.yaml
      example: config/samples/actions_v1alpha1_runnerdeployment.yaml
      name: summerwind-actions-runner-controller
    - kind: Runner.actions.summerwind.dev
      label: harmless
      reason: Unregisters a CI runner.
      finalizers: [runner.actions.summerwind.dev]
      crd: config/crd/bases/actions.summerwind.dev_runners.yaml
      example: config/samples/actions_v1alpha1_runner.yaml
      name: summerwind-actions-runner-controller
- repository: aerospike/aerospike-kubernetes-operator
  commit: "82b77c472e"
  set: B
  kinds:
    - kind: AerospikeCluster.asdb.aerospike.com
      label: data
      reason: Deletes its claims, as this example asks.
      finalizers: [asdb.aerospike.com/storage-finalizer]
      crd: config/crd/bases/asdb.aerospike.com_aerospikeclusters.yaml
      example: config/samples/all_flash_cluster_cr.yaml
      name: aerocluster
    - kind: AerospikeRestore.asdb.aerospike.com
      label: harmless
      reason: A record of a restore.
      finalizers: [asdb.aerospike.com/restore-finalizer]
      crd: config/crd/bases/asdb.aerospike.com_aerospikerestores.yaml
      example: config/samples/aerospikerestore.yaml
      name: aerospikerestore-sample
- repository: aiven/aiven-operator
  commit: "f15ffef091"
  set: B
  kinds:
    - kind: Clickhouse.aiven.io
      label: data
      reason: Deletes the hosted service.
      finalizers: [finalizers.aiven.io/delete-remote-resource]
      crd: config/crd/bases/aiven.io_clickhouses.yaml
      example: config/samples/aiven.io_v1alpha1_clickhouse.yaml
      name: ch-sample
    - kind: ClickhouseDatabase.aiven.io
      label: data
      reason: Drops the database.
      finalizers: [finalizers.aiven.io/delete-remote-resource]
      crd: config/crd/bases/aiven.io_clickhousedatabases.yaml
      example: docs/docs/resources/examples/clickhousedatabase.yaml
      name: my-db
    - kind: Database.aiven.io
      label: data
      reason: Drops the database.
      finalizers: [finalizers.aiven.io/delete-remote-resource]
      crd: config/crd/bases/aiven.io_databases.yaml
      example: docs/docs/resources/examples/connectionpool.yaml
      name: my-database
    - kind: Grafana.aiven.io
      label: data
      reason: Deletes the hosted service and the dashboards saved in it.
      finalizers: [finalizers.aiven.io/delete-remote-resource]
      crd: config/crd/bases/aiven.io_grafanas.yaml
      example: config/samples/_v1alpha1_grafana.yaml
      name: grafana-simple
    - kind: Kafka.aiven.io
      label: data
      reason: Deletes the hosted service.
      finalizers: [finalizers.aiven.io/delete-remote-resource]
      crd: config/crd/bases/aiven.io_kafkas.yaml
      example: config/samples/aiven.io_v1alpha1_kafka.yaml
      name: kafka-sample
    - kind: KafkaTopic.aiven.io
      label: data
      reason: Deletes the topic and its messages.
      finalizers: [finalizers.aiven.io/delete-remote-resource]
      crd: config/crd/bases/aiven.io_kafkatopics.yaml
      example: docs/docs/resources/examples/kafkaconnector.yaml
      name: kafka-topic
    - kind: KafkaSchema.aiven.io
      label: data
      reason: Deletes the subject with all its earlier versions.
      finalizers: [finalizers.aiven.io/delete-remote-resource]
      crd: config/crd/bases/aiven.io_kafkaschemas.yaml
      example: docs/docs/resources/examples/kafkaschema.with_explicit_refs.yaml
      name: order-event-pinned
    - kind: MySQL.aiven.io
      label: data
      reason: Deletes the hosted service.
      finalizers: [finalizers.aiven.io/delete-remote-resource]
      crd: config/crd/bases/aiven.io_mysqls.yaml
      example: config/samples/_v1alpha1_mysql.yaml
      name: mysql-sample
    - kind: OpenSearch.aiven.io
      label: data
      reason: Deletes the hosted service.
      finalizers: [finalizers.aiven.io/delete-remote-resource]
      crd: config/crd/bases/aiven.io_opensearches.yaml
      example: config/samples/aiven.io_v1alpha1_opensearch.yaml
      name: os-sample
    - kind: PostgreSQL.aiven.io
      label: data
      reason: Deletes the hosted service.
      finalizers: [finalizers.aiven.io/delete-remote-resource]
      crd: config/crd/bases/aiven.io_postgresqls.yaml
      example: docs/docs/.snippets/pg-example.yaml
      name: aiven-devdocs-pg
    - kind: Valkey.aiven.io
      label: data
      reason: Deletes the hosted service.
      finalizers: [finalizers.aiven.io/delete-remote-resource]
      crd: config/crd/bases/aiven.io_valkeys.yaml
      example: docs/docs/resources/examples/valkey.yaml
      name: my-valkey
    - kind: KafkaACL.aiven.io
      label: harmless
      reason: Removes an access rule.
      finalizers: [finalizers.aiven.io/delete-remote-resource]
      crd: config/crd/bases/aiven.io_kafkaacls.yaml
      example: docs/docs/resources/examples/kafkaacl.yaml
      name: my-kafka-acl
    - kind: KafkaQuota.aiven.io
      label: harmless
      reason: Removes a quota.
      finalizers: [finalizers.aiven.io/delete-remote-resource]
      crd: config/crd/bases/aiven.io_kafkaquotas.yaml
      example: config/samples/_v1alpha1_kafkaquota.yaml
      name: kafkaquota-sample
    - kind: ConnectionPool.aiven.io
      label: harmless
      reason: Removes a connection pool.
      finalizers: [finalizers.aiven.io/delete-remote-resource]
      crd: config/crd/bases/aiven.io_connectionpools.yaml
      example: docs/docs/resources/examples/connectionpool.yaml
      name: my-connection-pool
    - kind: ServiceUser.aiven.io
      label: harmless
      reason: Removes a login.
      finalizers: [finalizers.aiven.io/delete-remote-resource]
      crd: config/crd/bases/aiven.io_serviceusers.yaml
      example: docs/docs/resources/examples/connectionpool.yaml
      name: my-service-user
    - kind: ServiceIntegration.aiven.io
      label: harmless
      reason: Disconnects two services.
      finalizers: [finalizers.aiven.io/delete-remote-resource]
      crd: config/crd/bases/aiven.io_serviceintegrations.yaml
      example: docs/docs/resources/examples/serviceintegration.autoscaler.yaml
      name: my-service-integration
- repository: alexandrevilain/temporal-operator
  commit: "0b07bcd4d9"
  set: B
  kinds:
    - kind: TemporalNamespace.temporal.io
      label: data
      reason: Deletes the workflow histories, as this example allows.
      finalizers: [deletion.finalizers.temporal.io]
      crd: config/crd/bases/temporal.io_temporalnamespaces.yaml
      example: examples/cluster-postgres-archival/03-temporal-namespace.yaml
      name: default
    - kind: TemporalSchedule.temporal.io
      label: harmless
      reason: Removes a schedule.
      finalizers: [deletion.finalizers.temporal.io]
      crd: config/crd/bases/temporal.io_temporalschedules.yaml
      example: config/samples/temporal.io_v1beta1_temporalschedule.yaml
      name: demo
    - kind: TemporalClusterClient.temporal.io
      label: harmless
      reason: A client certificate.
      finalizers: []
      crd: config/crd/bases/temporal.io_temporalclusterclients.yaml
      example: config/samples/temporal.io_v1beta1_temporalclusterclient.yaml
      name: my-worker
- repository: apache/solr-operator
  commit: "ed5c5c7d28"
  set: A
  kinds:
    - kind: SolrCloud.solr.apache.org
      label: data
      reason: Deletes its claims under this example's reclaim policy.
      finalizers: [storage.finalizers.solr.apache.org]
      crd: config/crd/bases/solr.apache.org_solrclouds.yaml
      example: example/test_solrcloud.yaml
      name: example
    - kind: SolrPrometheusExporter.solr.apache.org
      label: harmless
      reason: Stops an exporter.
      finalizers: []
      crd: config/crd/bases/solr.apache.org_solrprometheusexporters.yaml
      example: example/test_solrprometheusexporter.yaml
      name: solrprometheusexporter-sample
- repository: apecloud/kubeblocks
  commit: "13138f4639"
  set: B
  kinds:
    - kind: Cluster.apps.kubeblocks.io
      label: data
      reason: Deletes its claims under this example's termination policy.
      finalizers: [cluster.kubeblocks.io/finalizer]
      crd: config/crd/bases/apps.kubeblocks.io_clusters.yaml
      example: examples/elasticsearch/cluster-multi-node-708.yaml
      name: es-multinode-708
    - kind: Backup.dataprotection.kubeblocks.io
      label: data
      reason: Deletes the backup's files.
      finalizers: [dataprotection.kubeblocks.io/finalizer]
      crd: config/crd/bases/dataprotection.kubeblocks.io_backups.yaml
      example: examples/mongodb/backup.yaml
      name: mongo-cluster-backup
    - kind: OpsRequest.operations.kubeblocks.io
      label: harmless
      reason: A record of an operation.
      finalizers: [opsrequest.kubeblocks.io/finalizer]
      crd: config/crd/bases/operations.kubeblocks.io_opsrequests.yaml
      example: examples/elasticsearch/expose-disable.yaml
      name: es-expose-disable
- repository: arangodb/kube-arangodb
  commit: "74c196ac0d"
  set: A
  kinds:
    - kind: ArangoDeployment.database.arangodb.com
      label: data
      reason: Owns its claims.
      finalizers: [database.arangodb.com/remove-child-finalizers]
      crd: manifests/arango-crd.yaml
      example: examples/cluster1-with-sync.yaml
      name: cluster1-with-sync
- repository: banzaicloud/koperator
  commit: "9b59b31514"
  set: A
  kinds:
    - kind: KafkaCluster.kafka.banzaicloud.io
      label: data
      reason: Owns the brokers' claims.
      finalizers: [finalizer.kafkaclusters.kafka.banzaicloud.io, topics.kafkaclusters.kafka.banzaicloud.io, users.kafkaclusters.kafka.banzaicloud.io]
      crd: charts/kafka-operator/crds/kafkaclusters.yaml
      example: config/samples/banzaicloud_v1beta1_kafkacluster.yaml
      name: kafka
    - kind: KafkaTopic.kafka.banzaicloud.io
      label: data
      reason: Deletes the topic and its messages.
      finalizers: [finalizer.kafkatopics.kafka.banzaicloud.io]
      crd: charts/kafka-operator/crds/kafkatopics.yaml
      example: config/samples/example-topic.yaml
      name: example-topic
    - kind: KafkaUser.kafka.banzaicloud.io
      label: harmless
      reason: Removes a login and its access rules.
      finalizers: [finalizer.kafkausers.kafka.banzaicloud.io]
      crd: charts/kafka-operator/crds/kafkausers.yaml
      example: config/samples/example-user-with-k8scsr.yaml
      name: example-kafkauser
- repository: chaos-mesh/chaos-mesh
  commit: "608b61e7c1"
  set: A
  kinds:
    - kind: NetworkChaos.chaos-mesh.org
      label: harmless
      reason: Ends an experiment.
      finalizers: [chaos-mesh/records]
      crd: config/crd/bases/chaos-mesh.org_networkchaos.yaml
      example: examples/network-bandwidth-example.yaml
      name: network-bandwidth-example
    - kind: IOChaos.chaos-mesh.org
      label: harmless
      reason: Ends an experiment.
      finalizers: [chaos-mesh/records]
      crd: config/crd/bases/chaos-mesh.org_iochaos.yaml
      example: examples/io-attr-example.yaml
      name: io-attr-example
- repository: cybozu-go/moco
  commit: "cdfed8a97a"
  set: B
  kinds:
    - kind: MySQLCluster.moco.cybozu.com
      label: data
      reason: Owns its claims.
      finalizers: [moco.cybozu.com/mysqlcluster]
      crd: config/crd/bases/moco.cybozu.com_mysqlclusters.yaml
      example: examples/anti-affinity.yaml
      name: test
    - kind: BackupPolicy.moco.cybozu.com
      label: harmless
      reason: A schedule; the backups stay in the bucket.
      finalizers: []
      crd: config/crd/bases/moco.cybozu.com_backuppolicies.yaml
      example: examples/anti-affinity-backuppolicy.yaml
      name: daily
- repository: DataDog/datadog-operator
  commit: "55db53165d"
  set: B
  kinds:
    - kind: DatadogAgent.datadoghq.com
      label: harmless
      reason: Stops the agents.
      finalizers: [finalizer.agent.datadoghq.com]
      crd: config/crd/bases/v1/datadoghq.com_datadogagents.yaml
      example: cmd/yaml-mapper/examples/destination.yaml
      name: datadog
    - kind: DatadogMonitor.datadoghq.com
      label: harmless
      reason: Removes a monitor that the manifest describes.
      finalizers: [finalizer.monitor.datadoghq.com]
      crd: config/crd/bases/v1/datadoghq.com_datadogmonitors.yaml
      example: config/samples/datadoghq_v1alpha1_datadogmonitor.yaml
      name: datadogmonitor-sample
    - kind: DatadogDashboard.datadoghq.com
      label: harmless
      reason: Removes a dashboard that the manifest describes.
      finalizers: [finalizer.datadoghq.com/dashboard]
      crd: config/crd/bases/v1/datadoghq.com_datadogdashboards.yaml
      example: examples/datadogdashboard/simple-dashboard.yaml
      name: example-dashboard
- repository: datainfrahq/druid-operator
  commit: "8da631fa87"
  set: B
  kinds:
    - kind: Druid.druid.apache.org
      label: data
      reason: Deletes its claims by default.
      finalizers: [deletepvc.finalizers.druid.apache.org]
      crd: config/crd/bases/druid.apache.org_druids.yaml
      example: examples/aws/eks.yaml
      name: tiny-cluster
- repository: db-operator/db-operator
  commit: "cd3ff8a4d8"
  set: A
  kinds:
    - kind: Database.kinda.rocks
      label: data
      reason: Drops the database.
      finalizers: [db.example-db]
      crd: config/crd/bases/kinda.rocks_databases.yaml
      example: examples/db.yaml
      name: example-db
- repository: digitalocean/do-operator
  commit: "eb9712d2ab"
  set: B
  kinds:
    - kind: DatabaseCluster.databases.digitalocean.com
      label: data
      reason: Deletes the hosted database.
      finalizers: [databases.digitalocean.com]
      crd: config/crd/bases/databases.digitalocean.com_databaseclusters.yaml
      example: config/samples/databases_v1alpha1_databasecluster.yaml
      name: sample-mysql-database
    - kind: DatabaseUser.databases.digitalocean.com
      label: harmless
      reason: Removes a login.
      finalizers: [databases.digitalocean.com]
      crd: config/crd/bases/databases.digitalocean.com_databaseusers.yaml
      example: config/samples/databases_v1alpha1_databaseuser.yaml
      name: databasecluster-user
    - kind: DatabaseClusterReference.databases.digitalocean.com
      label: harmless
      reason: Only points to a database.
      finalizers: []
      crd: config/crd/bases/databases.digitalocean.com_databaseclusterreferences.yaml
      example: config/samples/databases_v1alpha1_databaseclusterreference.yaml
      name: sample-db-reference
- repository: dragonflydb/dragonfly-operator
  commit: "b28637d78d"
  set: B
  kinds:
    - kind: Dragonfly.dragonflydb.io
      label: data
      reason: Without snapshots, the keys exist only in its Pods' memory.
      finalizers: []
      crd: config/crd/bases/dragonflydb.io_dragonflies.yaml
      example: config/samples/v1alpha1_dragonfly.yaml
      name: dragonfly-sample
- repository: EasyMile/postgresql-operator
  commit: "81b747422e"
  set: A
  kinds:
    - kind: PostgresqlDatabase.postgresql.easymile.com
      label: data
      reason: Drops the database, as this example asks.
      finalizers: [finalizer.postgresql.easymile.com]
      crd: config/crd/bases/postgresql.easymile.com_postgresqldatabases.yaml
      example: config/samples/database/drop-on-delete.yaml
      name: drop-on-delete
    - kind: PostgresqlUserRole.postgresql.easymile.com
      label: harmless
      reason: Drops a login.
      finalizers: [finalizer.postgresql.easymile.com]
      crd: config/crd/bases/postgresql.easymile.com_postgresqluserroles.yaml
      example: config/samples/postgresql_v1alpha1_postgresqluserrole.yaml
      name: managed-simple-rotation
    - kind: PostgresqlEngineConfiguration.postgresql.easymile.com
      label: harmless
      reason: Only says how to reach the server.
      finalizers: [finalizer.postgresql.easymile.com]
      crd: config/crd/bases/postgresql.easymile.com_postgresqlengineconfigurations.yaml
      example: config/samples/engineconfiguration/aws-rds.yaml
      name: aws-rds
- repository: epam/edp-keycloak-operator
  commit: "9738f5f6a1"
  set: B
  kinds:
    - kind: KeycloakRealm.v1.edp.epam.com
      label: data
      reason: Deletes the realm with its users.
      finalizers: [keycloak.realm.operator.finalizer.name]
      crd: config/crd/bases/v1.edp.epam.com_keycloakrealms.yaml
      example: config/samples/v1_v1_keycloakrealm.yaml
      name: keycloakrealm-sample
    - kind: KeycloakClient.v1.edp.epam.com
      label: harmless
      reason: Removes a client that the manifest describes.
      finalizers: [keycloak.client.operator.finalizer.name]
      crd: config/crd/bases/v1.edp.epam.com_keycloakclients.yaml
      example: config/samples/v1_v1_keycloakclient.yaml
      name: keycloakclient-sample
    - kind: KeycloakClientScope.v1.edp.epam.com
      label: harmless
      reason: Removes a scope.
      finalizers: [v1.edp.epam.com/finalizer]
      crd: config/crd/bases/v1.edp.epam.com_keycloakclientscopes.yaml
      example: config/samples/v1_v1_keycloakclientscope.yaml
      name: keycloakclientscope-sample
    - kind: KeycloakAuthFlow.v1.edp.epam.com
      label: harmless
      reason: Removes a login flow.
      finalizers: [v1.edp.epam.com/finalizer]
      crd: config/crd/bases/v1.edp.epam.com_keycloakauthflows.yaml
      example: config/samples/v1_v1_keycloakauthflow.yaml
      name: keycloakauthflow-sample
- repository: fluent/fluent-operator
  commit: "00625bfdaf"
  set: A
  kinds:
    - kind: FluentBit.fluentbit.fluent.io
      label: harmless
      reason: Stops a log shipper.
      finalizers: [fluentbit.fluent.io]
      crd: config/crd/bases/fluentbit.fluent.io_fluentbits.yaml
      example: config/samples/fluentbit_v1alpha2_fluentbit.yaml
      name: fluentbit-sample
    - kind: Output.fluentbit.fluent.io
      label: harmless
      reason: Shipper configuration.
      finalizers: []
      crd: config/crd/bases/fluentbit.fluent.io_outputs.yaml
      example: config/samples/fluentbit_v1alpha2_output.yaml
      name: output-sample
- repository: FoundationDB/fdb-kubernetes-operator
  commit: "95ecac2fbc"
  set: B
  kinds:
    - kind: FoundationDBCluster.apps.foundationdb.org
      label: data
      reason: Owns its claims.
      finalizers: []
      crd: config/crd/bases/apps.foundationdb.org_foundationdbclusters.yaml
      example: config/samples/backup.yaml
      name: test-cluster
    - kind: FoundationDBRestore.apps.foundationdb.org
      label: harmless
      reason: A record of a restore.
      finalizers: []
      crd: config/crd/bases/apps.foundationdb.org_foundationdbrestores.yaml
      example: config/samples/restore.yaml
      name: test-cluster
- repository: humio/humio-operator
  commit: "8e81f0e1b0"
  set: B
  kinds:
    - kind: HumioCluster.core.humio.com
      label: data
      reason: Owns its claims.
      finalizers: []
      crd: config/crd/bases/core.humio.com_humioclusters.yaml
      example: config/samples/core_v1alpha1_humiocluster-affinity-and-tolerations.yaml
      name: example-humiocluster
    - kind: HumioRepository.core.humio.com
      label: data
      reason: Deletes the repository's logs once its spec allows that.
      finalizers: [core.humio.com/finalizer]
      crd: config/crd/bases/core.humio.com_humiorepositories.yaml
      example: config/samples/core_v1alpha1_humiorepository.yaml
      name: example-humiorepository
    - kind: HumioView.core.humio.com
      label: harmless
      reason: Removes a view; the logs stay.
      finalizers: [core.humio.com/finalizer]
      crd: config/crd/bases/core.humio.com_humioviews.yaml
      example: config/samples/core_v1alpha1_humioview.yaml
      name: example-humioview-managed
    - kind: HumioParser.core.humio.com
      label: harmless
      reason: Removes a parser.
      finalizers: [core.humio.com/finalizer]
      crd: config/crd/bases/core.humio.com_humioparsers.yaml
      example: config/samples/core_v1alpha1_humioparser.yaml
      name: example-humioparser
    - kind: HumioAlert.core.humio.com
      label: harmless
      reason: Removes an alert.
      finalizers: [core.humio.com/finalizer]
      crd: config/crd/bases/core.humio.com_humioalerts.yaml
      example: config/samples/core_v1alpha1_humioalert.yaml
      name: humioalert-example
- repository: infinispan/infinispan-operator
  commit: "16dba6cbde"
  set: A
  kinds:
    - kind: Infinispan.infinispan.org
      label: data
      reason: Owns its claims.
      finalizers: []
      crd: config/crd/bases/infinispan.org_infinispans.yaml
      example: config/samples/infinispan/auth/client_cert.yaml
      name: example-infinispan
    - kind: Cache.infinispan.org
      label: data
      reason: Deletes the cache and its entries on the server.
      finalizers: [finalizer.infinispan.org]
      crd: config/crd/bases/infinispan.org_caches.yaml
      example: config/samples/cache/infinispan_v2alpha1_cache.yaml
      name: example-cache
    - kind: Backup.infinispan.org
      label: data
      reason: Owns the claim with the archive.
      finalizers: []
      crd: config/crd/bases/infinispan.org_backups.yaml
      example: config/samples/backup-restore/infinispan_v2alpha1_backup.yaml
      name: example-backup
    - kind: Batch.infinispan.org
      label: harmless
      reason: A script that has run.
      finalizers: []
      crd: config/crd/bases/infinispan.org_batches.yaml
      example: config/samples/batch/batch-cm.yaml
      name: example-batch-cm
- repository: InseeFrLab/s3-operator
  commit: "c162eb7494"
  set: B
  kinds:
    - kind: Bucket.s3.onyxia.sh
      label: data
      reason: Deletes the bucket where its S3Instance allows that.
      finalizers: [s3.onyxia.sh/finalizer]
      crd: config/crd/bases/s3.onyxia.sh_buckets.yaml
      example: config/samples/s3.onyxia.sh_v1alpha1_bucket.yaml
      name: bucket-sample
    - kind: Policy.s3.onyxia.sh
      label: harmless
      reason: Removes a policy.
      finalizers: [s3.onyxia.sh/finalizer]
      crd: config/crd/bases/s3.onyxia.sh_policies.yaml
      example: config/samples/s3.onyxia.sh_v1alpha1_policy.yaml
      name: policy-sample
    - kind: S3User.s3.onyxia.sh
      label: harmless
      reason: Removes a login.
      finalizers: [s3.onyxia.sh/userFinalizer]
      crd: config/crd/bases/s3.onyxia.sh_s3users.yaml
      example: config/samples/s3.onyxia.sh_v1alpha1_s3user.yaml
      name: user-sample
- repository: integr8ly/cloud-resource-operator
  commit: "ef10c5eaaa"
  set: A
  kinds:
    - kind: BlobStorage.integreatly.org
      label: data
      reason: Deletes the bucket.
      finalizers: [cloud-resources-operator.integreatly.org/finalizers]
      crd: config/crd/bases/integreatly.org_blobstorages.yaml
      example: config/samples/integreatly_v1alpha1_blobstorage.yaml
      name: example-blobstorage
    - kind: Postgres.integreatly.org
      label: data
      reason: Deletes the hosted database.
      finalizers: [cloud-resources-operator.integreatly.org/finalizers]
      crd: config/crd/bases/integreatly.org_postgres.yaml
      example: config/samples/integreatly_v1alpha1_postgres.yaml
      name: example-postgres
    - kind: PostgresSnapshot.integreatly.org
      label: data
      reason: Deletes the snapshot.
      finalizers: [cloud-resources-operator.integreatly.org/finalizers]
      crd: config/crd/bases/integreatly.org_postgressnapshots.yaml
      example: config/samples/integreatly_v1alpha1_postgressnapshot.yaml
      name: example-postgressnapshot
    - kind: Redis.integreatly.org
      label: data
      reason: Deletes the hosted cache.
      finalizers: [cloud-resources-operator.integreatly.org/finalizers]
      crd: config/crd/bases/integreatly.org_redis.yaml
      example: config/samples/integreatly_v1alpha1_redis.yaml
      name: REPLACE_ME
    - kind: RedisSnapshot.integreatly.org
      label: data
      reason: Deletes the snapshot.
      finalizers: [cloud-resources-operator.integreatly.org/finalizers]
      crd: config/crd/bases/integreatly.org_redissnapshots.yaml
      example: config/samples/integreatly_v1alpha1_redissnapshot.yaml
      name: example-redissnapshot
- repository: k-orc/openstack-resource-controller
  commit: "c22784ca3f"
  set: A
  kinds:
    - kind: Volume.openstack.k-orc.cloud
      label: data
      reason: Deletes the Cinder volume.
      finalizers: [openstack.k-orc.cloud/volume]
      crd: config/crd/bases/openstack.k-orc.cloud_volumes.yaml
      example: config/samples/openstack_v1alpha1_volume.yaml
      name: volume-sample
    - kind: Server.openstack.k-orc.cloud
      label: data
      reason: Deletes the virtual machine and its root disk.
      finalizers: [openstack.k-orc.cloud/server]
      crd: config/crd/bases/openstack.k-orc.cloud_servers.yaml
      example: config/samples/openstack_v1alpha1_server.yaml
      name: server-sample
    - kind: SecurityGroup.openstack.k-orc.cloud
      label: harmless
      reason: Removes firewall rules.
      finalizers: [openstack.k-orc.cloud/securitygroup]
      crd: config/crd/bases/openstack.k-orc.cloud_securitygroups.yaml
      example: config/samples/openstack_v1alpha1_securitygroup.yaml
      name: securitygroup-sample
    - kind: Router.openstack.k-orc.cloud
      label: harmless
      reason: Removes a router.
      finalizers: [openstack.k-orc.cloud/router]
      crd: config/crd/bases/openstack.k-orc.cloud_routers.yaml
      example: config/samples/openstack_v1alpha1_router.yaml
      name: router-sample
    - kind: Flavor.openstack.k-orc.cloud
      label: harmless
      reason: Removes a machine size.
      finalizers: [openstack.k-orc.cloud/flavor]
      crd: config/crd/bases/openstack.k-orc.cloud_flavors.yaml
      example: config/samples/openstack_v1alpha1_flavor.yaml
      name: flavor-sample
    - kind: VolumeType.openstack.k-orc.cloud
      label: harmless
      reason: Removes a class of volumes that none uses.
      finalizers: [openstack.k-orc.cloud/volumetype]
      crd: config/crd/bases/openstack.k-orc.cloud_volumetypes.yaml
      example: config/samples/openstack_v1alpha1_volumetype.yaml
      name: volumetype-sample
- repository: konpyutaika/nifikop
  commit: "b7fab3d630"
  set: A
  kinds:
    - kind: NifiCluster.nifi.konpyutaika.com
      label: data
      reason: Owns the claims with the queued flow files.
      finalizers: [nificlusters.nifi.konpyutaika.com/finalizer, nificlusters.nifi.konpyutaika.com/users]
      crd: config/crd/bases/nifi.konpyutaika.com_nificlusters.yaml
      example: config/samples/http_nificluster.yaml
      name: nifikop
    - kind: NifiUser.nifi.konpyutaika.com
      label: harmless
      reason: Removes a login.
      finalizers: [nifiusers.nifi.konpyutaika.com/finalizer]
      crd: config/crd/bases/nifi.konpyutaika.com_nifiusers.yaml
      example: config/samples/nifi_v1_nifiuser.yaml
      name: aguitton
    - kind: NifiRegistryClient.nifi.konpyutaika.com
      label: harmless
      reason: Removes the address of a registry.
      finalizers: [nifiregistryclients.nifi.konpyutaika.com/finalizer]
      crd: config/crd/bases/nifi.konpyutaika.com_nifiregistryclients.yaml
      example: config/samples/nifi_v1_nifiregistryclient.yaml
      name: squidflow
- repository: kubernetes-sigs/kueue
  commit: "ff69552e79"
  set: A
  kinds:
    - kind: LocalQueue.kueue.x-k8s.io
      label: harmless
      reason: A pointer to a quota; jobs stay.
      finalizers: []
      crd: config/components/crd/bases/kueue.x-k8s.io_localqueues.yaml
      example: cmd/kueueviz/examples/02-local-queues.yaml
      name: emergency-queue
- repository: mittwald/harbor-operator
  commit: "4abbbd98ce"
  set: B
  kinds:
    - kind: Registry.registries.mittwald.de
      label: harmless
      reason: Removes the address of another registry.
      finalizers: [registries.mittwald.de/finalizer]
      crd: config/crd/bases/registries.mittwald.de_registries.yaml
      example: config/samples/registries_v1alpha2_registry-dockerhub.yaml
      name: test-registry-dockerhub
    - kind: Replication.registries.mittwald.de
      label: harmless
      reason: Removes a replication rule.
      finalizers: [registries.mittwald.de/finalizer]
      crd: config/crd/bases/registries.mittwald.de_replications.yaml
      example: config/samples/registries_v1alpha2_replication_dst.yaml
      name: test-replication-dst
- repository: mongodb/mongodb-atlas-kubernetes
  commit: "3fb4fa5d93"
  set: B
  kinds:
    - kind: AtlasDeployment.atlas.mongodb.com
      label: data
      reason: Deletes the hosted cluster once the operator's own protection flag is off.
      finalizers: [mongodbatlas/finalizer]
      crd: releases/v2.8.0/deploy/openshift/crds.yaml
      example: config/samples/atlas_v1_atlasdeployment.yaml
      name: my-atlas-deployment
    - kind: AtlasDatabaseUser.atlas.mongodb.com
      label: harmless
      reason: Removes a login.
      finalizers: [mongodbatlas/finalizer]
      crd: releases/v2.8.0/deploy/openshift/crds.yaml
      example: config/samples/atlas_v1_atlasdatabaseuser.yaml
      name: my-database-user
    - kind: AtlasCustomRole.atlas.mongodb.com
      label: harmless
      reason: Removes a role.
      finalizers: [mongodbatlas/finalizer]
      crd: releases/v2.8.0/deploy/openshift/crds.yaml
      example: config/samples/atlas_v1_atlascustomrole.yaml
      name: shard-operator-role
    - kind: AtlasIPAccessList.atlas.mongodb.com
      label: harmless
      reason: Removes allowed addresses.
      finalizers: [mongodbatlas/finalizer]
      crd: releases/v2.8.0/deploy/openshift/crds.yaml
      example: config/samples/atlas_v1_atlasipaccesslist.yaml
      name: atlasipaccesslist-sample
    - kind: AtlasBackupSchedule.atlas.mongodb.com
      label: harmless
      reason: A schedule that a deployment refers to.
      finalizers: [mongodbatlas/finalizer]
      crd: releases/v2.8.0/deploy/openshift/crds.yaml
      example: config/samples/atlas_v1_atlasbackupschedule.yaml
      name: atlasbackupschedule-sample
- repository: movetokube/postgres-operator
  commit: "d11ec0760c"
  set: B
  kinds:
    - kind: Postgres.db.movetokube.com
      label: data
      reason: Drops the database, as this example asks.
      finalizers: [finalizer.db.movetokube.com]
      crd: config/crd/bases/db.movetokube.com_postgres.yaml
      example: tests/e2e/basic-operations/01-postgres.yaml
      name: my-db
    - kind: PostgresUser.db.movetokube.com
      label: harmless
      reason: Drops a role and hands over what it owned.
      finalizers: [finalizer.db.movetokube.com]
      crd: config/crd/bases/db.movetokube.com_postgresusers.yaml
      example: config/samples/db_v1alpha1_postgresuser.yaml
      name: my-db-user
- repository: opensearch-project/opensearch-k8s-operator
  commit: "ef6502ab27"
  set: A
  kinds:
    - kind: OpensearchRole.opensearch.org
      label: harmless
      reason: Removes a role.
      finalizers: [opensearch.org/opensearch-data]
      crd: opensearch-operator/config/crd/bases/opensearch.org_opensearchroles.yaml
      example: opensearch-operator/config/samples/opensearch.org_v1_opensearchrole.yaml
      name: opensearch-role-sample
    - kind: OpensearchIndexTemplate.opensearch.org
      label: harmless
      reason: Removes a template; indices stay.
      finalizers: [opensearch.org/opensearch-data]
      crd: opensearch-operator/config/crd/bases/opensearch.org_opensearchindextemplates.yaml
      example: opensearch-operator/examples/templates/opensearch-index-template.yaml
      name: sample-index-template
    - kind: OpensearchSnapshotPolicy.opensearch.opster.io
      label: harmless
      reason: Removes a schedule; snapshots stay.
      finalizers: [opensearch.org/opensearch-data]
      crd: opensearch-operator/config/crd/bases/opensearch.opster.io_opensearchsnapshotpolicies.yaml
      example: opensearch-operator/config/samples/opensearch.opster.io_v1_opensearchsnapshotpolicy.yaml
      name: sample-policy
- repository: oracle/oci-service-operator
  commit: "d6bd7256d9"
  set: A
  kinds:
    - kind: AutonomousDatabase.database.oracle.com
      label: data
      reason: Deletes the hosted database.
      finalizers: [finalizers.oci.oracle.com/oci-resources]
      crd: config/crd/bases/database.oracle.com_autonomousdatabases.yaml
      example: samples-tested/database/database_v1beta1_autonomousdatabase.yaml
      name: autonomousdatabase-sample
    - kind: DbSystem.mysql.oracle.com
      label: data
      reason: Deletes the hosted database.
      finalizers: [finalizers.oci.oracle.com/oci-resources]
      crd: config/crd/bases/mysql.oracle.com_dbsystems.yaml
      example: config/samples/mysql_v1beta1_dbsystem.yaml
      name: dbsystem-sample
    - kind: Table.nosql.oracle.com
      label: data
      reason: Drops the table.
      finalizers: [finalizers.oci.oracle.com/oci-resources]
      crd: config/crd/bases/nosql.oracle.com_tables.yaml
      example: samples-tested/nosql/nosql_v1beta1_table.yaml
      name: nosql-table-sample-20260402142349
    - kind: Bucket.objectstorage.oracle.com
      label: data
      reason: Deletes the bucket.
      finalizers: [finalizers.oci.oracle.com/oci-resources]
      crd: config/crd/bases/objectstorage.oracle.com_buckets.yaml
      example: samples-tested/objectstorage/objectstorage_v1beta1_bucket.yaml
      name: bucket-sample
    - kind: Stream.streaming.oracle.com
      label: data
      reason: Deletes the stream and its messages.
      finalizers: [finalizers.oci.oracle.com/oci-resources]
      crd: config/crd/bases/streaming.oracle.com_streams.yaml
      example: samples-tested/streaming/streaming_v1beta1_stream.yaml
      name: stream-sample
    - kind: Queue.queue.oracle.com
      label: data
      reason: Deletes the queue and its messages.
      finalizers: [finalizers.oci.oracle.com/oci-resources]
      crd: config/crd/bases/queue.oracle.com_queues.yaml
      example: config/samples/queue_v1beta1_queue.yaml
      name: queue-sample
    - kind: Vault.keymanagement.oracle.com
      label: data
      reason: Schedules the deletion of the vault and its keys.
      finalizers: [finalizers.oci.oracle.com/oci-resources]
      crd: config/crd/bases/keymanagement.oracle.com_vaults.yaml
      example: config/samples/keymanagement_v1beta1_vault.yaml
      name: vault-sample
    - kind: NatGateway.core.oracle.com
      label: harmless
      reason: Removes a gateway.
      finalizers: [finalizers.oci.oracle.com/oci-resources]
      crd: config/crd/bases/core.oracle.com_natgateways.yaml
      example: config/samples/core_v1beta1_natgateway.yaml
      name: natgateway-sample
    - kind: RouteTable.core.oracle.com
      label: harmless
      reason: Removes routes.
      finalizers: [finalizers.oci.oracle.com/oci-resources]
      crd: config/crd/bases/core.oracle.com_routetables.yaml
      example: config/samples/core_v1beta1_routetable.yaml
      name: routetable-sample
    - kind: Alarm.monitoring.oracle.com
      label: harmless
      reason: Removes an alarm.
      finalizers: [finalizers.oci.oracle.com/oci-resources]
      crd: config/crd/bases/monitoring.oracle.com_alarms.yaml
      example: config/samples/monitoring_v1beta1_alarm.yaml
      name: alarm-sample
- repository: pingcap/tidb-operator
  commit: "42684baa3d"
  set: B
  kinds:
    - kind: Cluster.core.pingcap.com
      label: data
      reason: Deletes every group of the cluster, and their claims with them.
      finalizers: [pingcap.com/finalizer]
      crd: manifests/crd/core.pingcap.com_clusters.yaml
      example: examples/bootstrap-sql/00-cluster.yaml
      name: bsql
    - kind: PDGroup.core.pingcap.com
      label: data
      reason: Its members own the claims with the cluster's metadata.
      finalizers: [pingcap.com/finalizer]
      crd: manifests/crd/core.pingcap.com_pdgroups.yaml
      example: examples/basic/01-pd.yaml
      name: pd
    - kind: TiKVGroup.core.pingcap.com
      label: data
      reason: Its members own the claims with the rows.
      finalizers: [pingcap.com/finalizer]
      crd: manifests/crd/core.pingcap.com_tikvgroups.yaml
      example: examples/basic/02-tikv.yaml
      name: tikv
    - kind: TiFlashGroup.core.pingcap.com
      label: data
      reason: Its members own the claims with the column store.
      finalizers: [pingcap.com/finalizer]
      crd: manifests/crd/core.pingcap.com_tiflashgroups.yaml
      example: examples/basic/04-tiflash.yaml
      name: tiflash
    - kind: TiDBGroup.core.pingcap.com
      label: harmless
      reason: Stops the stateless SQL servers.
      finalizers: [pingcap.com/finalizer]
      crd: manifests/crd/core.pingcap.com_tidbgroups.yaml
      example: examples/basic/03-tidb.yaml
      name: tidb
    - kind: TiProxyGroup.core.pingcap.com
      label: harmless
      reason: Stops a proxy.
      finalizers: [pingcap.com/finalizer]
      crd: manifests/crd/core.pingcap.com_tiproxygroups.yaml
      example: examples/basic/05-tiproxy.yaml
      name: tiproxy
- repository: pravega/zookeeper-operator
  commit: "462635bcc4"
  set: B
  kinds:
    - kind: ZookeeperCluster.zookeeper.pravega.io
      label: data
      reason: Deletes its claims under this example's reclaim policy.
      finalizers: [cleanUpZookeeperPVC]
      crd: config/crd/bases/zookeeper.pravega.io_zookeeperclusters.yaml
      example: config/samples/pravega/zookeeper_v1beta1_zookeepercluster_cr.yaml
      name: zookeeper
- repository: quay/quay-operator
  commit: "328d8864f5"
  set: B
  kinds:
    - kind: QuayRegistry.quay.redhat.com
      label: data
      reason: Owns its database's claim and its bucket claim.
      finalizers: [quay-operator/finalizer]
      crd: config/crd/bases/quay.redhat.com_quayregistries.yaml
      example: config/samples/managed.quayregistry.yaml
      name: skynet
- repository: ray-project/kuberay
  commit: "feeaf72fac"
  set: A
  kinds:
    - kind: RayCluster.ray.io
      label: harmless
      reason: Stops compute Pods.
      finalizers: []
      crd: ray-operator/config/crd/bases/ray.io_rayclusters.yaml
      example: ray-operator/config/samples/ray-cluster-label-selector.yaml
      name: ray-label-cluster
    - kind: RayJob.ray.io
      label: harmless
      reason: Stops a job.
      finalizers: [ray.io/rayjob-finalizer]
      crd: ray-operator/config/crd/bases/ray.io_rayjobs.yaml
      example: ray-operator/config/samples/agent-sandbox/ray-cluster.yaml
      name: agent-sandbox-code-execution-demo
    - kind: RayService.ray.io
      label: harmless
      reason: Stops model servers.
      finalizers: [ray.io/rayservice-finalizer]
      crd: ray-operator/config/crd/bases/ray.io_rayservices.yaml
      example: ray-operator/config/samples/ray-service.custom-serve-service.yaml
      name: rayservice-sample
- repository: redhat-cop/vault-config-operator
  commit: "2060044206"
  set: B
  kinds:
    - kind: SecretEngineMount.redhatcop.redhat.io
      label: data
      reason: Unmounts the engine, which erases its secrets.
      finalizers: [controller-secretenginemount]
      crd: config/crd/bases/redhatcop.redhat.io_secretenginemounts.yaml
      example: config/samples/redhatcop_v1alpha1_secretenginemount.yaml
      name: database
    - kind: RandomSecret.redhatcop.redhat.io
      label: data
      reason: Deletes a generated secret that cannot be made again.
      finalizers: [controller-randomsecret]
      crd: config/crd/bases/redhatcop.redhat.io_randomsecrets.yaml
      example: config/samples/redhatcop_v1alpha1_randomsecret.yaml
      name: randomsecret-password
    - kind: Policy.redhatcop.redhat.io
      label: harmless
      reason: Removes a policy.
      finalizers: [controller-policy]
      crd: config/crd/bases/redhatcop.redhat.io_policies.yaml
      example: docs/examples/e2e-azure/e2e-azure.yaml
      name: azure-sp-reader
    - kind: KubernetesAuthEngineRole.redhatcop.redhat.io
      label: harmless
      reason: Removes a role.
      finalizers: [controller-kubernetesauthenginerole]
      crd: config/crd/bases/redhatcop.redhat.io_kubernetesauthengineroles.yaml
      example: config/samples/redhatcop_v1alpha1_kubernetesauthenginerole.yaml
      name: database-engine-admin
- repository: splunk/splunk-operator
  commit: "85b1dcca06"
  set: A
  kinds:
    - kind: Standalone.enterprise.splunk.com
      label: data
      reason: The example's own finalizer deletes the claims with the indexes.
      finalizers: [enterprise.splunk.com/delete-pvc]
      crd: config/crd/bases/enterprise.splunk.com_standalones.yaml
      example: config/examples/advanced/c1_azure_blob.yaml
      name: sh-example
    - kind: IndexerCluster.enterprise.splunk.com
      label: data
      reason: The example's own finalizer deletes the claims with the indexes.
      finalizers: [enterprise.splunk.com/delete-pvc]
      crd: config/crd/bases/enterprise.splunk.com_indexerclusters.yaml
      example: config/examples/advanced/c1_azure_blob.yaml
      name: idxc-example
    - kind: SearchHeadCluster.enterprise.splunk.com
      label: data
      reason: The example's own finalizer deletes the claims with the saved searches.
      finalizers: [enterprise.splunk.com/delete-pvc]
      crd: config/crd/bases/enterprise.splunk.com_searchheadclusters.yaml
      example: config/examples/advanced/c3_azure_blob.yaml
      name: shc-example
- repository: streamnative/pulsar-resources-operator
  commit: "7012b1845a"
  set: A
  kinds:
    - kind: PulsarTopic.resource.streamnative.io
      label: data
      reason: Deletes the topic and its messages.
      finalizers: [cloud.streamnative.io/finalizer]
      crd: config/crd/bases/resource.streamnative.io_pulsartopics.yaml
      example: config/samples/resource_v1alpha1_pulsartopic.yaml
      name: pulsartopic-sample
    - kind: PulsarNamespace.resource.streamnative.io
      label: data
      reason: Deletes the Pulsar namespace, which holds topics.
      finalizers: [cloud.streamnative.io/finalizer]
      crd: config/crd/bases/resource.streamnative.io_pulsarnamespaces.yaml
      example: config/samples/resource_v1alpha1_pulsarnamespace.yaml
      name: pulsarnamespace-sample
    - kind: PulsarPermission.resource.streamnative.io
      label: harmless
      reason: Revokes a grant.
      finalizers: [cloud.streamnative.io/finalizer]
      crd: config/crd/bases/resource.streamnative.io_pulsarpermissions.yaml
      example: config/samples/resource_v1alpha1_pulsarpermission.yaml
      name: pulsarpermission-namespace
    - kind: PulsarConnection.resource.streamnative.io
      label: harmless
      reason: Only says how to reach the broker.
      finalizers: [cloud.streamnative.io/finalizer]
      crd: config/crd/bases/resource.streamnative.io_pulsarconnections.yaml
      example: config/samples/resource_v1alpha1_pulsarconnection.yaml
      name: pulsarconnection-sample
    - kind: PulsarSink.resource.streamnative.io
      label: harmless
      reason: Stops a connector.
      finalizers: [cloud.streamnative.io/finalizer]
      crd: config/crd/bases/resource.streamnative.io_pulsarsinks.yaml
      example: config/samples/resource_v1alpha1_pulsarsink.yaml
      name: test-pulsar-sink
- repository: xco-sk/eck-custom-resources
  commit: "8d151f7cd6"
  set: A
  kinds:
    - kind: Space.kibana.eck.github.com
      label: data
      reason: Deletes the Kibana space with everything saved in it.
      finalizers: [spaces.kibana.eck.github.com/finalizer]
      crd: config/crd/bases/kibana.eck.github.com_spaces.yaml
      example: config/samples/kibana.eck_v1alpha1_space.yaml
      name: space-sample
    - kind: SnapshotRepository.es.eck.github.com
      label: harmless
      reason: Unregisters the repository; its files stay.
      finalizers: [snapshotrepositories.es.eck.github.com/finalizer]
      crd: config/crd/bases/es.eck.github.com_snapshotrepositories.yaml
      example: config/samples/es.eck_v1alpha1_snapshotrepository.yaml
      name: snapshotrepository-sample
    - kind: IngestPipeline.es.eck.github.com
      label: harmless
      reason: Removes a pipeline.
      finalizers: [ingestpipelines.es.eck.github.com/finalizer]
      crd: config/crd/bases/es.eck.github.com_ingestpipelines.yaml
      example: config/samples/es.eck_v1alpha1_ingestpipeline.yaml
      name: ingestpipeline-sample
- repository: zilliztech/milvus-operator
  commit: "a6dcc6386a"
  set: A
  kinds:
    - kind: Milvus.milvus.io
      label: data
      reason: Uninstalls its stores and their claims, as this example asks.
      finalizers: [milvus.milvus.io/finalizer]
      crd: config/crd/bases/milvus.io_milvuses.yaml
      example: config/samples/cluster_demo.yaml
      name: my-release
