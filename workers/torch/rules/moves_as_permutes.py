"""Moves of axes, as `permute`, `transpose` and `flip`."""


def mT(input):
    return input.transpose(-2, -1)


def t(input):
    return input.transpose(0, 1) if input.dim() == 2 else input


def t_copy(input):
    return t(input).clone()


def H(input):
    return NotImplemented if input.is_complex() else t(input)


def movedim(input, source, destination):
    if isinstance(source, int):
        source, destination = [source], [destination]
    moved = {to % input.dim(): axis % input.dim() for axis, to in zip(source, destination)}
    rest = (axis for axis in range(input.dim()) if axis not in moved.values())
    return input.permute([moved[to] if to in moved else next(rest) for to in range(input.dim())])


def rot90(input, k=1, dims=(0, 1)):
    for _ in range(k % 4):
        input = input.flip(dims[1]).transpose(*dims)
    return input


def channel_shuffle(input, groups):
    batch, channels = input.shape[:2]
    return input.reshape(batch, groups, channels // groups, -1).transpose(1, 2).reshape(input.shape)


def pixel_unshuffle(input, downscale_factor):
    size, (height, width) = downscale_factor, (side // downscale_factor for side in input.shape[-2:])
    blocks = input.reshape(-1, height, size, width, size).permute(0, 2, 4, 1, 3)
    return blocks.reshape(*input.shape[:-3], -1, height, width)


def flipud(input):
    return input.flip(0)


def fliplr(input):
    return input.flip(1)


def mH(input):
    return NotImplemented if input.is_complex() else mT(input)


moveaxis = movedim
native_channel_shuffle = channel_shuffle
