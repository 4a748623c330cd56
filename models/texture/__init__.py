"""The last stage of the photo coding, which draws synthetic grain and fine contrast."""
