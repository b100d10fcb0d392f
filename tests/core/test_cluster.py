import pytest

from shiphold.core.config.loading import parse_config
from shiphold.core.errors import InputError

BASE = 'models: {m: {url: "http://127.0.0.1:1/v1"}}\nroutes: {r: m}\n'
LOGIN = "sasl: PLAIN, username: u, password_env: SECRET"


def kafka(keys):
    return parse_config(f"{BASE}kafka: {{{keys}}}".encode()).kafka


def test_brokers_are_a_list_or_one_text_with_commas():
    expected = ("a:1", "[::1]:9092")
    assert kafka('brokers: "a:1, [::1]:9092"').brokers == expected
    assert kafka('brokers: ["a:1", "[::1]:9092"]').brokers == expected


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ("brokers: kafka", "host:port"),
        ('brokers: "kafka:65536"', "host:port"),
        ('brokers: "PLAINTEXT://kafka:9092"', "host:port"),
        ('brokers: "a:1", topic: "a b"', "kafka.topic"),
        ('brokers: "a:1", sasl: plain', "together"),
        ('brokers: "a:1", ca_file: ca.pem', "set `tls: true`"),
        ('brokers: "a:1", tls: true, key_file: a.key', "needs its `cert_file`"),
        (f'brokers: "localhost:1,a:1", {LOGIN}', "unencrypted"),
        ('brokers: "a:1", partition: 3', "Did you mean 'partitions'"),
    ],
)
def test_a_bad_kafka_section_is_refused_with_its_line(keys, reason):
    with pytest.raises(InputError, match=f"line 3: .*{reason}"):
        kafka(keys)


@pytest.mark.parametrize(
    "keys",
    [
        'brokers: "a:1", tls: true',
        'brokers: "127.0.0.1:1"',
        'brokers: "a:1", allow_cleartext_password: true',
    ],
)
def test_a_password_comes_from_the_environment_without_its_line_break(keys):
    settings = kafka(f"{keys}, {LOGIN}")
    assert (settings.sasl, settings.password({"SECRET": "a b\n"})) == ("plain", "a b")


def test_a_password_typed_in_place_of_its_variable_is_not_repeated():
    with pytest.raises(InputError, match="not the password") as refusal:
        kafka('brokers: "a:1", sasl: plain, username: u, password_env: "hunter-2!"')
    assert "hunter" not in str(refusal.value)
