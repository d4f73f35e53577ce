"""One self-contained HTML page. Any plain string that is put into it stays text."""

import base64
import html
from collections.abc import Iterable, Sequence
from pathlib import Path

import cv2
import numpy as np

from sim2real_endo import __version__
from sim2real_endo.datasets.images import encode_image
from sim2real_endo.storage import write_bytes

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 1100px; margin: 2em auto; padding: 0 1em; color: #1c2430 }
h2 { margin-top: 1.8em; border-bottom: 1px solid #d5dae1 }
img { max-width: 100% }
figure { margin: 1em 0 }
figcaption, footer, small { color: #566172 }
table { border-collapse: collapse; margin: 1em 0; font-variant-numeric: tabular-nums }
th, td { padding: .3em .7em; border-bottom: 1px solid #d5dae1; text-align: left; vertical-align: top }
.warning { background: #fff4d6; border-left: 4px solid #d99a00; padding: .5em .8em }
footer { margin-top: 3em }
"""


class Markup(str):
    """HTML that this module made, which is therefore not escaped again."""


def _escaped(content: object) -> str:
    return content if isinstance(content, Markup) else html.escape(str(content))


def element(tag: str, *content: object) -> Markup:
    return Markup(f"<{tag}>{''.join(map(_escaped, content))}</{tag}>")


def warning(text: str) -> Markup:
    return Markup(f'<p class="warning">{_escaped(text)}</p>')


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Markup:
    head = element("tr", *(element("th", cell) for cell in header))
    return element("table", head, *(element("tr", *(element("td", cell) for cell in row)) for row in rows))


def figure(content: bytes, kind: str, caption: str) -> Markup:
    """`content` is an encoded image, of `kind` png or jpeg."""
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return element("figure", Markup(f'<img src="{source}" alt="{_escaped(caption)}">'), element("figcaption", caption))


def picture(rgb: np.ndarray, caption: str, widest_px: int = 1400) -> Markup:
    if (scale := widest_px / rgb.shape[1]) < 1:
        rgb = cv2.resize(rgb, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return figure(encode_image(rgb, ".jpg"), "jpeg", caption)


def write_page(path: Path, title: str, parts: Iterable[Markup]) -> None:
    footer = element("footer", f"Sim2RealEndo {__version__}. Research software, not a medical device.")
    head = Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width">')
    page = element("head", head, element("title", title), element("style", Markup(_STYLE)))
    body = element("body", element("h1", title), *parts, footer)
    write_bytes(path, f'<!doctype html><html lang="en">{page}{body}</html>\n'.encode(errors="replace"))
