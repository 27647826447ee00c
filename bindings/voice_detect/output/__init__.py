"""A diarization as text, RTTM, JSON, CSV, subtitles or a web page."""
