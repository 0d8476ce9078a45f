"""Keeps the graph up to date with each cluster, through one informer for each type."""
