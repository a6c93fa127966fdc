"""From a report, through a fix confirmed on a build, to a later release that has the bug again."""

from runners import backends
from runners.environments.python import environment
from runners.host import this_host
from tests.bot.digest.test_end_to_end import SIGN
from tests.support.github import FakeGitHub
from tests.support.service import Service


def test_the_comment_is_right_at_each_step(tmp_path):
    """`Sign` is wrong in TVM 0.26.0 and 0.27.0. The build is a revert: the environment of 0.25.0."""
    builds = tmp_path / "builds.toml"
    variables = {"WHICHOP_NEWEST": "tvm@0.26.0", "WHICHOP_BUILDS_FILE": str(builds)}
    with environment(this_host(), backends.find("tvm").requirements("0.25.0")) as reverted:
        builds.write_text(f'[tvm.pr-123]\nenvironment = "{reverted.python.parents[1]}"')
    with (
        FakeGitHub(tmp_path) as github,
        Service(github, tmp_path, backends=(), variables=variables) as service,
    ):
        repository = github.repository().configure("digest: true\nlabels: true")
        issue = repository.open(SIGN.replace("0.25.0", "0.26.0"))

        def second_line():
            """Of a comment that still has its finding and its repro, under the same label."""
            service.settle()
            (comment,) = issue.bot_comments
            assert comment.startswith("**Reproduced on TVM 0.26.0:** `Sign` (`direction`) gives wrong values")
            assert "Minimal repro" in comment and issue.labels == {"whichop: reproduced"}
            return comment.splitlines()[1]

        service.finish(repository.full_name, 1)
        assert second_line() == "That is the newest release."

        issue.comment("/whichop rerun tvm@pr-132", by="maintainer")
        issue.wait_for_comment("no build named `pr-132`")
        issue.comment("/whichop rerun tvm@pr-123", by="maintainer")
        assert "Fails on 0.26.0, **fixed by pr-123 (`0.25.0+pr-123." in second_line()
        issue.close()
        confirmed = second_line()

        service.variables["WHICHOP_NEWEST"] = "tvm@0.27.0"
        retest = service.run("retest", repository.full_name, "--backend", "tvm@newest")
        assert retest.returncode == 1, retest.stderr
        assert retest.stdout.startswith("REGRESSION\t#1\tSign\tit passed on 0.25.0+pr-123.")
        assert second_line() == confirmed

        assert "this week's digest is #2" in service.run("digest").stdout
        assert second_line().startswith("Fails on 0.26.0, **fixed by pr-123")
        assert second_line().endswith("**fails again on 0.27.0**.")

    digest = repository.issues[2].data
    assert "1 regression" in digest["title"] and "1 comment posted, 0 withdrawn" in digest["body"]
    assert "#1 **(closed)**" in digest["body"] and "**fails on 0.27.0**. `Sign`" in digest["body"]
