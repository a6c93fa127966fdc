"""Each fault ends with exactly one correct comment. One real `whichop serve` suffers them all in turn."""

import itertools
import shlex
import signal
from contextlib import suppress

import onnx.parser
import psutil
import pytest
import redis

from runners.host import this_host
from runners.variables import HIDDEN
from tests.support import dilation
from tests.support.github import FakeGitHub
from tests.support.inline_service import download_site
from tests.support.service import Service
from tests.support.waiting import alive
from workers.fleet.client import BROKER_FILE
from workers.steps import entry

pytestmark = pytest.mark.xdist_group("faults")

WIDTHS = itertools.count(3)
POSTING = r"/issues/\d+/comments$"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Holds attachments. It is also the first package index, with no packages."""
    with download_site(tmp_path_factory.mktemp("site") / "files") as publish:
        yield publish


@pytest.fixture(scope="module")
def service(tmp_path_factory, site):
    folder = tmp_path_factory.mktemp("faults")
    index = {"UV_INDEX": f"{site.url}/simple", "UV_HTTP_RETRIES": "0"}
    with FakeGitHub(folder) as github, Service(github, folder, backends=(), variables=index) as running:
        yield running


@pytest.fixture
def github(service):
    yield service.github
    faults, service.github.faults = service.github.faults, []
    assert [fault for fault in faults if fault.times] == []  # every fault did strike


class Report:
    def __init__(self, service):
        self.service, self.width = service, next(WIDTHS)
        self.issue = service.github.repository().add(dilation.report(self.width), by=f"person-{self.width}")
        self._begun = len(self._investigations())

    def _investigations(self):
        return self.service.logs("began an order", step="investigate")

    def open(self):
        self.delivery = self.issue.emit("opened", self.issue.author)
        return self

    def freeze_its_worker(self):
        """Suspends it in the middle of the investigation, so that the fault surely falls there."""
        worker = self.service.child("cpu")
        began = self.service.wait_for(lambda: self._investigations()[self._begun :], "the investigation")[0]
        worker.suspend()
        assert not self.service.logs("answered an order", order=began["order"])
        return worker

    def meets(self, setback):
        self.service.wait_for(lambda: self.service.logs(setback=setback), f"the setback {setback}")
        assert self.issue.bodies == []

    def outlasts(self, site, setback):
        site.down = True
        try:
            self.open().meets(setback)
        finally:
            site.down = False
        self.ends_in_one_correct_comment()

    def ends_in_one_correct_comment(self):
        self.service.finish(self.issue.repository.full_name, self.issue.number)
        (comment,) = self.issue.bot_comments
        assert dilation.answers(comment, self.width), comment
        assert self.issue.created == 1


def test_deliveries_repeated_and_out_of_order(service, github):
    report = Report(service)
    url, github.webhook_url = github.webhook_url, None
    right, report.issue.data["body"] = report.issue.data["body"], dilation.report(999)
    opened = report.open().delivery
    report.issue.edit(right)
    edited, github.webhook_url = github.deliveries[-1], url

    assert [github.send(each) for each in (edited, opened, opened, edited)] == [202] * 4
    report.ends_in_one_correct_comment()
    written = list(report.issue.bodies)
    assert github.send(opened) == 202
    service.settle()
    assert report.issue.bodies == written


def test_a_worker_killed_mid_run(service, github):
    report = Report(service).open()
    worker = report.freeze_its_worker()
    family = worker.children(recursive=True)
    worker.kill()
    report.ends_in_one_correct_comment()
    assert not any(map(alive, family))


def test_a_download_site_that_is_down_for_a_while(service, github, site):
    report = Report(service)
    model = onnx.parser.parse_model(dilation.MODEL.format(width=report.width)).SerializeToString()
    report.issue.data["body"] = f"This model fails in onnxruntime 1.32.0: {site('net.onnx', model)}"
    report.outlasts(site, "download")


def test_a_package_index_that_is_down_for_a_while(service, github, site):
    report = Report(service)
    # Only the index can say that there is no such release, and that 1.32.0 is the nearest.
    report.issue.data["body"] = report.issue.data["body"].replace("1.32.0", "1.32.0rc77")
    for answer in this_host().cache.glob("releases/*rc77*"):
        answer.unlink()
    report.outlasts(site, "index")


def test_a_step_killed_under_a_worker_that_lives(service, github):
    worker, report = service.child("cpu"), Report(service).open()

    def step():
        with suppress(psutil.Error):
            return [one for one in worker.children(recursive=True) if one.cmdline()[3:4] == [entry.__name__]]

    service.wait_for(step, "a step")[0].kill()
    report.meets("killed")
    report.ends_in_one_correct_comment()
    assert alive(worker)


def test_the_bots_worker_killed_after_github_made_the_comment(service, github):
    bot = service.child("bot")
    github.fail("POST", POSTING, None, after=True, then=bot.kill)
    Report(service).open().ends_in_one_correct_comment()
    assert not alive(bot)


def test_redis_killed_mid_run_and_a_delivery_while_it_is_away(service, github):
    report = Report(service).open()
    worker, broker = report.freeze_its_worker(), service.child("redis")
    broker.suspend()
    meanwhile = Report(service).open()
    broker.kill()
    worker.resume()
    assert meanwhile.delivery.status == 202
    report.ends_in_one_correct_comment()
    meanwhile.ends_in_one_correct_comment()


def test_redis_emptied_of_a_running_order_and_a_waiting_one(service, github):
    report = Report(service).open()
    worker = report.freeze_its_worker()
    waiting = Report(service).open()
    service.wait_for(lambda: service.fleet.waiting()["cpu"], "the second order to be queued")
    service.fleet.redis.flushall()
    worker.resume()
    report.ends_in_one_correct_comment()
    waiting.ends_in_one_correct_comment()


def test_github_failing_in_every_way(service, github):
    limited = {"headers": {"Retry-After": "1"}, "message": "You have exceeded a secondary rate limit"}
    github.fail("GET", r"/issues/\d+$", 500)
    github.fail("POST", POSTING, 403, **limited)
    github.fail("POST", POSTING, 429, **limited, then=github.expire_tokens)
    github.fail("POST", POSTING, 502)
    first = len(github.requests)
    Report(service).open().ends_in_one_correct_comment()
    requests = github.requests[first:]
    posts = [request.at for request in requests if request.method == "POST" and "comments" in request.path]
    assert min(posts[1] - posts[0], posts[2] - posts[1]) >= 1  # it waited as it was told
    assert any(request.status == 401 for request in requests)


@pytest.mark.parametrize("status", [None, 502], ids=["connection-dropped", "5xx"])
def test_github_failing_after_it_has_made_the_comment(service, github, status):
    github.fail("POST", POSTING, status, after=True)
    Report(service).open().ends_in_one_correct_comment()


def test_a_job_that_kills_its_worker_every_time(service, github):
    issue = github.repository().add(
        f"onnxruntime fails:\n```python\n{dilation.ENDLESS_SCRIPT}```", by="unlucky"
    )
    before = len(service.logs("began an order"))
    issue.comment("/whichop rerun", by="unlucky")
    for start in (1, 2, 3):
        service.wait_for(lambda n=start: service.logs("began an order")[before + n - 1 :], f"start {start}")
        service.child("cpu").kill()

    service.settle()
    (comment,) = issue.bot_comments
    assert "a fault of ours" in comment and "3 times" in comment and "Reproduced" not in comment
    assert issue.created == 1


def test_the_listener_killed_mid_run_and_a_report_filed_while_it_is_down(service, github):
    report = Report(service).open()
    report.freeze_its_worker().kill()
    service.kill()
    missed = Report(service).open()
    assert missed.delivery.status == 0

    service.start()

    report.ends_in_one_correct_comment()
    missed.ends_in_one_correct_comment()


def test_health_metrics_and_status_tell_what_is_there(service):
    service.wait_for(lambda: service.get("/healthz").status_code == 200, "health")
    assert service.github.send(service.github.emit("ping", {"zen": "Hello"})) < 300
    metrics = service.get("/metrics").text
    for line in ('whichop_check{check="database"} 1.0', 'whichop_workers{pool="macos-arm"} 0.0'):
        assert line in metrics.splitlines()
    assert "whichop_webhook_seconds_count" in metrics
    status = service.run("status")
    assert (
        status.returncode == 0 and status.stdout.startswith("Healthy.") and "(cpu, whichop" in status.stdout
    )

    worker = service.child("cpu")
    worker.suspend()
    try:
        service.wait_for(lambda: service.get("/healthz").status_code == 503, "the silence to be noticed")
        assert service.get("/healthz").json()["checks"]["cpu_worker"] is False
    finally:
        worker.resume()


def test_runners_hold_no_secret_and_neither_does_the_log(service):
    variables = service.child("cpu").environ()
    assert not [name for name in variables if name.startswith(("WHICHOP_GITHUB", "WHICHOP_WEBHOOK"))]
    assert variables["WHICHOP_DATA_DIR"] != str(service.data)
    assert {str(service.data), str(service.github.key_file)} <= set(shlex.split(variables[HIDDEN]))

    broker = (service.fleet.settings.data_dir / BROKER_FILE).read_text().strip()
    password = broker.removeprefix("redis://:").partition("@")[0]
    with pytest.raises(redis.AuthenticationError):
        redis.Redis.from_url(broker.replace(f":{password}@", ""), retry=None).ping()
    log = service.log_file.read_text()
    assert len(service.logs()) == len(log.splitlines())
    assert not [
        secret for secret in (password, service.github.secret, *service.github.tokens) if secret in log
    ]


def test_a_second_serve_is_refused(service):
    same_folder = service.run("serve", "--port", 0)
    same_port = service.run("serve", "--port", service.url.rpartition(":")[2])
    assert (same_folder.returncode, same_port.returncode) == (2, 2)
    assert "another `whichop serve`" in same_folder.stderr and "cannot listen" in same_port.stderr


def test_a_clean_stop_mid_run_leaves_no_process_and_loses_nothing(service, github):
    report = Report(service).open()
    worker = report.freeze_its_worker()
    worker.send_signal(signal.SIGTERM)
    worker.resume()
    assert service.stop() == 0
    assert not (service.data / "broker-url").exists()
    service.start()
    report.ends_in_one_correct_comment()
