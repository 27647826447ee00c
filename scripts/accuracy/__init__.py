"""Error rates on labelled audio, and the fits of the default thresholds."""
