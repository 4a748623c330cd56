"""HDR gain maps: a second picture that says how much brighter each part of the first is on an HDR screen."""
