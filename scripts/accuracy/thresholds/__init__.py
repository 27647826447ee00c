"""The parts of measure_thresholds.py."""
