"""Whose voice this is: verification, known voices, and names in recordings."""
