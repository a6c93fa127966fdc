"""Embeddings that are clipped or pooled, as a gather and then the rest."""

import torch


def embedding_bag(
    input,
    weight,
    offsets=None,
    max_norm=None,
    mode="mean",
    per_sample_weights=None,
    include_last_offset=False,
    padding_idx=None,
    **of_training,
):
    if max_norm is not None or padding_idx is not None or include_last_offset or mode == "max":
        return NotImplemented
    rows = weight.index_select(0, input.reshape(-1))
    rows = rows if per_sample_weights is None else rows * per_sample_weights.reshape(-1, 1)
    if input.dim() == 2:
        rows = rows.reshape(*input.shape, -1)
        return rows.sum(1) if mode == "sum" else rows.mean(1)
    bags = (torch.arange(input.shape[0]).unsqueeze(1) >= offsets).float().sum(1) - 1
    members = (torch.arange(offsets.shape[0]).unsqueeze(1) == bags).to(rows.dtype)
    return members @ rows / (1 if mode == "sum" else members.sum(1, keepdim=True).clamp(min=1))
