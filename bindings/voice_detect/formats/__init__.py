"""Results and transcripts as files. Each format's reader and writer stand together."""
