"""Complex tensors as two real ones, and Fourier transforms of up to 4,096 points as matrices."""

import functools
import math

import torch
import torch.nn.functional as F

_MOST_POINTS = 4096


class _Pair:
    """Stands for a complex tensor until the module takes something real from it."""

    def __init__(self, real, imag):
        self.real, self.imag, self.shape = real, imag, real.shape

    def abs(self):
        return (self.real * self.real + self.imag * self.imag).sqrt()

    def angle(self):
        return torch.atan2(self.imag, self.real)

    def view_as_real(self):
        return torch.stack([self.real, self.imag], -1)

    def conj(self):
        return _Pair(self.real, -self.imag)

    def add(self, other):
        real, imag = _parts(other)
        return _Pair(self.real + real, self.imag + imag)

    def mul(self, other):
        real, imag = _parts(other)
        return _Pair(self.real * real - self.imag * imag, self.real * imag + self.imag * real)

    def __getitem__(self, index):
        return _Pair(self.real[index], self.imag[index])

    __add__ = __radd__ = add
    __mul__ = __rmul__ = mul

    @classmethod
    def __torch_function__(cls, function, types, args=(), kwargs=None):
        name, (first, *rest) = function.__name__, args
        if name.startswith("fft_"):
            return _fourier(name[4:], *args, **(kwargs or {}))
        if name in ("real", "imag"):
            return getattr(first, name)
        first = first if isinstance(first, cls) else cls(*_parts(first))
        return getattr(first, name)(*rest) if hasattr(first, name) else NotImplemented


def _parts(x):
    if isinstance(x, _Pair) or not torch.is_tensor(x) or x.is_complex():
        return x.real, x.imag
    return x, torch.zeros_like(x)


def _transform(x, dim, given, made, points, sign, scale, mirrored=False):
    """From the first `given` values to `made` values. `mirrored`: each stands for its conjugate too."""
    counts = [2 if mirrored and 0 < 2 * at < points else 1 for at in range(given)]
    cos, sin = (
        torch.tensor(
            [
                [wave(sign * 2 * math.pi * at * to / points) * count * scale for to in range(made)]
                for at, count in enumerate(counts)
            ],
            dtype=x.real.dtype,
        )
        for wave in (math.cos, math.sin)
    )
    real, imag = (part.narrow(dim, 0, given).transpose(dim, -1) for part in _parts(x))
    return _Pair((real @ cos - imag @ sin).transpose(dim, -1), (real @ sin + imag @ cos).transpose(dim, -1))


def _fourier(name, input, n=None, dim=None, norm=None, s=None):
    x, sizes = _Pair(*_parts(input)), s if n is None else n
    if name.endswith("fft"):
        sizes, dim = [sizes], [-1 if dim is None else dim]
    elif dim is None:
        dim = range(-2 if name.endswith("2") else -len(sizes or x.shape), 0)
    dims = [dim] if isinstance(dim, int) else list(dim)
    inverse = name.startswith("i")
    to_real, from_real = name.startswith(("irfft", "hfft")), name.startswith(("rfft", "ihfft"))
    for at, (dim, points) in enumerate(zip(dims, sizes or [None] * len(dims))):
        length, last = int(x.shape[dim]), at == len(dims) - 1
        mirrored = last and to_real
        points = int(points) if points not in (None, -1) else 2 * length - 2 if mirrored else length
        if points > _MOST_POINTS:
            return NotImplemented
        read, made = (points // 2 + 1 if half else points for half in (mirrored, last and from_real))
        scale = points**-0.5 if norm == "ortho" else 1 / points if inverse != (norm == "forward") else 1
        x = _transform(
            x, dim, read if read < length else length, made, points, 2 * inverse - 1, scale, mirrored
        )
    return x.real if to_real else x


def stft(
    input,
    n_fft,
    hop_length=None,
    win_length=None,
    window=None,
    center=True,
    pad_mode="reflect",
    normalized=False,
    onesided=None,
    return_complex=None,
    align_to_window=None,
):
    if input.is_complex() or align_to_window or (window is not None and window.is_complex()):
        return NotImplemented
    if center:
        input = F.pad(input.unsqueeze(0), (n_fft // 2, n_fft // 2), pad_mode)[0]
    window = torch.ones(win_length or n_fft) if window is None else window
    lacking = n_fft - int(window.shape[0])
    starts = torch.arange(0, input.shape[-1] - n_fft + 1, hop_length or n_fft // 4)
    frames = input.index_select(input.dim() - 1, (torch.arange(n_fft).unsqueeze(1) + starts).reshape(-1))
    frames = frames.reshape(*input.shape[:-1], n_fft, -1)
    frames = frames * F.pad(window, (lacking // 2, lacking - lacking // 2)).unsqueeze(1)
    pair = _fourier("fft" if onesided is False else "rfft", frames, None, -2, "ortho" if normalized else None)
    return pair if return_complex or pair is NotImplemented else pair.view_as_real()


def polar(abs, angle):
    return _Pair(abs * angle.cos(), abs * angle.sin())


def complex(real, imag):
    return _Pair(real + torch.zeros_like(imag), imag + torch.zeros_like(real))


def view_as_complex(input):
    return _Pair(input[..., 0], input[..., 1])


fft_fft = functools.partial(_fourier, "fft")
fft_fft2 = functools.partial(_fourier, "fft2")
fft_fftn = functools.partial(_fourier, "fftn")
fft_ifft = functools.partial(_fourier, "ifft")
fft_ifft2 = functools.partial(_fourier, "ifft2")
fft_rfft2 = functools.partial(_fourier, "rfft2")
fft_irfft = functools.partial(_fourier, "irfft")
fft_irfft2 = functools.partial(_fourier, "irfft2")
fft_irfftn = functools.partial(_fourier, "irfftn")
fft_hfft = functools.partial(_fourier, "hfft")
fft_ihfft = functools.partial(_fourier, "ihfft")
fft_ihfftn = functools.partial(_fourier, "ihfftn")
fft_rfft = functools.partial(_fourier, "rfft")
fft_rfftn = functools.partial(_fourier, "rfftn")
fft_ifftn = functools.partial(_fourier, "ifftn")
fft_hfft2 = functools.partial(_fourier, "hfft2")
fft_hfftn = functools.partial(_fourier, "hfftn")
fft_ihfft2 = functools.partial(_fourier, "ihfft2")
