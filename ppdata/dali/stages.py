"""The stages of a graph: DALI operators that give the pixels of our steps.

Each takes HWC images, then its options, which are fixed for the graph, then one input for each
sample. Positions and sizes are (x, y) and (width, height), as everywhere in ppdata.
"""

from typing import Any

from nvidia.dali import fn, math, types

from ppdata.image.steps import Fill

Node = Any
"""DALI's DataNode: a batch that the graph will compute."""

_LUMA_WEIGHTS = (19595, 38470, 7471)  # Pillow's, in 65536ths.


def decode(files: Node, device: str, start: Node, size: Node) -> Node:
    return fn.decoders.image_slice(
        files,
        start=start,
        shape=size,
        axis_names="WH",
        device=device,
        adjust_orientation=False,  # The stages do it, by the rules of the op's backend.
        jpeg_fancy_upsampling=True,  # As libjpeg does.
    )


def crop(images: Node, start: Node, size: Node) -> Node:
    return fn.slice(images, start=start, shape=size, axis_names="WH")


def pad(images: Node, policy: str, fill: Fill, start: Node, size: Node) -> Node:
    return fn.slice(
        images,
        start=start,
        shape=size,
        axis_names="WH",
        out_of_bounds_policy=policy,
        fill_values=fill,
    )


def resize(
    images: Node, method: Any, antialias: bool, height_width: Node, start: Node, end: Node
) -> Node:
    """Resize the part from `start` to `end`, each (y, x). The filter also reads around it."""
    return fn.resize(
        images,
        size=height_width,
        roi_start=start,
        roi_end=end,
        interp_type=method,
        antialias=antialias,
        subpixel_scale=False,
    )


def flip(images: Node, horizontal: Node, vertical: Node) -> Node:
    return fn.flip(images, horizontal=horizontal, vertical=vertical)


def transpose(images: Node) -> Node:
    return fn.transpose(images, perm=(1, 0, 2), transpose_layout=False)


def reverse_channels(images: Node) -> Node:
    return images[:, :, ::-1]


def warp_like_opencv(
    images: Node, method: Any, dtype: Any, matrix: Node, height_width: Node, fill: Node
) -> Node:
    # DALI fills with one number for all channels, so the colour is taken out and put back.
    warped = fn.warp_affine(
        images - fill, matrix=matrix, size=height_width, interp_type=method, fill_value=0
    )
    return fn.cast(warped + fill, dtype=dtype)


def warp_like_pillow(
    images: Node, method: Any, dtype: Any, matrix: Node, height_width: Node, fill: Node
) -> Node:
    """The edge is not blended into the fill, and values are rounded down."""
    geometry = {"matrix": matrix, "size": height_width}
    warped = fn.warp_affine(images, interp_type=method, dtype=types.FLOAT, **geometry)
    inside = fn.warp_affine(images * 0.0 + 1, interp_type=types.INTERP_NN, fill_value=0, **geometry)
    # The margin keeps a flat area, interpolated in float32, from dropping by a level.
    return fn.cast(math.floor(warped + 1e-3) * inside + fill * (1 - inside), dtype=dtype)


def _channels(images: Node) -> list[Node]:
    return [images[:, :, channel : channel + 1] for channel in range(3)]


def _luma(images: Node) -> Node:
    terms = (part * weight for part, weight in zip(_channels(images), _LUMA_WEIGHTS, strict=True))
    return fn.cast(sum(terms, 0x8000) // 0x10000, dtype=types.FLOAT)


def _blend(base: Node, images: Node, factor: Node) -> Node:
    return fn.cast(math.floor(base + factor * (images - base)), dtype=types.UINT8)


def brightness(images: Node, factor: Node) -> Node:
    return _blend(0.0, images, factor)


def contrast(images: Node, factor: Node) -> Node:
    return _blend(math.floor(fn.reductions.mean(_luma(images)) + 0.5), images, factor)


def saturation(images: Node, factor: Node) -> Node:
    return _blend(_luma(images), images, factor)


def hue(images: Node, shift: Node, phases: Node) -> Node:
    """Through 8-bit HSV. DALI's own operator turns the YIQ plane, which gives other colours."""
    red, green, blue = _channels(fn.cast(images, dtype=types.FLOAT))
    value = math.max(math.max(red, green), blue)
    spread = value - math.min(math.min(red, green), blue)
    is_red = red == value
    is_green = (green == value) & (red != value)
    is_blue = (green != value) & (red != value)
    sixths = (
        is_red * (green - blue)
        + is_green * (2 * spread + blue - red)
        + is_blue * (4 * spread + red - green)
    )
    sixths = sixths + (sixths < 0) * 6 * spread
    level = _wrap(math.floor(sixths * 42.5 / math.max(spread, 1)) + shift, 256)
    strength = math.floor(spread * 255 / math.max(value, 1)) / 255
    place = _wrap(level * (6 / 255) + phases, 6)
    fade = math.clamp(math.min(place, 4 - place), 0, 1)
    return fn.cast(value - value * strength * fade, dtype=types.UINT8)


def _wrap(values: Node, period: int) -> Node:
    return values - period * math.floor(values / period)


def add_color(images: Node, color: Node) -> Node:
    return images + color


def normalize(
    images: Node, mean: Fill, std: Fill, adds_channel: bool, mirror: Node, layout: str = "HWC"
) -> Node:
    return fn.crop_mirror_normalize(
        images, mean=mean, std=std, mirror=mirror, pad_output=adds_channel, output_layout=layout
    )


def fill_box(images: Node, start: Node, size: Node, fill: Node) -> Node:
    """The box has three axes, the last being the channels."""
    return fn.erase(images, anchor=start, shape=size, fill_value=fill, axis_names="WHC")


def fill_mask(images: Node, mask: Node, fill: Node) -> Node:
    return images * (mask ^ True) + fill * mask


def add_patch(images: Node, patch: Node, start: Node, size: Node) -> Node:
    """Add a small image, which a window that reaches beyond it brings to the full size."""
    return images + fn.slice(
        patch, start=start, shape=size, axes=(1, 0, 2), out_of_bounds_policy="pad"
    )


def to_planes(images: Node) -> Node:
    return fn.transpose(images, perm=(2, 0, 1))


def mix(planes: Node, partner: Node, share: Node, rows: Node, columns: Node) -> Node:
    """On CHW images: keep `share`, and nothing where the marked rows and columns cross."""
    own = share * (1 - rows * columns)
    return planes * own + fn.permute_batch(planes, indices=partner) * (1 - own)
