"""For RNN, GRU and LSTM on backends without them. Only for up to 128 static steps."""

from typing import Any

from workers.rewrites.editing import Place, at_places, require
from workers.rewrites.idioms import END, MOST_UNROLLED, cut, full, join, rank, size, static, swap, unsqueeze

FAMILY = "decomposition"
OPS = "RNN GRU LSTM"


def recurrent_step(
    at: Place, x: str, state: list[str], weights: list[str], functions: list[str]
) -> list[str]:
    """The next hidden state, and for LSTM the next cell state."""
    h, width = state[0], static(at, state[0], 1)
    w, r, input_bias, hidden_bias, peepholes = weights

    def part(gates: str, index: int) -> str:
        return cut(at, gates, rank(at, gates) - 1, index * width, (index + 1) * width)

    outer, inner = at.Add(at.MatMul(x, w), input_bias), at.Add(at.MatMul(h, r), hidden_bias)
    both = at.Add(outer, inner)
    if at.node.op_type == "RNN":
        return [at.op(functions[0], both)]
    if at.node.op_type == "GRU":
        update, reset = at.op(functions[0], part(both, 0)), at.op(functions[0], part(both, 1))
        if at.get("linear_before_reset"):
            memory = at.Mul(reset, part(inner, 2))
        else:
            memory = at.Add(at.MatMul(at.Mul(reset, h), part(r, 2)), part(hidden_bias, 2))
        new = at.op(functions[1], at.Add(part(outer, 2), memory))
        return [at.Add(at.Mul(at.Sub(1, update), new), at.Mul(update, h))]

    def gate(index: int, cell: str) -> Any:
        seen = (
            at.Add(part(both, index), at.Mul(part(peepholes, index), cell))
            if peepholes
            else part(both, index)
        )
        return at.op(functions[0], seen)

    cell = at.Add(
        at.Mul(gate(2, state[1]), state[1]), at.Mul(gate(0, state[1]), at.op(functions[1], part(both, 3)))
    )
    return [at.Mul(gate(1, cell), at.op(functions[2], cell)), cell]


@at_places
def unroll_recurrence(at: Place) -> list[str]:
    """Unroll the {op} into MatMuls and activations."""
    op, layout = at.node.op_type, at.get("layout", 0)
    x, width, dtype = swap(at, at.input(0), 0, layout), static(at, at.input(2), 2), at.dtype(at.input(0))
    steps, directions = static(at, x, 0), static(at, at.input(1), 0)
    require(0 < steps <= MOST_UNROLLED and not any(map(at.get, ("clip", "input_forget", "activation_alpha"))))
    ragged = at.input(4) and (at.input(4) not in at.constants or set(at.get("sequence_lens")) != {steps})
    usual = {"RNN": ["Tanh"], "GRU": ["Sigmoid", "Tanh"], "LSTM": ["Sigmoid", "Tanh", "Tanh"]}[op]
    functions = [name.decode() for name in at.get("activations", [])] or usual * directions
    zeros, gates = full(at, [size(at, x, 1), width], 0, dtype), static(at, at.input(1), 1)
    results = []
    for d in range(directions):
        bias = at.Gather(at.input(3), d) if at.input(3) else full(at, [2 * gates], 0, dtype)
        weights = [swap(at, at.Gather(at.input(i), d), 0, 1) for i in (1, 2)]
        weights += [
            cut(at, bias, 0, 0, gates),
            cut(at, bias, 0, gates, END),
            at.input(7) and at.Gather(at.input(7), d),
        ]
        state = [at.Gather(at.input(i), d, axis=layout) if at.input(i) else zeros for i in (5, 6)]
        hidden = {}
        for t in range(steps)[:: -1 if d or at.get("direction") == "reverse" else 1]:
            old, state = (
                state,
                recurrent_step(at, at.Gather(x, t), state, weights, functions[d * len(usual) :]),
            )
            shown = state[0]
            if ragged:  # Past its end, a sequence keeps its state and shows zeros.
                going = unsqueeze(at, at.Greater(at.input(4), t), [1])
                shown = at.Where(going, shown, 0)
                state = [at.Where(going, new, kept) for new, kept in zip(state, old, strict=False)]
            hidden[t] = unsqueeze(at, shown, [0, 1])
        results.append(
            [join(at, [hidden[t] for t in range(steps)], 0), *(unsqueeze(at, s, [0]) for s in state)]
        )
    every, *last = zip(*results, strict=True)
    y = at.Transpose(join(at, every, 1), perm=[2, 0, 1, 3]) if layout else join(at, every, 1)
    return [y, *(swap(at, join(at, states, 0), 0, layout) for states in last)]
