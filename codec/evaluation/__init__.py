"""`isthmus eval` and `isthmus bench`: Isthmus measured beside other codecs."""
