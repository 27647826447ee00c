"""The parity gates: their clips, baselines, limits and table. Nothing here needs torch."""
