"""The bot in the test's own process, on a real Redis and database and the fake GitHub.

The test turns the bot's queue by hand and plays the runner workers, so it chooses what happens when.
"""

import base64
import json
import shutil
import tempfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from msgspec.structs import replace
from sqlalchemy import select, update
from starlette.testclient import TestClient

from bot.github.client import App
from bot.service import tasks
from bot.service.context import Service
from bot.service.listener import serving
from bot.service.retries import TASKS
from bot.service.store.database import connect, migrate
from bot.service.store.tables import Base, Delivery
from bot.settings import load
from tests.support import results
from tests.support.github import FakeGitHub
from tests.support.waiting import wait_for
from workers.contracts import messages
from workers.contracts.observation import Observation, Run
from workers.contracts.subject import Prepared
from workers.fleet import Fleet


def report(shape="1, 6, 8, 8", more=""):
    script = f"import onnx, tvm\nfrom tvm.relax.frontend.onnx import from_onnx\n\nshape = [{shape}]\n"
    script += "model = onnx.helper.make_model(onnx.helper.make_graph([], 'g', [], []))\nfrom_onnx(model)"
    return f"Importing this model into TVM 0.26.0 fails with an error.\n\n```python\n{script}\n```\n{more}"


FEATURE_REQUEST = "### Describe the feature request\n\nIt would be great if TVM could import TFLite 3 models."
FILES = {
    "out/a/m.onnx": b"minimal",
    "out/a/m.npz": b"inputs",
    "out/a/r.py": b"repro",
    "out/a/w.py": b"rewrite",
}


def fails(assignment, **changes):
    name = assignment.target.backend
    changes = {"minimal": results.MINIMAL, "signature": "bad slope"} | changes
    rewrite = replace(results.REWRITE, backend=name)
    return results.attempt(name, "fails", results.finding(name, **changes), rewrite=rewrite).investigation


def passes(assignment):
    version = assignment.target.version or "1.0"
    run = Run(backend=assignment.target.backend, version=version, pool=assignment.pool, outcome="passes")
    return Observation(runs=(run,))


def usual(assignment):
    return fails(assignment) if assignment.asked else passes(assignment)


class _GitHub(FakeGitHub):
    """Delivers straight to the listener's application, before the act that caused it returns."""

    listener = None

    def emit(self, event, payload, wait=True):
        return super().emit(event, payload)

    def send(self, delivery):
        if self.listener:
            body, headers = self.signed(delivery)
            delivery.status = self.listener.post("/webhook", content=body, headers=headers).status_code
        return delivery.status


class _Fleet(Fleet):
    def workers(self, patient=False):
        """Announcements are made before the test starts, so there is no heartbeat to wait for."""
        return super().workers(patient=False)


class InlineService:
    def __init__(self, github, variables):
        self.github, self.variables = github, variables
        self.engine = connect(load(variables).database)
        self.restart()
        self.fleet.redis.flushall()
        self.join("cpu", "tvm")

    def restart(self, **settings):
        """A new bot on the same database. `settings` are named as the fields of Settings."""
        self.variables |= {f"WHICHOP_{name.upper()}": str(value) for name, value in settings.items()}
        loaded = load(self.variables)
        self.fleet = _Fleet(loaded)
        self.service = Service(loaded, self.engine, App(loaded), self.fleet)
        self.web = self.github.listener = TestClient(serving(self.service))

    def join(self, pool, *backends):
        self.fleet.announce(messages.Presence(name=pool, pools=(pool,), backends=backends))

    def rows(self, table):
        with self.service.session() as session:
            return session.scalars(select(table).order_by(table.id)).all()

    def change(self, table, *conditions, **values):
        with self.service.session() as session:
            session.execute(update(table).where(*conditions).values(values))
            session.commit()

    def stored_files(self):
        return [path for path in (self.service.settings.data_dir / "files").rglob("*") if path.is_file()]

    def _pop(self, queue):
        if text := self.fleet.redis.rpop(queue):
            message = json.loads(text)
            return message["headers"], json.loads(base64.b64decode(message["body"]))[0]
        return None

    def call(self, task, *arguments):
        self.fleet.app.tasks[task](*arguments)

    def work(self):
        """Runs the bot's queue until it is empty. Tasks that are to wait are lost, as in a restart."""

        def drained():
            while task := self._pop(messages.BOT_QUEUE):
                if not task[0]["eta"]:
                    self.call(task[0]["task"], *task[1])
            # The listener queues a delivery from a thread of its own.
            return not any(one.due_at and not (one.failures or one.crashes) for one in self.rows(Delivery))

        wait_for(drained, "the listener to queue its deliveries")

    def take(self, pool="cpu"):
        """The next order of a pool that is still wanted, once the bot has nothing left to do."""
        self.work()
        while task := self._pop(pool):
            order = messages.decode(task[1][0], messages.Order)
            if not self.fleet.redis.exists(f"whichop:cancelled:{order.token}"):
                return order
        return None

    def answer(self, order, investigate=usual, **fields):
        """Replies as a worker would, files and all."""
        if fields.keys() & {"fault", "prepared", "investigation"}:
            files = {}
        elif order.assignment:
            files, fields["investigation"] = (
                FILES | {"out/a/w.onnx": b"weights"},
                investigate(order.assignment),
            )
        else:
            files, fields["prepared"] = {results.MODEL.path: b"original"}, Prepared(subjects=(results.MODEL,))
        with tempfile.TemporaryDirectory() as folder:
            for name, content in files.items():
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_bytes(content)
            fields.setdefault("files", self.fleet.files.save(order.scope, Path(folder)))
        self.call(messages.REPLY_TASK, messages.encode(messages.Reply(token=order.token, **fields)))

    def run(self, investigate=usual, pool="cpu"):
        """Answers every order of a pool, and those that follow from it. Gives them."""
        taken = []
        while order := self.take(pool):
            self.answer(order, investigate)
            taken.append(order)
        return taken

    def sweep(self):
        """As if every wait were over."""
        for table in TASKS:
            self.change(table, table.due_at.is_not(None), due_at=0)
        self.call("bot.sweep")

    def recover(self, investigate=usual):
        """Sweeps and answers until nothing is due."""

        def finished():
            self.sweep()
            self.run(investigate)
            return not any(row.due_at is not None for table in TASKS for row in self.rows(table))

        wait_for(finished, "the sweep to finish everything", 60)


@contextmanager
def open_inline(folder, monkeypatch, broker_url, database):
    """`database` is an SQLite file to start from, or the address of a PostgreSQL database."""
    with _GitHub(folder) as github:
        variables = github.environment | {
            "WHICHOP_DATA_DIR": str(folder),
            "WHICHOP_BROKER_URL": broker_url,
            "WHICHOP_PUBLIC_URL": "http://testserver",
            "WHICHOP_LEASE_SECONDS": "900",
            "WHICHOP_DISK_FLOOR_GIB": "0.001",
            "WHICHOP_GITHUB_WAIT_SECONDS": "0.2",
            "WHICHOP_BISECT": "false",
        }
        if isinstance(database, Path):
            shutil.copy(database, folder / "whichop.sqlite")
        else:
            variables["WHICHOP_DATABASE_URL"] = database
            migrate(load(variables).database)
        inline = InlineService(github, variables)
        monkeypatch.setattr(tasks, "this_service", lambda: inline.service)
        monkeypatch.setattr(tasks, "_caught_up_to", 0)
        monkeypatch.setenv("WHICHOP_FETCH_ALLOW", "127.0.0.1")
        try:
            yield inline
        finally:
            with inline.engine.begin() as connection:
                for table in reversed(Base.metadata.sorted_tables):
                    connection.execute(table.delete())
            inline.engine.dispose()


@contextmanager
def download_site(folder):
    """Gives a function that publishes bytes under a name, and gives their address.

    The site answers 503 while the function's `down` is set.
    """

    class Handler(SimpleHTTPRequestHandler):
        def send_head(self):
            return self.send_error(503) if publish.down else super().send_head()

    folder.mkdir()
    server = ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder))
    server.handle_error = lambda *_: None  # the bot hangs up on what is too large
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()

    def publish(name, content):
        (folder / name).write_bytes(content)
        return f"{publish.url}/{name}"

    publish.down, publish.url = False, f"http://127.0.0.1:{server.server_port}"
    with server:
        try:
            yield publish
        finally:
            server.shutdown()
