"""Training for the lossless coding."""
