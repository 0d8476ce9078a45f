"""Reads targets from the command line and from manifests."""
