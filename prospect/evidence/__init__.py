"""Kinds of evidence: a spec and a grid in, named features out, a window at a time."""
