"""Carries plans out. Every destructive call is in `writes`."""
