"""Makes a picture that every model with vision takes."""

import base64
import io

import numpy as np
from PIL import Image

LONGEST_SIDE = 1568
# In base64 this stays under 5 MB.
MOST_BYTES = 3_500_000


def encode_picture(image: Image.Image) -> str:
    """A PNG in base64."""
    image = with_eight_bits(image)
    side = LONGEST_SIDE
    while True:
        image.thumbnail((side, side), Image.Resampling.LANCZOS)
        # Services differ in what they put behind a transparent part, and black would hide a figure's text.
        flat = Image.new("RGB", image.size, "white")
        flat.paste(image, mask=image if image.mode == "RGBA" else None)
        flat.save(png := io.BytesIO(), "png")
        if png.tell() <= MOST_BYTES:
            return base64.b64encode(png.getvalue()).decode()
        side = max(image.size) * 4 // 5


def with_eight_bits(image: Image.Image) -> Image.Image:
    if image.mode != "F" and not image.mode.startswith("I"):
        return image.convert("RGBA" if image.has_transparency_data else "RGB")
    # A camera seldom fills its 16 bits, so the darkest value becomes black and the brightest white.
    values = np.ma.masked_invalid(np.asarray(image, dtype=np.float32))
    values -= values.min()
    values *= 255 / (values.max() or 1)
    return Image.fromarray(values.filled(0).round().astype(np.uint8))
