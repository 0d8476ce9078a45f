{{- /*
Helm never upgrades what is in a chart's crds folder, so these are templates.
Deleting a CRD erases its objects, so uninstalling keeps them.
*/}}
{{- if .Values.crds.install }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $keep := dict "metadata" (dict "annotations" (dict "helm.sh/resource-policy" "keep")) }}
---
{{ toYaml (merge ($.Files.Get $path | fromYaml) $keep) }}
{{- end }}
{{- end }}
