"""Turns a graph and a request into a plan. Start at `make_plan`."""
