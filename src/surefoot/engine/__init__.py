"""Sessions, the tool loop and its two drivers."""
