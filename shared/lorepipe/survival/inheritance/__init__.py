"""What one commit must say to stand for several."""
