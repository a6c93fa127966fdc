"""Losses as their formulas. Those with weights or the old `size_average` and `reduce` are left."""

import functools

import torch


def _reduced(loss, reduction, others):
    if [one for one in others.values() if one is not None]:
        return NotImplemented
    return {"none": lambda: loss, "mean": loss.mean, "sum": loss.sum}[reduction]()


def _distance(first, second, p=2, eps=1e-6):
    return ((first - second + eps).abs() ** p).sum(-1) ** (1 / p)


def l1_loss(input, target, reduction="mean", **others):
    return _reduced((input - target).abs(), reduction, others)


def smooth_l1_loss(input, target, reduction="mean", beta=1.0, **others):
    gap = (input - target).abs()
    loss = torch.where(gap < beta, gap * gap / (2 * beta), gap - beta / 2) if beta else gap
    return _reduced(loss, reduction, others)


def kl_div(input, target, reduction="mean", log_target=False, **others):
    if log_target:
        loss = target.exp() * (target - input)
    else:
        loss = target * (torch.where(target == 0, torch.ones_like(target), target).log() - input)
    if reduction == "batchmean":
        return _reduced(loss / input.shape[0] if input.dim() else loss, "sum", others)
    return _reduced(loss, reduction, others)


def binary_cross_entropy(input, target, weight=None, reduction="mean", **others):
    yes, no = (torch.where(p == 0, torch.full_like(p, -100), p.log()) for p in (input, 1 - input))
    loss = (target - 1) * no - target * yes
    return _reduced(loss if weight is None else loss * weight, reduction, others)


def margin_ranking_loss(input1, input2, target, margin=0, reduction="mean", **others):
    return _reduced(((input2 - input1) * target + margin).relu(), reduction, others)


def hinge_embedding_loss(input, target, margin=1.0, reduction="mean", **others):
    loss = (margin - input).relu() * (target != 1).float() + input * (target != -1).float()
    return _reduced(loss, reduction, others)


def multilabel_soft_margin_loss(input, target, weight=None, reduction="mean", **others):
    loss = input.relu() - input * target + (1 + (-input.abs()).exp()).log()
    return _reduced((loss if weight is None else loss * weight).mean(-1), reduction, others)


def multi_margin_loss(input, target, p=1, margin=1.0, weight=None, reduction="mean", **others):
    if not input.dim():
        return NotImplemented
    right = (torch.arange(input.shape[-1]) == target.unsqueeze(-1)).float()
    loss = (input - (input * right).sum(-1, keepdim=True) + margin).relu() ** p * (1 - right)
    loss = loss if weight is None else loss * (weight * right).sum(-1, keepdim=True)
    return _reduced(loss.mean(-1), reduction, others)


def triplet_margin_with_distance_loss(
    anchor, positive, negative, *, distance_function=None, margin=1.0, swap=False, reduction="mean", **others
):
    distance = distance_function or _distance
    away = distance(anchor, negative)
    away = torch.minimum(away, distance(positive, negative)) if swap else away
    return _reduced((distance(anchor, positive) - away + margin).relu(), reduction, others)


def triplet_margin_loss(anchor, positive, negative, *, p=2, eps=1e-6, **settings):
    distance = functools.partial(_distance, p=p, eps=eps)
    return triplet_margin_with_distance_loss(
        anchor, positive, negative, distance_function=distance, **settings
    )


def huber_loss(input, target, reduction="mean", delta=1.0, **others):
    gap = (input - target).abs()
    return _reduced(torch.where(gap < delta, gap * gap / 2, (gap - delta / 2) * delta), reduction, others)


def soft_margin_loss(input, target, reduction="mean", **others):
    product = input * target
    return _reduced((-product).relu() + (1 + (-product.abs()).exp()).log(), reduction, others)


def binary_cross_entropy_with_logits(input, target, weight=None, reduction="mean", pos_weight=None, **others):
    surprise = (-input).relu() + (1 + (-input.abs()).exp()).log()
    loss = (1 - target) * input + (
        surprise if pos_weight is None else surprise * (1 + (pos_weight - 1) * target)
    )
    return _reduced(loss if weight is None else loss * weight, reduction, others)
