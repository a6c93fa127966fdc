"""Padding that wraps, mirrors, repeats or crops, as a gather along each axis."""

import torch


def _source(place, size, mode):
    if mode == "circular":
        return place % size
    if mode == "reflect":
        return -place if place < 0 else 2 * (size - 1) - place if place >= size else place
    return 0 if place < 0 else size - 1 if place >= size else place


def pad(input, pad, mode="constant", value=None):
    for at in range(len(pad) // 2):
        dim, before, after = input.dim() - 1 - at, int(pad[2 * at]), int(pad[2 * at + 1])
        size = int(input.shape[dim])
        if mode == "circular" and (before < 0 or after < 0):  # Torch crops before it wraps.
            input = input.narrow(
                dim, -before * (before < 0), size + before * (before < 0) + after * (after < 0)
            )
            size, before, after = int(input.shape[dim]), before * (before > 0), after * (after > 0)
        places = range(-before, size + after)
        if mode == "constant":
            input = torch.cat([input, torch.full_like(input.narrow(dim, 0, 1), value or 0)], dim)
            places = [place if 0 <= place < size else size for place in places]
        else:
            places = [_source(place, size, mode) for place in places]
        input = input.index_select(dim, torch.tensor(places, dtype=torch.int64))
    return input


def constant_pad_nd(input, widths, value=0):
    return pad(input, widths, "constant", value)
