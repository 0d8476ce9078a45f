"""Saves what a run is about to delete or change, and keeps its receipt."""
