"""Explains why an object waits, and describes the graph for diagrams."""
