"""Parity with the publishers' code. Importing this package needs no torch; `references` does."""
