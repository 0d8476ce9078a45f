"""Feeds the graph from clusters, and carries plans out."""
