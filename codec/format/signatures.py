"""Naming a file's format from its first bytes. Extensions are never trusted."""

import re

MAGIC = b"\x89IST"
MEDIA_TYPE = "image/x-isthmus"
PREFIX_BYTES = 64

_SIGNATURES = {
    "Isthmus": MAGIC,
    "PNG": rb"\x89PNG",
    "JPEG": rb"\xff\xd8",
    "WebP": rb"RIFF....WEBP",
    "GIF": rb"GIF8[79]a",
    "TIFF": rb"II[*+]\0|MM\0[*+]",
    "BMP": rb"BM.{12}[\x0c-\x7c]\0\0\0",
    "PNM": rb"P[1-7fF][\s#]",
    "AVIF": rb"....ftyp(?:....)*?avi[fs]",
    "HEIC": rb"....ftyp(?:he[iv][cxms]|m[is]f1)",
    "JPEG XL": rb"\xff\x0a|\0\0\0\x0cJXL ",
    # Known only so that a refusal can name them.
    "PostScript (EPS)": rb"%!PS|\xc5\xd0\xd3\xc6",
    "PDF": rb"%PDF",
    "SVG or XML": rb"\s*<(?:svg|\?xml)",
    "Photoshop": rb"8BPS",
    "JPEG 2000": rb"\0\0\0\x0cjP  |\xff\x4f\xff\x51",
}


def identify(data: bytes | memoryview) -> str | None:
    prefix = bytes(data[:PREFIX_BYTES])
    return next((name for name, pattern in _SIGNATURES.items() if re.match(pattern, prefix, re.DOTALL)), None)
