"""What is deleted and when, and what a page gives away."""

import pytest
from msgspec.structs import replace

from bot.fetch import Gathered
from bot.service.store.tables import Case, Delivery, Erasure, History, Job, OrderRecord, Repository, Usage
from tests.support import results
from tests.support.desk import fails, report


def erased(desk):
    desk.recover()
    desk.sweep()
    return desk.stored_files() == desk.rows(Job) == desk.rows(OrderRecord) == desk.rows(History) == []


def page_of(desk):
    return f"/runs/{max(desk.rows(Job), key=lambda job: job.created_at).page}"


def test_deleting_an_issue_deletes_even_what_a_worker_stores_afterwards(desk, repository, attach):
    issue = repository.open(report(more=attach()))
    desk.answer(desk.take())
    running = desk.take()
    issue.delete()
    assert erased(desk) and desk.rows(Case) == []
    desk.answer(running)
    assert desk.stored_files() and erased(desk) and issue.bodies == []
    desk.change(Erasure, until=0)
    assert erased(desk) and desk.rows(Erasure) == []


def test_an_opened_event_that_comes_after_the_deletion_stores_nothing(desk, repository):
    issue = repository.add(report())
    issue.delete()
    issue.emit("opened")
    assert erased(desk) and desk.rows(Case) == []


@pytest.mark.parametrize(
    ("desk", "act"),
    [("postgresql", "uninstall"), ("sqlite", "uninstall"), ("sqlite", "deselect"), ("sqlite", "delete")],
    indirect=["desk"],
)
def test_uninstalling_deletes_that_installations_cases_only(desk, repository, act):
    other = desk.github.repository(installation=78)
    other.open(report())
    desk.run()
    theirs = desk.stored_files()
    repository.open(report())
    desk.run()
    getattr(repository, act)()
    assert not erased(desk) and desk.stored_files() == theirs
    assert [one.full_name for one in desk.rows(Repository)] == [other.full_name] and len(desk.rows(Job)) == 1


def test_removing_an_attachment_deletes_it_and_the_comment_made_from_it(desk, repository, attach):
    issue = repository.open(f"This model crashes TVM: {attach()}")
    desk.run()
    issue.close()
    issue.edit("Never mind.")
    assert erased(desk) and issue.bot_comments == []


def test_deleting_the_comment_that_held_an_attachment_does_too(desk, repository, attach):
    issue = repository.open(report())
    desk.run()
    said = issue.comment(f"Here is the model: {attach()}")
    scope = desk.run()[0].scope
    issue.delete_comment(said, by="reporter")
    assert not erased(desk) and not any(scope in str(path) for path in desk.stored_files())
    assert issue.created == 1 and len(issue.bot_comments) == 1


def test_a_large_job_keeps_its_minimal_model_but_not_its_original(desk, repository, attach):
    desk.restart(kept_mib=0.1)
    repository.open(report(more=attach(size=200_000)))
    desk.recover()
    desk.sweep()
    assert sorted(path.read_bytes() for path in desk.stored_files()) == [
        b"inputs",
        b"minimal",
        b"repro",
        b"rewrite",
    ]
    assert desk.web.get(f"{page_of(desk)}/minimal.onnx").content == b"minimal"
    repository.issues[1].delete()
    assert erased(desk)


def test_files_expire_unless_a_digest_needs_them(desk, repository):
    repository.open(report())
    desk.run()
    expiring = page_of(desk)
    desk.github.repository().configure("digest: true").open(report())
    desk.run()
    desk.restart(files_expiry_days=1e-9)
    desk.change(Delivery, received_at=0)
    desk.change(Usage, at=0)
    desk.call("bot.tidy")
    assert desk.web.get(f"{page_of(desk)}/repro.py").content == b"repro"
    assert desk.web.get(f"{expiring}/repro.py").status_code == 404 and "PRelu" in desk.web.get(expiring).text
    assert desk.rows(Delivery) == desk.rows(Usage) == []


def test_a_page_hands_out_the_repro_but_neither_the_original_nor_the_rewritten_model(desk, repository):
    issue = repository.open(report())
    desk.run()
    page = page_of(desk)
    assert f"http://testserver{page}/minimal.onnx" in issue.bot_comments[0]
    script = desk.web.get(f"{page}/repro.py")
    assert script.content == b"repro" and script.headers["content-disposition"].startswith("attachment")
    assert desk.web.get(f"{page}/result.json").json()["verdict"] == "reproduced"
    for name in ("rewritten.onnx", "net.onnx", "files/net.onnx", "..%2Fwhichop.sqlite"):
        assert desk.web.get(f"{page}/{name}").status_code == 404
    # Workers know the job's id, so it must not open the page.
    for wrong in (desk.rows(Job)[0].id, "1", "%00"):
        assert desk.web.get(f"/runs/{wrong}").status_code == 404


@pytest.mark.parametrize(
    ("private", "changes", "served"),
    [
        (False, {"reporters_weights": True}, True),
        (False, {"reporters_weights": True, "nodes": 7}, False),
        (True, {"reporters_weights": True}, False),
        (True, {}, True),
        (False, {"model": "files/net.onnx"}, False),
        (False, {"model": "out/a/w.onnx"}, False),
    ],
)
def test_a_minimal_model_is_withheld_when_it_would_give_the_weights_away(desk, private, changes, served):
    desk.github.repository(private=private).open(report())
    desk.run(lambda assignment: fails(assignment, minimal=replace(results.MINIMAL, **changes)))
    assert (desk.web.get(f"{page_of(desk)}/minimal.onnx").status_code == 200) == served


def test_nothing_lists_a_private_repository_or_one_that_is_not_in_shadow_mode(desk, repository):
    late = repository.open(report())
    desk.run()
    listing = f"/shadow/{repository.full_name}"
    assert desk.web.get(listing).status_code == 404
    desk.restart(shadow=True)
    assert desk.web.get(listing).status_code == 200
    repository.make_private()
    repository.data["private"] = False
    late.emit("labeled", label=late.data["labels"])
    desk.run()
    assert desk.web.get(listing).text == desk.web.get("/shadow/no/such").text
    assert {desk.web.get(path).status_code for path in (listing, "/", "/runs", "/runs/")} == {404}
    repository.make_private(False)
    desk.run()
    assert desk.web.get(listing).status_code == 200


@pytest.mark.parametrize("written", ["huggingface.co/acme/net", "https://example.org/net\u200b.onnx"])
def test_a_link_that_was_tidied_when_it_was_read_is_not_taken_for_removed(
    desk, repository, monkeypatch, written
):
    monkeypatch.setattr("bot.fetch.gather", lambda *_, **__: Gathered())
    issue = repository.open(report(more=f"The model is at {written}"))
    desk.run()
    issue.comment("Any news?")
    assert desk.run() == [] and len(issue.bot_comments) == 1 and desk.rows(Job)[0].report.links
    issue.close()
    issue.edit("Never mind.")
    assert erased(desk)


@pytest.mark.parametrize("desk", ["postgresql"], indirect=True)
def test_an_address_with_a_nul_is_only_not_found(desk):
    assert {desk.web.get(path).status_code for path in ("/shadow/a/%00", "/runs/%00")} == {404}
