"""The headline once a case has been run on other versions."""

from msgspec.structs import replace

from bot.render.history import Tried, headline_with
from tests.support.results import attempt, finding, judged
from workers.contracts.deviation import Deviation

OWN = Tried(version="0.26.0", outcome="fails")
FAILED = judged(attempt("tvm", "fails", finding(), newest=True))


def added(version, outcome, build=None):
    return Tried(version=version, outcome=outcome, build=build, added=True)


def lines(result, *history):
    return headline_with(result, history).splitlines()


def test_a_later_release_takes_back_what_was_said_of_the_newest():
    _, second, third = lines(FAILED, OWN, added("0.27.0", "passes"))
    assert (second, third) == ("Fails on 0.26.0, **fixed by 0.27.0**.", "Upgrade to get the fix.")
    assert "Upgrade" not in str(lines(FAILED, OWN, added("0.27.0", "passes"), added("0.28.0", "fails")))


def test_a_build_gets_no_credit_for_the_fix_of_a_release_before_it():
    fixed = Tried(version="0.27.0", outcome="passes")
    second = lines(FAILED, OWN, fixed, added("0.28.0+pr.0123abcd", "passes", "pr"))[1]
    assert "passes on pr" in second and "fixed by" not in second


def test_only_the_last_wheel_of_a_build_counts():
    wheels = added("0.26.0+pr.0123abcd", "passes", "pr"), added("0.26.0+pr.4567abcd", "fails", "pr")
    second = lines(FAILED, OWN, *wheels)[1]
    assert "still fails on pr" in second and "fixed by" not in second


def test_a_case_that_passed_tells_of_its_regression():
    passed = judged(attempt("tvm", "passes", newest=True))
    _, second = lines(passed, replace(OWN, outcome="passes"), added("0.27.0", "fails"))
    assert second == "Passes on 0.26.0, **fails on 0.27.0**."


def test_a_rebuilt_model_is_still_said_to_be_ours():
    rebuilt = replace(FAILED, deviations=(Deviation("rebuilt", "It was rebuilt."),))
    assert "not yours" in lines(rebuilt, OWN, added("0.27.0", "passes"))[0]
