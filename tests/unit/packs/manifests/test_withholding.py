import json

import pytest

from orchestrator.packs.manifests.withholding import withhold
from tests.support import manifests as m

VALUE = "hunter2"
APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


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
    ],
)
def test_what_only_names_a_secret_is_kept_whole(spec):
    obj = widget(spec, annotations={APPLIED: json.dumps(widget(spec))})
    before = json.dumps(obj)
    assert (withhold(obj), json.dumps(obj)) == ([], before)
