"""The `.isth` format and its models, as Python sees libisthmus."""
