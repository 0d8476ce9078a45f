name: strimzi
source: github.com/strimzi/strimzi-kafka-operator
version: 8541da1e33 of 2026-08-22
types:
  - groups: [kafka.strimzi.io]
    kinds: [Kafka, KafkaNodePool]
    external: {what: Kafka brokers, data: true}
    traits: [Workload]
  - groups: [kafka.strimzi.io]
    kinds: [KafkaTopic]
    # The topic operator runs as a part of its Kafka.
    needs: [{path: &cluster 'metadata.labels["strimzi.io/cluster"]', kind: Kafka, group: kafka.strimzi.io,
             strength: Vital, encloses: true}]
    external:
      what: Kafka topic
      data: true
      survives:
        - when: [{path: 'metadata.annotations["strimzi.io/managed"]', equals: "false"}]
          message: its annotation strimzi.io/managed is "false"
      orphan:
        summary: annotate it strimzi.io/managed=false
        patch: {metadata: {annotations: {strimzi.io/managed: "false"}}}
  - groups: [kafka.strimzi.io]
    kinds: [KafkaUser]
    needs: [{path: *cluster, kind: Kafka, group: kafka.strimzi.io}]
  - groups: [kafka.strimzi.io]
    kinds: [KafkaConnector]
    needs: [{path: *cluster, kind: KafkaConnect, group: kafka.strimzi.io}]
  - groups: [kafka.strimzi.io]
    kinds: [KafkaUser, KafkaConnect, KafkaConnector, KafkaBridge, KafkaMirrorMaker2, KafkaRebalance]
    harmless: true
---
name: rabbitmq
source: github.com/rabbitmq/cluster-operator
version: 06cda8e8e1 of 2026-08-06
types:
  - groups: [rabbitmq.com]
    kinds: [RabbitmqCluster]
    external: {what: RabbitMQ cluster, data: true}
---
name: rabbitmq-topology
source: github.com/rabbitmq/messaging-topology-operator
version: e736e2df95 of 2026-08-21
types:
  - groups: [rabbitmq.com]
    kinds: [Queue, Vhost]
    needs: &inside
      - {path: spec.rabbitmqClusterReference.name, namespacePath: spec.rabbitmqClusterReference.namespace,
         kind: RabbitmqCluster, group: rabbitmq.com, strength: Vital, encloses: true}
    external:
      what: queued messages
      namePath: spec.name
      data: true
      survives: [{when: [{path: spec.deletionPolicy, equals: retain}]}]
      orphan: {patch: {spec: {deletionPolicy: retain}}}
  - groups: [rabbitmq.com]
    kinds: [SuperStream]
    needs: *inside
    external: {what: stream, data: true}
  - groups: [rabbitmq.com]
    kinds: [Binding, Exchange, User, Permission, TopicPermission, Policy, OperatorPolicy]
    needs:
      - {path: spec.rabbitmqClusterReference.name, namespacePath: spec.rabbitmqClusterReference.namespace,
         kind: RabbitmqCluster, group: rabbitmq.com}
    external: {what: RabbitMQ definition}
    harmless: true
---
name: nats
source: github.com/nats-io/nack
version: f6dad096d5 of 2026-04-29
types:
  - groups: [jetstream.nats.io]
    kinds: [Stream, KeyValue, ObjectStore, Consumer]
    needs: [{path: spec.account, kind: Account, group: jetstream.nats.io, strength: Vital}]
    external:
      what: JetStream state
      data: true
      survives: [{when: [{path: spec.preventDelete, equals: true}]}]
      orphan: {patch: {spec: {preventDelete: true}}}
  - {groups: [jetstream.nats.io], kinds: [Account], harmless: true}
