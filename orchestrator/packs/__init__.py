"""What Unwind knows about Kubernetes and each tool. Raw objects go in; records and edges come out."""
