"""The Python face of libisthmus, which holds every rule of the format."""
