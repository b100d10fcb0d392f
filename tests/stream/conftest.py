import secrets
import subprocess
import time
from contextlib import ExitStack, closing

import msgspec
import pytest
from kafka import KafkaAdminClient, KafkaProducer

from shiphold.core.config.cluster import KafkaSettings
from shiphold.core.events import Outcome
from shiphold.stream.kafka import consumer
from shiphold.stream.kafka.offsets import Offsets
from shiphold.stream.kafka.shipper import Shipper
from shiphold.stream.spool_reader import SpoolReader
from tests.broker import Broker, missing
from tests.conftest import skip_outside_ci

PASSWORD = "pass-w0rd"
_LOGIN = "org.apache.kafka.common.security.{}LoginModule required {};"


@pytest.fixture(scope="session")
def certificates(program, tmp_path_factory):
    """NAME.pem and NAME.key, self-signed, for a broker, a client and a stranger."""
    folder = tmp_path_factory.mktemp("certificates")
    request = "req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    for name in ("broker", "client", "stranger"):
        names = f"-subj /CN={name} -addext subjectAltName=IP:127.0.0.1"
        arguments = f"{request} {names} -keyout {name}.key -out {name}.pem".split()
        subprocess.run(
            [program("openssl"), *arguments], cwd=folder, check=True, capture_output=True
        )
    return folder


@pytest.fixture(scope="session")
def guarded_broker(certificates, tmp_path_factory):
    """Open to all at `address`. Its other listeners want a login or a certificate, and ACLs."""
    if reason := missing():
        skip_outside_ci(reason)
    keystore = certificates / "keystore.pem"
    keystore.write_text("".join((certificates / f"broker.{e}").read_text() for e in ("key", "pem")))
    properties = {
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:root;User:CN=client",
        "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": keystore,
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": certificates / "client.pem",
        "listener.name.ssl.ssl.client.auth": "required",
        "group.min.session.timeout.ms": 1000,
    }
    users = " ".join(f'user_{name}="{PASSWORD}"' for name in ("root", "limited"))
    for listener in ("listener.name.sasl_plaintext", "listener.name.sasl_ssl"):
        properties[f"{listener}.plain.sasl.jaas.config"] = _LOGIN.format("plain.Plain", users)
        for scram in ("scram-sha-256", "scram-sha-512"):
            properties[f"{listener}.{scram}.sasl.jaas.config"] = _LOGIN.format("scram.Scram", "")
    listeners = ["SSL", "SASL_PLAINTEXT", "SASL_SSL"]
    with Broker(tmp_path_factory.mktemp("kafka"), listeners, properties) as broker:
        yield broker


class Spool:
    def __init__(self, folder):
        folder.mkdir()
        self.folder = folder

    def write(self, lines):
        (self.folder / f"{time.time_ns()}.jsonl").write_bytes(b"".join(x + b"\n" for x in lines))
        return sorted(lines)

    def write_events(self, count):
        """Returns their lines, sorted."""
        fields = {"time_us": 1, "received_us": 1, "name": "n", "value": 1}
        events = (Outcome(id=secrets.token_hex(8), user_id=f"u{n}", **fields) for n in range(count))
        return self.write([msgspec.json.encode(event) for event in events])


class Rig:
    """A topic and a group of a test's own. What it makes is closed after the test."""

    password = PASSWORD

    def __init__(self, broker, spool, stack):
        self.broker, self.spool, self._stack = broker, spool, stack
        self.topic = f"t-{secrets.token_hex(4)}"
        self.environ = {"PASSWORD": PASSWORD}

    def settings(self, listener="PLAINTEXT", **changes):
        given = {"brokers": [self.broker.addresses[listener]], "partitions": 2, "timeout": 30}
        return KafkaSettings(topic=self.topic, group=self.topic, **given | changes)

    def shipper(self, **changes):
        reader = SpoolReader(self.spool.folder)
        return self._keep(Shipper(reader, self.settings(**changes), self.environ))

    def source(self, **changes):
        return self._keep(consumer.KafkaSource(self.settings(**changes), self.environ))

    def offsets(self, **changes):
        return self._keep(Offsets(self.settings(**changes), self.environ))

    def admin(self):
        return self._keep(KafkaAdminClient(bootstrap_servers=self.broker.address))

    def producer(self, **options):
        return self._keep(KafkaProducer(bootstrap_servers=self.broker.address, **options))

    def create_topic(self, configs=None):
        wanted = {"num_partitions": 1, "replication_factor": 1, "configs": configs or {}}
        self.admin().create_topics({self.topic: wanted}, wait_for_metadata=True)

    def ship_events(self, count, **changes):
        lines = self.spool.write_events(count)
        assert self.shipper(**changes).ship()
        return lines

    def _keep(self, client):
        return self._stack.enter_context(closing(client))


@pytest.fixture
def spool(tmp_path):
    return Spool(tmp_path / "spool")


@pytest.fixture
def kafka(guarded_broker, spool, monkeypatch):
    monkeypatch.setattr(consumer, "FILL_SECONDS", 0.1)
    guarded_broker.start()
    with ExitStack() as stack:
        yield Rig(guarded_broker, spool, stack)


def batches(source):
    """Reads and acknowledges to the end."""
    taken = []
    while not (taken and taken[-1].reaches_end):
        taken.append(source.read())
        source.acknowledge(taken[-1])
    return taken


def drain(source):
    return sorted(line for batch in batches(source) for line in batch.lines)


def peek(source):
    """The first batch that has lines, not acknowledged."""
    while not (batch := source.read()).lines:
        source.acknowledge(batch)
    return batch
