name: prometheus-operator
source: github.com/prometheus-operator/prometheus-operator
version: 6adcebc507 of 2026-08-08
types:
  - groups: &monitoring [monitoring.coreos.com]
    kinds: [ServiceMonitor, PodMonitor, Probe, ScrapeConfig, PrometheusRule, AlertmanagerConfig]
    harmless: true
  - groups: *monitoring
    kinds: &servers [Prometheus, PrometheusAgent, Alertmanager, ThanosRuler]
    when: [{path: spec.storage, exists: false}]
    harmless: true
  - {groups: *monitoring, kinds: *servers, when: [{path: spec.storage.emptyDir, exists: true}], harmless: true}
  - groups: *monitoring
    kinds: [Prometheus, PrometheusAgent, Alertmanager]
    when:
      - {path: spec.storage.volumeClaimTemplate.spec, exists: true}
      - {path: spec.persistentVolumeClaimRetentionPolicy.whenDeleted, equals: Delete}
    external: {what: monitoring history, data: true}
---
name: victoria-metrics
source: github.com/VictoriaMetrics/operator
version: d0d258c86b of 2026-08-21
types:
  - groups: &victoria [operator.victoriametrics.com]
    kinds: [VMAlert, VMAuth, VMUser, VMRule, VMProbe, "VM*Scrape", VMScrapeConfig, VMAlertmanagerConfig]
    harmless: true
  - {groups: *victoria, kinds: [VMSingle, VMAlertmanager], when: [{path: spec.storage, exists: false}], harmless: true}
  - {groups: *victoria, kinds: [VMAgent], when: [{path: spec.statefulStorage, exists: false}], harmless: true}
  - groups: *victoria
    kinds: [VMSingle]
    when: [{path: spec.storage, exists: true}, {path: spec.removePvcAfterDelete, equals: true}]
    external: {what: monitoring history, data: true}
  # Its claim has an ownerReference in any case, which the finalizer removes.
  - groups: *victoria
    kinds: [VMSingle]
    when: [{path: spec.storage, exists: true}, {path: spec.removePvcAfterDelete, notIn: [true]}]
    harmless: true
    traits: [KeepsClaims]
---
name: grafana
source: github.com/grafana/grafana-operator
version: 60d3ebd2b2 of 2026-08-20
types:
  - groups: &grafana [grafana.integreatly.org]
    kinds: [GrafanaDashboard, GrafanaDatasource, GrafanaAlertRuleGroup, GrafanaContactPoint, GrafanaNotificationPolicy]
    external: {what: Grafana definition}
    harmless: true
  - {groups: *grafana, kinds: [Grafana], when: [{path: spec.persistentVolumeClaim, exists: false}], harmless: true}
  - groups: *grafana
    kinds: [Grafana]
    when: [{path: spec.persistentVolumeClaim, exists: true}]
    external: {what: Grafana database, data: true}
  # The folder is deleted by force, with the dashboards and alert rules that people saved in it.
  - {groups: *grafana, kinds: [GrafanaFolder], external: {what: Grafana folder, data: true}}
---
name: opentelemetry
source: github.com/open-telemetry/opentelemetry-operator
version: be8944414a of 2026-08-21
types:
  - {groups: [opentelemetry.io], kinds: [Instrumentation, TargetAllocator, OpAMPBridge], harmless: true}
  - groups: [opentelemetry.io]
    kinds: [OpenTelemetryCollector]
    when: [{path: spec.volumeClaimTemplates, exists: false}]
    harmless: true
---
name: keda
source: github.com/kedacore/keda
version: 8b4f083ca8 of 2026-08-20
types:
  - groups: [keda.sh]
    kinds: [ScaledObject, ScaledJob, TriggerAuthentication, ClusterTriggerAuthentication]
    harmless: true
