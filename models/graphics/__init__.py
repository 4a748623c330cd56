"""Making the graphics coding's starting weights. It needs no TensorFlow."""
