"""Training for the reversible JPEG coding."""
