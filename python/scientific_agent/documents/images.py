"""Reads an image file, with Pillow. Each frame of a stack or an animation is a page."""

from pathlib import Path

from PIL import Image, ImageOps

from scientific_agent.documents import Document, RefusalError
from scientific_agent.pictures import LONGEST_SIDE, encode_picture

MOST_PIXELS = 150_000_000


class Images(Document):
    kind = "image"

    def __init__(self, path: Path) -> None:
        # The size is checked for each frame, below.
        Image.MAX_IMAGE_PIXELS = None
        self.image = Image.open(path, formats=["PNG", "JPEG", "TIFF", "GIF", "WEBP", "BMP"])
        self.page_count = getattr(self.image, "n_frames", 1)

    def picture(self, index: int) -> str:
        self.image.seek(index)
        width, height = self.image.size
        if width * height > MOST_PIXELS:
            raise RefusalError("too_large", f"it has {width:,} by {height:,} pixels, and {MOST_PIXELS:,} can be read")
        self.image.draft(None, (LONGEST_SIDE, LONGEST_SIDE))
        # A camera stores a picture as the sensor lay, with a note of which way is up.
        return encode_picture(ImageOps.exif_transpose(self.image))
