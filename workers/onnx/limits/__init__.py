"""What a platform cannot accept, checked without running it."""
