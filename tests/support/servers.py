"""Real Redis, PostgreSQL and S3 servers on loopback, for a test's own use."""

import json
import os
import pwd
import secrets
import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
import redis

from tests.support import tools
from tests.support.waiting import wait_for
from workers.fleet.app import verified


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)]
        return [probe.getsockname()[1] for probe in probes]


def succeeds(action, errors):
    try:
        action()
    except errors:
        return False
    return True


class Server:
    """A process that can be killed and started again on the same port and data."""

    def __init__(self, command, log, ready, stop=signal.SIGKILL, **options):
        self._command = [str(word) for word in command]
        self._log, self._ready, self._stop, self._options = log, ready, stop, options

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, **self._options)
        wait_for(lambda: self.process.poll() is not None or self._ready(), self._log.read_text)
        assert self.process.poll() is None, self._log.read_text()

    def kill(self):
        self.process.send_signal(self._stop)
        self.process.wait()

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.kill()
            raise
        return self

    def __exit__(self, *_):
        self.kill()


def certificate(folder, name="localhost"):
    """A self-signed certificate for 127.0.0.1, and its key."""
    public, key = folder / f"{name}.crt", folder / f"{name}.key"
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1"]
    command += ["-nodes", "-days", "2", "-subj", f"/CN={name}", "-addext", "subjectAltName=IP:127.0.0.1"]
    subprocess.run([*command, "-keyout", key, "-out", public], check=True, capture_output=True)
    return public, key


def redis_server(folder, tls=False):
    """Has a password and forgets everything when it is killed. Its address is `.url`."""
    folder.mkdir(parents=True, exist_ok=True)
    (port,), password = free_ports(1), secrets.token_hex(12)
    command = ["redis-server", "--bind", "127.0.0.1", "--requirepass", password]
    command += ["--save", "", "--dir", folder]
    if tls:
        public, key = certificate(folder)
        command += ["--port", 0, "--tls-port", port, "--tls-auth-clients", "no"]
        command += ["--tls-cert-file", public, "--tls-key-file", key]
        url = f"rediss://:{password}@127.0.0.1:{port}/0?ssl_ca_certs={public}"
    else:
        command += ["--port", port]
        url = f"redis://:{password}@127.0.0.1:{port}/0"
    client = redis.Redis.from_url(verified(url), retry=None)
    server = Server(command, folder / "redis.log", lambda: succeeds(client.ping, redis.RedisError))
    server.url, server.password = url, password
    return server


def _postgres_programs():
    found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None)
    if not found:
        pytest.skip("PostgreSQL is not installed: `make test` installs it")
    return Path(found).resolve().parent


@contextmanager
def postgres():
    """The address of an empty database."""
    import psycopg

    programs, (port,), password = _postgres_programs(), free_ports(1), secrets.token_hex(12)
    # PostgreSQL refuses to run as root, and another user cannot enter pytest's folders.
    with tempfile.TemporaryDirectory(prefix="whichop-postgres-", dir="/tmp") as name:
        folder, options = Path(name), {"cwd": name}
        (folder / "password").write_text(password)
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            for path in (folder, folder / "password"):
                os.chown(path, nobody.pw_uid, nobody.pw_gid)
        command = [programs / "initdb", "-D", "data", "-U", "whichop", "--pwfile=password", "--no-sync"]
        command += ["--auth=scram-sha-256", "--encoding=UTF8", "--no-locale"]
        subprocess.run(command, check=True, capture_output=True, **options)
        url = f"postgresql://whichop:{password}@127.0.0.1:{port}/postgres"
        command = [programs / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", port, "-k", ""]

        def ready():
            return succeeds(lambda: psycopg.connect(url).close(), psycopg.OperationalError)

        with Server(command, folder / "log", ready, stop=signal.SIGQUIT, **options):
            yield url


def s3_server(folder, variables=None):
    """Has the bucket `whichop` and checks signatures. Its address, keys included, is `.url`."""
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    folder.mkdir(parents=True, exist_ok=True)
    key, secret = "whichop", secrets.token_hex(12)
    credentials = [{"accessKey": key, "secretKey": secret}]
    identity = {"name": key, "credentials": credentials, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    options = [
        f"-{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")
    ]
    ports = dict(zip(options, free_ports(len(options)), strict=True))
    # Debian has no small S3 server.
    weed = shutil.which("weed") or tools.conda("seaweedfs=4") / "weed"
    command = [weed, "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += [
        "-master.peers=none",
        "-volume.max=0",
        "-master.volumeSizeLimitMB=64",
        "-volume.minFreeSpace=0",
    ]
    command += ["-s3", "-s3.config=s3.json", "-s3.port.iceberg=0"]
    command += ["-s3.localSocket=s3.sock", "-filer.localSocket=filer.sock"]
    command += [f"{option}={port}" for option, port in ports.items()]
    endpoint = f"http://127.0.0.1:{ports['-s3.port']}"
    client = boto3.session.Session().client(
        "s3",
        endpoint_url=endpoint,
        region_name="us-east-1",
        aws_access_key_id=key,
        aws_secret_access_key=secret,
        config=Config(defaults_mode="standard", retries={"max_attempts": 0}),
    )

    def write():
        if not client.list_buckets().get("Buckets"):
            client.create_bucket(Bucket="whichop")
        client.put_object(Bucket="whichop", Key="ready", Body=b"1")

    def ready():
        return succeeds(write, (BotoCoreError, ClientError))

    server = Server(
        command, folder / "log", ready, cwd=folder, env={"HOME": str(folder), **(variables or {})}
    )
    server.grpc_port = ports["-s3.port.grpc"]
    server.url, server.secret = f"s3://{key}:{secret}@whichop/jobs?endpoint={endpoint}", secret
    return server
