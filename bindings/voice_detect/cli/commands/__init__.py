"""Thin commands over the public calls. None imports another."""
