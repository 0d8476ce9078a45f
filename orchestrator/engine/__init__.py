"""Keeps the graph up to date with the clusters, and carries plans out."""
