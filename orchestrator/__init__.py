"""Unwind: ordered deletion for Kubernetes."""
