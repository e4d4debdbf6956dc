"""Tiles to a contact sheet."""

import colorsys
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngImageFile, PngInfo

from ppdata.errors import PpdataError
from ppdata.inspection.tiles import Tile
from ppdata.train.files import replace_atomically

Colour = tuple[int, int, int]

_PAPER, _CARD, _INK, _FAINT = (22, 24, 29), (36, 39, 47), (236, 238, 242), (146, 153, 166)
_MARGIN, _GAP, _HEADING, _CAPTION, _BAR = 16, 8, 52, 42, 4
_MASK_OPACITY = 0.55
_SMOOTHING = 2  # Pillow draws jagged shapes, so they are drawn larger and scaled down.
_LEGEND_CLASSES = 40
_SOFTWARE = "ppdata preview"
_COCO_LIMBS = (
    *((0, 1), (0, 2), (1, 3), (2, 4), (5, 6), (5, 7), (7, 9), (6, 8), (8, 10)),
    *((5, 11), (6, 12), (11, 12), (11, 13), (13, 15), (12, 14), (14, 16)),
)
_SHADES = ((0.75, 1), (0.65, 1), (0.8, 0.8), (0.4, 1), (0.6, 0.75))  # Saturation and value.
_SIDES = {"left": (80, 200, 255), "right": (255, 150, 60)}


def colour_of(label: int) -> Colour:
    """Hues a golden angle apart, so that neighbouring classes differ most."""
    levels = colorsys.hsv_to_rgb((0.58 + 0.381966 * label) % 1, *_SHADES[label % len(_SHADES)])
    red, green, blue = (round(255 * level) for level in levels)
    return red, green, blue


class Sheet:
    """`side` is the longer side of a picture, in pixels."""

    def __init__(
        self, names: Mapping[int, str], joints: Sequence[str], side: int, font: Path | None
    ) -> None:
        self._names, self._joints, self._side = names, joints, side
        self._fonts = {size: _font(font, size) for size in (11, 13, 18, 11 * _SMOOTHING)}

    def draw(
        self, tiles: Sequence[Tile], columns: int | None, title: str, about: str
    ) -> Image.Image:
        pictures = [self._picture(tile) for tile in tiles]
        width = max(self._side // 2, *(picture.width for picture in pictures))
        height = max(picture.height for picture in pictures)
        columns = min(len(tiles), columns or _columns_for(len(tiles)))
        step_x, step_y = width + _GAP, height + _CAPTION + _GAP
        inner = max(columns * step_x - _GAP, 360)
        bottom = _MARGIN + _HEADING + math.ceil(len(tiles) / columns) * step_y
        legend = self._legend(tiles, inner)
        extra = legend[-1][1] + 22 if legend else 0
        sheet = Image.new("RGB", (inner + 2 * _MARGIN, bottom - _GAP + extra + _MARGIN), _PAPER)
        pen = ImageDraw.Draw(sheet)
        self._write(pen, _MARGIN, _MARGIN, title, 18, _INK, inner)
        self._write(pen, _MARGIN, _MARGIN + 26, about, 13, _FAINT, inner)
        for number, (tile, picture) in enumerate(zip(tiles, pictures, strict=True)):
            row, column = divmod(number, columns)
            x, y = _MARGIN + column * step_x, _MARGIN + _HEADING + row * step_y
            pen.rectangle((x, y, x + width - 1, y + height + _CAPTION - 1), _CARD)
            sheet.paste(
                picture, (x + (width - picture.width) // 2, y + (height - picture.height) // 2)
            )
            self._caption(pen, tile, x, y + height, width)
        for x, y, label in legend:
            x, y = x + _MARGIN, y + bottom
            pen.rounded_rectangle((x, y + 2, x + 11, y + 13), 2, colour_of(label))
            self._write(pen, x + 17, y, self._name(label), 13, _INK, inner - 17)
        return sheet

    def _name(self, label: int) -> str:
        return self._names.get(label, f"class {label}")

    def _write(
        self, pen: ImageDraw.ImageDraw, x: int, y: int, text: str, size: int, ink: Colour, room: int
    ) -> None:
        pen.text((x, y), self._shortened(text, size, room), ink, self._fonts[size])

    def _shortened(self, text: str, size: int, room: float) -> str:
        text = "".join(c if c.isprintable() else "?" for c in text[:300])
        while len(text) > 4 and self._fonts[size].getlength(text) > room:
            text = text[:-4] + "..."
        return text

    def _caption(self, pen: ImageDraw.ImageDraw, tile: Tile, x: int, y: int, width: int) -> None:
        left, total, room = float(x), sum(tile.weights.values()), width - 12
        for label, weight in tile.weights.items():
            right = left + width * weight / total
            if round(right) > round(left):
                pen.rectangle((round(left), y, round(right) - 1, y + _BAR - 1), colour_of(label))
            left = right
        text = self._labels(tile.weights, room)
        self._write(pen, x + 6, y + 7, tile.caption or text or self._contents(tile), 13, _INK, room)
        self._write(pen, x + 6, y + 25, tile.note, 11, _FAINT, room)

    def _labels(self, weights: Mapping[int, float], room: int) -> str:
        names = list(map(self._name, weights))
        if all(weight > 0.995 for weight in weights.values()):
            return ", ".join(names)
        for share in range(room, 0, -8):  # Long names give way, so that every weight is seen.
            pairs = zip(weights.values(), names, strict=True)
            text = " + ".join(f"{w:.2f} {self._shortened(name, 13, share)}" for w, name in pairs)
            if len(names) > 3 or self._fonts[13].getlength(text) <= room:
                break
        return text

    def _contents(self, tile: Tile) -> str:
        if tile.mask is not None:
            return ", ".join(map(self._name, self._mask_classes(tile.mask)))
        if tile.boxes is None:
            return ""
        crowds = 0 if tile.crowds is None else len(tile.crowds)
        objects = f"{len(tile.boxes)} object{'' if len(tile.boxes) == 1 else 's'}"
        return objects + (f", {crowds} crowd or difficult" if crowds else "")

    def _mask_classes(self, mask: np.ndarray) -> list[int]:
        """The largest first, without the background. A value without a name is the ignore label."""
        values, counts = np.unique(mask, return_counts=True)
        return [
            value
            for value in values[np.argsort(-counts)].tolist()
            if (value in self._names or not self._names)
            and self._name(value).strip("_").lower() != "background"
        ]

    def _legend(self, tiles: Sequence[Tile], width: int) -> list[tuple[int, int, int]]:
        """Where each class of the masks is named."""
        labels = {c for t in tiles if t.mask is not None for c in self._mask_classes(t.mask)}
        places, x, y = [], 0, 4
        for label in sorted(labels)[:_LEGEND_CLASSES]:
            length = 33 + int(
                self._fonts[13].getlength(self._shortened(self._name(label), 13, width))
            )
            if x and x + length > width:
                x, y = 0, y + 20
            places.append((x, y, label))
            x += length
        return places

    def _picture(self, tile: Tile) -> Image.Image:
        height, width = tile.rgb.shape[:2]
        scale = self._side / max(width, height)
        size = max(1, round(width * scale)), max(1, round(height * scale))
        how = Image.Resampling.NEAREST if scale >= 2 else Image.Resampling.LANCZOS
        picture = Image.fromarray(self._tinted(tile)).resize(size, how)
        if tile.boxes is None:
            return picture
        layer = Image.new("RGBA", (size[0] * _SMOOTHING, size[1] * _SMOOTHING))
        self._draw_objects(ImageDraw.Draw(layer), tile, scale * _SMOOTHING)
        return Image.alpha_composite(picture.convert("RGBA"), layer.reduce(_SMOOTHING))

    def _tinted(self, tile: Tile) -> np.ndarray:
        rgb, ignored = tile.rgb.astype(np.float32), tile.ignored
        if tile.mask is not None:
            for label in self._mask_classes(tile.mask):
                inside = tile.mask == label
                rgb[inside] += _MASK_OPACITY * (colour_of(label) - rgb[inside])
            ignored = ~np.isin(tile.mask, list(self._names)) if self._names else None
        if ignored is not None:
            stripes = np.indices(ignored.shape).sum(axis=0) * self._side // max(ignored.shape) % 8
            rgb[ignored] *= 0.4
            rgb[ignored & (stripes < 2)] += 70
        return rgb.round().astype(np.uint8)

    def _draw_objects(self, pen: ImageDraw.ImageDraw, tile: Tile, scale: float) -> None:
        assert tile.boxes is not None
        for *box, _ in () if tile.crowds is None else tile.crowds:
            pen.rectangle(_ordered(box, scale), (255, 255, 255, 60), "white", _SMOOTHING)
        thickness = 2 if tile.joints is not None else 4
        for *box, label in tile.boxes:
            pen.rectangle(_ordered(box, scale), None, colour_of(int(label)), thickness)
        for person in () if tile.joints is None else tile.joints:
            self._draw_person(pen, person, scale)
        taken: list[Any] = []
        by_area = tile.boxes[np.argsort((tile.boxes[:, :2] - tile.boxes[:, 2:4]).prod(axis=1))]
        for *box, label in by_area[::-1] if tile.joints is None else ():
            self._draw_tag(pen, _ordered(box, scale), int(label), taken)

    def _draw_tag(self, pen: Any, box: Sequence[float], label: int, taken: list[Any]) -> None:
        """A class name above a box, unless it would hide an earlier name."""
        size, (width, _) = 11 * _SMOOTHING, pen.im.size
        text = self._shortened(self._name(label), size, width / 2)
        length, height = self._fonts[size].getlength(text) + 10, size + 6
        x, y = max(0, min(box[0], width - length)), max(0, box[1] - height)
        if not any(x < r and left < x + length and abs(y - top) < height for left, top, r in taken):
            taken.append((x, y, x + length))
            pen.rectangle((x, y, x + length, y + height), colour_of(label))
            pen.text((x + 5, y + 1), text, _PAPER, self._fonts[size])

    def _draw_person(self, pen: ImageDraw.ImageDraw, joints: np.ndarray, scale: float) -> None:
        """Left and right have a colour each, so that a mirror that forgets to swap them shows."""
        points, is_seen = ((joints[:, :2] + 0.5) * scale).tolist(), joints[:, 2] > 0
        names = [*self._joints, *[""] * len(joints)]
        colours = [next((c for s, c in _SIDES.items() if s in n.lower()), _INK) for n in names]
        for a, b in _COCO_LIMBS if len(joints) == 17 and names[5] == "left_shoulder" else ():
            if is_seen[a] and is_seen[b]:
                pen.line(
                    [*points[a], *points[b]], colours[a] if colours[a] == colours[b] else _INK, 5
                )
        for joint in np.flatnonzero(is_seen).tolist():
            x, y = points[joint]
            pen.ellipse((x - 5, y - 5, x + 5, y + 5), colours[joint], _PAPER)


def save_sheet(sheet: Image.Image, path: Path) -> None:
    notes = PngInfo()
    notes.add_text("Software", _SOFTWARE)
    with replace_atomically(path) as file:
        sheet.save(file, "PNG", pnginfo=notes)


def is_sheet(path: Path) -> bool:
    """An earlier sheet may be replaced without asking. A user's own picture may not."""
    with suppress(OSError, SyntaxError, ValueError), PngImageFile(path) as file:
        return file.info.get("Software") == _SOFTWARE
    return False


def _ordered(box: Sequence[float], scale: float) -> tuple[float, float, float, float]:
    (left, right), (top, bottom) = (sorted(scale * np.nan_to_num(box[axis::2])) for axis in (0, 1))
    return left, top, right, bottom


def _columns_for(count: int) -> int:
    """Wider than high, and with few empty cells."""
    least = math.ceil(math.sqrt(count))
    return count if count <= 5 else min(range(least, least + 3), key=lambda n: -count % n)


def _font(path: Path | None, size: int) -> Any:
    try:
        return ImageFont.truetype(str(path), size) if path else ImageFont.load_default(size)
    except OSError:
        raise PpdataError(f"cannot read {path} as a TrueType or OpenType font") from None
