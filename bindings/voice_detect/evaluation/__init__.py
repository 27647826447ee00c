"""Error rates and thresholds, measured on the user's own data."""
