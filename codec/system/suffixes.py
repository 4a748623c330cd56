"""File name extensions: ours, and those of the pictures that are read."""

SUFFIX = ".isth"
PICTURE_SUFFIXES = {
    *(".png", ".apng", ".jpg", ".jpeg", ".jfif", ".webp", ".avif", ".tif", ".tiff", ".bmp", ".gif"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".heic", ".heif", ".jxl"),
}


def is_isth(name: str) -> bool:
    return name.lower().endswith(SUFFIX)
