"""What is deleted and when, and what a page gives away."""

import pytest
from msgspec.structs import replace

from bot.fetch import Gathered
from bot.service.store.tables import Case, Delivery, Erasure, History, Job, OrderRecord, Repository, Usage
from tests.support import dilation, results
from tests.support.inline_service import fails, report


def erased(inline):
    inline.recover()
    inline.sweep()
    return inline.stored_files() == inline.rows(Job) == inline.rows(OrderRecord) == inline.rows(History) == []


def page_of(inline):
    return f"/runs/{max(inline.rows(Job), key=lambda job: job.created_at).page}"


def test_deleting_an_issue_deletes_even_what_a_worker_stores_afterwards(inline, repository, attach):
    issue = repository.open(report(more=attach()))
    inline.answer(inline.take())
    running = inline.take()
    issue.delete()
    assert erased(inline) and inline.rows(Case) == []
    inline.answer(running)
    assert inline.stored_files() and erased(inline) and issue.bodies == []
    inline.change(Erasure, until=0)
    assert erased(inline) and inline.rows(Erasure) == []


def test_an_opened_event_that_comes_after_the_deletion_stores_nothing(inline, repository):
    issue = repository.add(report())
    issue.delete()
    issue.emit("opened")
    assert erased(inline) and inline.rows(Case) == []


@pytest.mark.parametrize(
    ("inline", "act"),
    [("postgresql", "uninstall"), ("sqlite", "uninstall"), ("sqlite", "deselect"), ("sqlite", "delete")],
    indirect=["inline"],
)
def test_uninstalling_deletes_that_installations_cases_only(inline, repository, act):
    other = inline.github.repository(installation=78)
    other.open(report())
    inline.run()
    theirs = inline.stored_files()
    repository.open(report())
    inline.run()
    getattr(repository, act)()
    assert not erased(inline) and inline.stored_files() == theirs
    assert [one.full_name for one in inline.rows(Repository)] == [other.full_name] and len(
        inline.rows(Job)
    ) == 1


def test_removing_an_attachment_deletes_it_and_the_comment_made_from_it(inline, repository, attach):
    issue = repository.open(f"This model crashes TVM: {attach()}")
    inline.run()
    issue.close()
    issue.edit("Never mind.")
    assert erased(inline) and issue.bot_comments == []


def test_deleting_the_comment_that_held_an_attachment_does_too(inline, repository, attach):
    issue = repository.open(report())
    inline.run()
    said = issue.comment(f"Here is the model: {attach()}")
    scope = inline.run()[0].scope
    issue.delete_comment(said, by="reporter")
    assert not erased(inline) and not any(scope in str(path) for path in inline.stored_files())
    assert issue.created == 1 and len(issue.bot_comments) == 1


@pytest.mark.parametrize("pasted", [dilation.report(3), report()], ids=["model", "script"])
def test_what_was_pasted_and_then_edited_out_is_withdrawn_even_if_someone_quoted_it(
    inline, repository, pasted
):
    issue = repository.open(pasted)
    inline.run()
    page = page_of(inline)
    issue.comment(pasted, by="bystander")
    issue.edit(f"Hello!\n\n{pasted}")
    assert inline.run() == [] and inline.web.get(page).status_code == 200 and issue.bot_comments
    issue.edit("onnxruntime fails. I have removed the model, which is confidential.")
    assert erased(inline) and issue.bot_comments == [] and inline.web.get(page).status_code == 404


def test_weights_that_are_replaced_are_withdrawn_and_the_comment_is_made_anew(inline, repository):
    issue = repository.open(dilation.report(3))
    scope, page = inline.run()[0].scope, page_of(inline)
    issue.edit(dilation.report(3).replace("1, 2, 3, 4", "0, 0, 0, 0"))
    assert not erased(inline) and not any(scope in str(path) for path in inline.stored_files())
    assert inline.web.get(page).status_code == 404
    assert (
        issue.created == 1 and page_of(inline) in issue.bot_comments[0] and "Run 2" in issue.bot_comments[0]
    )


def test_a_large_job_keeps_its_minimal_model_but_not_its_original(inline, repository, attach):
    inline.restart(kept_mib=0.1)
    repository.open(report(more=attach(size=200_000)))
    inline.recover()
    inline.sweep()
    assert sorted(path.read_bytes() for path in inline.stored_files()) == [
        b"inputs",
        b"minimal",
        b"repro",
        b"rewrite",
    ]
    assert inline.web.get(f"{page_of(inline)}/minimal.onnx").content == b"minimal"
    repository.issues[1].delete()
    assert erased(inline)


def test_files_expire_unless_a_digest_needs_them(inline, repository):
    repository.open(report())
    inline.run()
    expiring = page_of(inline)
    inline.github.repository().configure("digest: true").open(report())
    inline.run()
    inline.restart(files_expiry_days=1e-9)
    inline.change(Delivery, received_at=0)
    inline.change(Usage, at=0)
    inline.call("bot.tidy")
    assert inline.web.get(f"{page_of(inline)}/repro.py").content == b"repro"
    assert (
        inline.web.get(f"{expiring}/repro.py").status_code == 404 and "PRelu" in inline.web.get(expiring).text
    )
    assert inline.rows(Delivery) == inline.rows(Usage) == []


def test_a_page_hands_out_the_repro_but_neither_the_original_nor_the_rewritten_model(inline, repository):
    issue = repository.open(report())
    inline.run()
    page = page_of(inline)
    assert f"http://testserver{page}/minimal.onnx" in issue.bot_comments[0]
    script = inline.web.get(f"{page}/repro.py")
    assert script.content == b"repro" and script.headers["content-disposition"].startswith("attachment")
    assert inline.web.get(f"{page}/result.json").json()["verdict"] == "reproduced"
    for name in ("rewritten.onnx", "net.onnx", "files/net.onnx", "..%2Fwhichop.sqlite"):
        assert inline.web.get(f"{page}/{name}").status_code == 404
    # Workers know the job's id, so it must not open the page.
    for wrong in (inline.rows(Job)[0].id, "1", "%00"):
        assert inline.web.get(f"/runs/{wrong}").status_code == 404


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
def test_a_minimal_model_is_withheld_when_it_would_give_the_weights_away(inline, private, changes, served):
    inline.github.repository(private=private).open(report())
    inline.run(lambda assignment: fails(assignment, minimal=replace(results.MINIMAL, **changes)))
    assert (inline.web.get(f"{page_of(inline)}/minimal.onnx").status_code == 200) == served


@pytest.mark.parametrize("private", [False, True])
def test_a_repro_with_a_private_repositorys_weights_is_not_on_the_page(inline, private):
    inline.github.repository(private=private).open(report())
    minimal = replace(results.MINIMAL, reporters_weights=True)
    texts = {minimal.script: "weights = 271828"}
    inline.run(lambda assignment: replace(fails(assignment, minimal=minimal), texts=texts))
    assert ("271828" in inline.web.get(page_of(inline)).text) != private


def test_nothing_lists_a_private_repository_or_one_that_is_not_in_shadow_mode(inline, repository):
    late = repository.open(report())
    inline.run()
    listing = f"/shadow/{repository.full_name}"
    assert inline.web.get(listing).status_code == 404
    inline.restart(shadow=True)
    assert inline.web.get(listing).status_code == 200
    repository.make_private()
    repository.data["private"] = False
    late.emit("labeled", label=late.data["labels"])
    inline.run()
    assert inline.web.get(listing).text == inline.web.get("/shadow/no/such").text
    assert {inline.web.get(path).status_code for path in (listing, "/", "/runs", "/runs/")} == {404}
    repository.make_private(False)
    inline.run()
    assert inline.web.get(listing).status_code == 200


@pytest.mark.parametrize("written", ["huggingface.co/acme/net", "https://example.org/net\u200b.onnx"])
def test_a_link_that_was_tidied_when_it_was_read_is_not_taken_for_removed(
    inline, repository, monkeypatch, written
):
    monkeypatch.setattr("bot.fetch.gather", lambda *_, **__: Gathered())
    issue = repository.open(report(more=f"The model is at {written}"))
    inline.run()
    issue.comment("Any news?")
    assert inline.run() == [] and len(issue.bot_comments) == 1 and inline.rows(Job)[0].report.links
    issue.close()
    issue.edit("Never mind.")
    assert erased(inline)


@pytest.mark.parametrize("inline", ["postgresql"], indirect=True)
def test_an_address_with_a_nul_is_only_not_found(inline):
    assert {inline.web.get(path).status_code for path in ("/shadow/a/%00", "/runs/%00")} == {404}
