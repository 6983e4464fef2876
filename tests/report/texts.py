"""What a page or a notebook shows, without a browser."""

import base64
import html
import io
import re

import numpy as np
from matplotlib.image import imread


def words_in(markup):
    body = re.sub(r"<(script|style).*?</\1>", "", markup, flags=re.DOTALL)
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", body)).split())


def words(path, section=None):
    return words_in(_markup(path, section))


def commands_on(path, section="repeat"):
    blocks = re.findall('<div class="commands">(.*?)</div>', _markup(path, section), re.DOTALL)
    lines = re.findall("<code.*?>(.*?)</code>", re.sub("</?span>", "", "".join(blocks)))
    return list(map(html.unescape, lines))


def hues(result, share=0.002):
    """Which of blue and orange cover more than this share of the picture."""
    encoded = re.search(r"data:image/png;base64,([^\"]*)", result._repr_html_())[1]
    pixels = imread(io.BytesIO(base64.b64decode(encoded)))
    warmth = pixels[..., 0] - pixels[..., 2]
    areas = {"blue": warmth < -0.1, "orange": warmth > 0.1}
    return {hue for hue, area in areas.items() if np.mean(area) > share}


def _markup(path, section):
    text = path.read_text("utf-8")
    return re.search(f'id="{section}">(.*?)</section>', text, re.DOTALL)[1] if section else text
