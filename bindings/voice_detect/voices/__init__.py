"""Known voices: names with a vector each, in memory or in a file that the user names."""
