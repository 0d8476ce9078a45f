"""Reads Helm releases: their stored records, and the objects of their hooks."""
