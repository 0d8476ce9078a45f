"""Turns a plan or a part of the graph into the boxes and lines that the page draws."""
