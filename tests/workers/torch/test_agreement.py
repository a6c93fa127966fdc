"""What counts as torch's values."""

import numpy as np

from workers.torch.agreement import Outputs, agreement


def outputs(got, wanted, *roundings):
    def listed(values):
        return [np.asarray(values, "float32" if isinstance(values, list) else None)]

    return Outputs(listed(got), listed(wanted), [listed(one) for one in roundings])


def test_a_narrower_type_is_wrong_only_where_types_are_the_complaint():
    narrowed = outputs(np.int32([7]), np.int64(7))
    assert not agreement(narrowed, spreads=False).wrong
    assert "int32" in agreement(narrowed, spreads=False, typed=True).wrong
    assert agreement(outputs(np.float32([7.5]), np.int64([7])), spreads=False).wrong


def test_rounding_elsewhere_excuses_a_chain_of_calls_but_not_one_call():
    flipped = outputs([1, 3], [1, 2], [2, 2])
    assert agreement(flipped, spreads=True).rounding
    assert "3 instead of 2" in agreement(flipped, spreads=False).wrong


def test_an_overflow_is_wrong_even_where_only_finite_values_count():
    assert agreement(outputs([np.inf], [200], [200]), spreads=True, finite=True).wrong
    assert not agreement(outputs([0], [np.nan]), spreads=True, finite=True).wrong


def test_the_largest_float_stands_for_an_infinity_of_its_sign():
    largest = float(np.finfo("float32").max)
    assert not agreement(outputs([-largest], [-np.inf]), spreads=False).wrong
    assert agreement(outputs([largest], [-np.inf]), spreads=False).wrong
