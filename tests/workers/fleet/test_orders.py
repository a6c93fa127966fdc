"""A real worker on a real Redis, with TLS and a password. The test plays the bot."""

import json
import subprocess

import pytest

from runners.settings import FleetSettings, read_settings
from tests.support import dilation
from tests.support.servers import certificate, redis_server
from tests.support.service import Worker, own_variables, whichop
from tests.support.waiting import alive, wait_for
from workers.contracts.messages import ORDER_TASK, Blob, Order, Presence, Reply, encode, new_token
from workers.contracts.subject import Assignment, Materials, Script, Subject, Target
from workers.fleet import Fleet
from workers.fleet.app import make_app
from workers.fleet.lease import Lease

pytestmark = pytest.mark.xdist_group("orders")


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis"), tls=True) as server:
        yield server


@pytest.fixture(scope="module")
def worker(broker, tmp_path_factory):
    with Worker(tmp_path_factory.mktemp("worker"), {"WHICHOP_BROKER_URL": broker.url}) as running:
        yield running


@pytest.fixture(scope="module")
def fleet(worker):
    fleet = Fleet(read_settings(FleetSettings, worker.variables))
    worker.wait_for(lambda: any(it.backends for it in fleet.workers(patient=False)), "a proof", seconds=600)
    return fleet


def order_of(**fields):
    return Order(token=new_token(), scope=new_token(), **fields)


def model_order():
    return order_of(materials=Materials(model_texts=(dilation.MODEL.format(width=3),)))


def answer(worker, fleet, order):
    return worker.wait_for(lambda: fleet.reply(order.token), "a reply")


def begin_endless(worker, fleet):
    """Gives the order, and the processes that are running its script."""
    order = order_of(materials=Materials(scripts=(Script(source=dilation.ENDLESS_SCRIPT),)))
    fleet.send(order)
    worker.wait_for(lambda: fleet.started(order.token), "the order to begin")
    worker.wait_for(lambda: len(worker.family()) > 2, "its sandbox")
    return order, worker.family()


def test_a_worker_offers_only_what_it_has_proved(fleet):
    (presence,) = fleet.workers()
    assert (presence.pools, presence.backends, presence.proving) == (("cpu",), ("onnxruntime",), ())


def test_an_order_sent_three_times_is_carried_out_once(worker, fleet):
    order, last = model_order(), order_of(materials=Materials())
    for each in (order, order, order, last):
        fleet.send(each)
    answer(worker, fleet, last)

    (reply,) = fleet.follow([order])
    assert reply.prepared.subjects[0].path in reply.files
    assert len(worker.logs("began an order", order=order.token[:8])) == 1


def test_a_long_order_keeps_its_lease_through_an_emptied_redis_and_stops_when_cancelled(worker, fleet):
    order, family = begin_endless(worker, fleet)
    waiting = model_order()
    fleet.send(waiting)
    assert fleet.follow([order, waiting]) == []
    assert fleet.waiting()["cpu"] == 1  # neither was sent again, and the worker reserved no second one

    fleet.redis.flushall()
    assert [presence.doing for presence in fleet.workers()] == ["prepare"]
    assert fleet.started(order.token)
    fleet.follow([order, waiting])
    fleet.cancel(order.token)

    assert answer(worker, fleet, waiting).prepared.subjects
    wait_for(lambda: not any(map(alive, family)), "the script to be killed")
    assert fleet.follow([order]) == [] and fleet.waiting()["cpu"] == 0


def test_what_can_never_work_is_answered_with_a_fault(worker, fleet):
    expired = order_of(materials=Materials(), files={"files/a": Blob("0" * 64, 1)})
    subject = Subject(kind="onnx", path="m.onnx", name="m.onnx")
    unknown = order_of(assignment=Assignment(subject=subject, target=Target(backend="nope"), pool="cpu"))
    broken, newer = model_order(), model_order()
    for order, change in ((newer, {"version": 2}), (broken, {"scope": ".."})):
        text = json.dumps(json.loads(encode(order)) | change)
        fleet.app.send_task(ORDER_TASK, (text,), queue="cpu", task_id=order.token)
    fleet.send(expired)
    fleet.send(unknown)

    assert "not a valid order" in answer(worker, fleet, broken).fault
    assert "no longer stored" in answer(worker, fleet, expired).fault
    assert "unknown backend 'nope'" in answer(worker, fleet, unknown).fault
    assert fleet.reply(newer.token) is None  # left for a worker that has been upgraded


def test_a_backend_that_fails_its_proof_is_left_to_a_worker_that_has_proved_it(broker, fleet, tmp_path):
    variables = {"WHICHOP_BROKER_URL": broker.url, "WHICHOP_CHROMIUM": str(tmp_path / "no-chromium")}
    subject = Subject(kind="onnx", path="m.onnx", name="m.onnx")
    order = order_of(assignment=Assignment(subject=subject, target=Target(backend="wonnx"), pool="browser"))
    able = Presence(name="able", pools=("browser",), backends=("wonnx",))

    with Worker(tmp_path, variables, pools=("browser",), backends=("wonnx",)) as unable:
        unable.wait_for(lambda: any("wonnx" in it.refused for it in fleet.workers()), "the refusal")
        fleet.announce(able)
        fleet.send(order)
        unable.wait_for(lambda: fleet.announce(able) or unable.logs("gave an order back"), "the hand-over")
        assert fleet.reply(order.token) is None
        fleet.withdraw(able.name)
        assert "WHICHOP_CHROMIUM" in answer(unable, fleet, order).fault


def test_only_the_first_answer_counts(fleet):
    token = new_token()
    for name in ("first", "second"):
        Lease(fleet, token, name).answer(Reply(token=token, fault=name))
    assert fleet.reply(token).fault == "first"


def test_an_answer_stops_every_worker_but_the_one_that_is_giving_it(fleet):
    token = new_token()
    holder, late = Lease(fleet, token, "holder"), Lease(fleet, token, "late")
    assert holder.claim() == 1 and not late.renew()
    holder.answer(Reply(token=token, fault="done"))
    assert holder.renew()
    holder.end()
    assert not late.renew()


def test_a_stopped_worker_gives_its_order_back_at_once_and_leaves_nothing(broker, worker, fleet):
    order, _ = begin_endless(worker, fleet)

    assert worker.stop() == 0

    assert fleet.workers(patient=False) == () and fleet.waiting()["cpu"] == 1
    assert Lease(fleet, order.token, "next").claim() == 1  # it does not count as a death
    assert not list((worker.data / "work").glob("worker-*"))
    assert broker.password not in worker.log_file.read_text()
    fleet.cancel(order.token)
    worker.start()
    worker.wait_for(lambda: fleet.workers(patient=False), "it to join again")


@pytest.mark.parametrize("mistake", ["password", "certificate"])
def test_a_worker_that_cannot_trust_or_enter_redis_says_so(broker, tmp_path, mistake):
    url, cause = {
        "password": (broker.url.replace(broker.password, "not-the-password"), "invalid username-password"),
        "certificate": (
            f"{broker.url.partition('=')[0]}={certificate(tmp_path)[0]}",
            "certificate verify failed",
        ),
    }[mistake]
    variables = own_variables(tmp_path) | {"WHICHOP_BROKER_URL": url}
    done = subprocess.run(whichop("worker", "--pool", "cpu"), env=variables, capture_output=True, text=True)
    assert done.returncode == 2 and len(done.stderr.splitlines()) == 1
    assert cause in done.stderr and "not-the-password" not in done.stderr
    # Celery's own connection checks too. A new one, since its pools are shared within a process.
    with pytest.raises(Exception, match=cause), make_app(url).connection_for_write() as connection:
        connection.connect()
