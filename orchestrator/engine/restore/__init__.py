"""Puts back what a backup holds."""
