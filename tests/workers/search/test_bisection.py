"""The search of releases, on made-up histories."""

import itertools

from hypothesis import given, settings
from hypothesis import strategies as st

from workers.search.bisection import Edge, edge, steady

seeded = settings(max_examples=150, derandomize=True, deadline=None)
histories = st.lists(st.sampled_from(["bad", "good", "unknown"]), max_size=40)


def search(states, hint=None):
    """Releases are named by their distance. Gives the edge and the releases that were installed."""
    tested = []

    def test(release):
        tested.append(release)
        return states[int(release)]

    return edge("-1", [str(place) for place in range(len(states))], test, hint), tested


@seeded
@given(st.integers(0, 40), st.integers(0, 40), st.sets(st.integers(0, 79), max_size=20), st.integers(0, 79))
def test_one_edge_is_found_as_exactly_as_the_untestable_releases_allow(bad, good, untestable, hint):
    states = ["unknown" if at in untestable else "bad" if at < bad else "good" for at in range(bad + good)]
    found, _ = search(states, str(hint))
    if states[-1:] == ["good"]:
        assert int(found.good) == states.index("good")
        assert int(found.bad) == max((at for at, state in enumerate(states) if state == "bad"), default=-1)
    assert all(states[int(release)] == "unknown" for release in found.untested)


@seeded
@given(histories, st.integers(0, 40))
def test_whatever_the_history_an_edge_is_real_and_nothing_is_installed_twice(states, hint):
    found, tested = search(states, str(hint))
    assert len(tested) == len(set(tested))
    assert found.bad == "-1" or states[int(found.bad)] == "bad"
    if found.good is None:
        assert "good" not in [states[int(release)] for release in tested]
    else:
        assert states[int(found.good)] == "good"
        assert set(states[int(found.bad) + 1 : int(found.good)]) <= {"unknown"}


@seeded
@given(st.integers(0, 8), st.integers(1, 20), st.integers(1, 20))
def test_a_bug_that_comes_and_goes_gives_the_nearest_edge(bad, extra, again):
    # Steps triple, so a stretch of good releases is seen when it is twice as long as it is far.
    found, _ = search(["bad"] * bad + ["good"] * (2 * bad + extra) + ["bad"] * again)
    assert found == Edge(str(bad - 1), str(bad))


@seeded
@given(st.integers(1, 20), st.integers(0, 20), st.lists(st.integers(0, 4), min_size=20, max_size=20))
def test_a_flaky_release_that_passes_a_few_times_is_not_taken_for_the_fix(bad, good, lucky):
    runs = {str(at): itertools.chain(["good"] * lucky[at], itertools.repeat("bad")) for at in range(bad)}
    test = steady(lambda release: next(runs[release]) if release in runs else "good", repeats=5)
    found = edge("-1", [str(at) for at in range(bad + good)], test)
    assert found == Edge(str(bad - 1), str(bad) if good else None)


def test_a_time_out_among_passes_is_no_fix():
    answers = iter(["good", "unknown"])
    assert edge("1.0", ["1.1"], steady(lambda _: next(answers), repeats=2)) == Edge("1.0", None)


def test_one_side_of_36_releases_takes_at_most_ten_installs():
    for count, bad in itertools.combinations_with_replacement(range(35, -1, -1), 2):
        for beyond in ("good", "unknown"):
            found, tested = search(["bad"] * bad + [beyond] * (count - bad))
            assert (found.bad, len(tested) <= 10) == (str(bad - 1), True)


def test_the_release_that_is_said_to_work_is_tried_first():
    _, tested = search(["bad"] * 20 + ["good"] * 15, hint="20")
    assert tested[0] == "20"
    assert max(map(int, tested)) == 20
