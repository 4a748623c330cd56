"""Other formats in and out, with their colour and metadata."""
