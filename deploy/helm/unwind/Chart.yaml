apiVersion: v2
name: unwind
description: Delete Kubernetes objects, and the cloud resources behind them, in dependency order across clusters
type: application
version: 0.3.0
appVersion: 0.3.0
# The guard is a ValidatingAdmissionPolicy.
kubeVersion: ">=1.30.0-0"
