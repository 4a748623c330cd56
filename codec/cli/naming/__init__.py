"""Which files a command takes, and what their outputs are called."""
