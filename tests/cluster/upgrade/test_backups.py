"""The backups and receipts that 0.2.0 wrote are listed and restored."""

import base64
import gzip
from string import Template

import yaml

from tests.cluster.upgrade.capture_backups import STORED
from tests.support import manifests as m


def test_what_0_2_0_saved_comes_back(hub, ns, daemon_ns, unwind, tmp_path):
    api = hub.api
    cluster = api.get(m.namespace("kube-system"))["metadata"]["uid"]
    text = Template(STORED.read_text()).safe_substitute(cluster=cluster, ns=ns, daemon_ns=daemon_ns, state=tmp_path)
    stored = yaml.safe_load(text)
    for name, contents in stored["files"].items():
        path = tmp_path / "unwind" / "runs" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(contents)
    for secret in stored["secrets"]:
        packed = base64.b64encode(gzip.compress(secret.pop("stored").encode())).decode()
        api.create(secret | {"data": {"v1.json.gz": packed}})
    env = {"XDG_STATE_HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path / "no-key")}

    with_secrets, default = unwind("history", "-o", "json", env=env).json()
    assert (default["result"], with_secrets["options"]["backup"]) == ("done", "WithSecrets")
    assert f"{ns}/secret/default" in unwind("history", default["run"], env=env).stdout
    assert "saved without its values" in unwind("restore", default["run"], "--yes", env=env, expect=4).prose
    unwind("restore", "last", "--yes", env=env)
    unwind("restore", "teardown/captured", "-n", daemon_ns, "--yes", env=env)

    for name in ("default", "with-secrets", "teardown"):
        settings = api.get(m.configmap(name, ns))
        assert settings["data"] == {"colour": "grün"}
        assert settings["metadata"]["ownerReferences"][0]["uid"] == api.get(m.deployment(name, ns))["metadata"]["uid"]
    values = {secret["metadata"]["name"]: secret["data"] for secret in api.list("v1", "Secret", ns)}
    assert values == {name: {"password": "aHVudGVyMg=="} for name in ("with-secrets", "teardown")}
