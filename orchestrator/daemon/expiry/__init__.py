"""Tears down what DeletionPolicy rules say has expired, after giving notice."""
