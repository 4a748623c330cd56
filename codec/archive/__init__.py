"""Keeping any file exactly: finding the pictures inside it, and the store that holds a whole folder."""
