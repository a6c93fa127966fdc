"""For TfIdfVectorizer on backends without it. Not for strings, or a dynamic number of tokens."""

from typing import Any

import numpy as np

from workers.rewrites.editing import Place, at_places, require
from workers.rewrites.idioms import join, rank, static, unsqueeze

FAMILY = "decomposition"
OPS = "TfIdfVectorizer"
COST = "it compares every n-gram of the input with every one of the pool"


@at_places
def ngrams_as_comparisons(at: Place) -> Any:
    """Replace the TfIdfVectorizer with comparisons and sums."""
    x, pool, slots = at.input(0), at.get("pool_int64s"), np.array(at.get("ngram_indexes"))
    require(pool)
    last, length = rank(at, x) - 1, static(at, x, -1)
    counts, columns, first = [], [], 0
    for n, flat in enumerate(np.split(pool, at.get("ngram_counts")[1:]), 1):
        grams, steps = flat.reshape(-1, n), range(1, 2 + at.get("max_skip_count") if n > 1 else 2)
        places = [range(i, i + n * step, step) for step in steps for i in range(length - (n - 1) * step)]
        if places and len(grams) and at.get("min_gram_length") <= n <= at.get("max_gram_length"):
            seen = unsqueeze(at, at.Gather(x, np.array(places), axis=last), [last + 1])
            hits = at.ReduceMin(at.cast(at.Equal(seen, grams), np.float32), axes=[last + 2], keepdims=0)
            counts.append(at.ReduceSum(hits, axes=[last], keepdims=0))
            columns.append(slots[first : first + len(grams), None])
        first += len(grams)
    require(counts)
    y = at.MatMul(join(at, counts, last), np.concatenate(columns) == np.arange(slots.max() + 1))
    if at.get("mode") == "IDF":
        y = at.Sign(y)
    return at.Mul(y, at.get("weights")) if at.get("weights") and at.get("mode") != "TF" else y
