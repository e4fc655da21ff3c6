"""What is computed from recorded episodes: advantages and paired statistics."""
