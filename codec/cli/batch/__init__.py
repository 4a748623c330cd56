"""Working through many files: one runner, the executors that it computes on, and its report."""
