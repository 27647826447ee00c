"""Transcripts that other programs made, and who said each of their words."""
