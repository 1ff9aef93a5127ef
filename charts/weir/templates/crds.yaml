# A template, because Helm never upgrades what is in a chart's crds/ folder. `helm uninstall` keeps it.
{{ .Files.Get "files/flinkjobs.yaml" }}
