"""What was said during a case: entries, line framing, the recording file and excerpts."""
