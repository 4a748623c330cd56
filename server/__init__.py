"""The HTTP service, run by `isthmus serve`. Its interface is its routes: no name here is public."""
