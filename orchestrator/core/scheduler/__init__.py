"""Decides which steps of a plan may start, and when a change makes a plan out of date."""
