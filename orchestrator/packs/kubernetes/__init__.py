"""What Kubernetes' own types say about order."""
