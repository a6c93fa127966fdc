"""Indexing by several tensors, as one gather from their axes flattened."""

import torch


def getitem(input, index):
    index = index if isinstance(index, tuple) else (index,)
    axes = [at for at, one in enumerate(index) if not (isinstance(one, slice) and one == slice(None))]
    picks = [torch.tensor(index[at]) if isinstance(index[at], list) else index[at] for at in axes]
    whole = [torch.is_tensor(one) and one.dtype in (torch.int32, torch.int64) for one in picks]
    if not picks or False in whole or 0 in [one.dim() for one in picks]:
        return NotImplemented
    if axes[-1] - axes[0] >= len(axes):  # Apart, they go to the front.
        input = input.permute(axes + [axis for axis in range(input.dim()) if axis not in axes])
        axes = list(range(len(axes)))
    places = 0
    for axis, pick in zip(axes, picks):
        places = places * input.shape[axis] + torch.where(pick < 0, pick + input.shape[axis], pick)
    taken = input.flatten(axes[0], axes[-1]).index_select(axes[0], places.reshape(-1))
    return taken.reshape([*input.shape[: axes[0]], *places.shape, *input.shape[axes[-1] + 1 :]])
