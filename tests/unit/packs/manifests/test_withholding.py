import json

import pytest

from orchestrator.packs.manifests.withholding import withhold
from tests.support import manifests as m

VALUE = "hunter2"
APPLIED = "kubectl.kubernetes.io/last-applied-configuration"
SETTINGS = (
    *("password = X", "API_KEY=X", "token: X", "export GITHUB_TOKEN='X'", '"clientSecret": "X"', "secret_key = X"),
    *("db.pass=X", "<password>X</password>", "'password' => 'X'", "requirepass X", "Authorization: Bearer X"),
    *("password: !X", "aws_secret_access_key = X", "CREATE USER a IDENTIFIED BY 'X'", "url = ghp_XXX"),
)


def widget(spec, **options):
    return m.manifest("acme.io/v1", "Widget", "w", "shop", spec=spec, **options)


@pytest.mark.parametrize(
    "spec",
    [
        {"auth": {"rootPassword": VALUE}},
        {"password": {"value": VALUE}},
        {"env": [{"name": "DB_PASSWORD", "value": VALUE}]},
        {"env": [{"name": "SECRET_KEY", "value": VALUE}]},
        {"env": [{"name": "DATABASE_URL", "value": f"postgres://app:{VALUE}@db/app"}]},
        {"env": {"GITHUB_TOKEN": VALUE}},
        {"args": [f"--api-key={VALUE}"]},
        {"args": ["--password", VALUE]},
        {"config": f"user: app\npassword: {VALUE}\n"},
        {"key": f"-----BEGIN RSA PRIVATE KEY-----\n{VALUE}"},
        {"objects": [{"kind": "Secret", "stringData": {"k": VALUE}}]},
        {"yaml": f"kind: Secret\nstringData:\n  k: {VALUE}"},
        {"yaml": json.dumps({"data": {"k": VALUE}, "kind": "Secret"})},
        *({"config": f"a = 1\n{line}\n".replace("X", VALUE)} for line in SETTINGS),
        {"env": [{"name": "STRIPE_KEY", "value": VALUE}]},
        {"env": [{"name": "SENTRY_DSN", "value": VALUE}]},
        {"storage": {"accountKey": VALUE}},
        {"release": f"H4sIAAAAAAAC{VALUE}"},
    ],
)
def test_an_inline_value_is_withheld_from_the_object_and_its_copy(spec):
    obj = widget(spec, annotations={APPLIED: json.dumps(widget(spec))})
    assert withhold(obj)
    assert VALUE not in json.dumps(obj)

    since_removed = widget({}, annotations={APPLIED: json.dumps(widget(spec))})
    assert withhold(since_removed) == []
    assert VALUE not in json.dumps(since_removed)


@pytest.mark.parametrize(
    "spec",
    [
        {"passwordSecretRef": {"name": "db", "key": "password"}},
        {"existingSecret": "db", "data": [{"secretKey": "password"}]},
        {"env": [{"name": "DB_PASSWORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}]},
        {"env": [{"name": "URL", "value": "postgres://app:$(DB_PASSWORD)@db/app"}]},
        {"env": [{"name": "WEBHOOK_TLS_SECRET", "value": "tls"}, {"name": "USE_TOKEN", "value": "true"}]},
        {"args": ["--token-file=/run/token", "--use-token", "--verbose"]},
        {"automountServiceAccountToken": False, "url": "https://example.com:8443/a@b"},
        {"ref": {"kind": "Secret", "name": "db"}},
        {"config": "bypass: cache\npassword_file: /run/db\ntoken: ${TOKEN}\nauth:\n  enabled: true\n"},
    ],
)
def test_what_only_names_a_secret_is_kept_whole(spec):
    obj = widget(spec, annotations={APPLIED: json.dumps(widget(spec))})
    before = json.dumps(obj)
    assert (withhold(obj), json.dumps(obj)) == ([], before)


def test_a_config_map_loses_its_secret_settings_and_whatever_cannot_be_searched():
    data = {"secret": VALUE, "db.pass": VALUE, "colour": "green"}
    obj = m.configmap("settings", "shop", data=data, binaryData={"store.jks": VALUE})
    assert withhold(obj) == ["data.secret", "data.db.pass", "binaryData"]
    assert obj["data"] == {"colour": "green"}


def test_a_pack_s_secret_fields_are_withheld_wherever_they_lie():
    obj = widget({"sources": [{"values": VALUE, "url": "a"}], "a.b": VALUE}) | {"extra": VALUE}
    assert len(withhold(obj, ["spec.sources[*].values", 'spec["a.b"]', "extra", "spec.absent"])) == 3
    assert (obj["spec"], "extra" in obj) == ({"sources": [{"url": "a"}]}, False)
