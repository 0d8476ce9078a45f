"""The chart as Helm renders it, and the files that are generated from it."""

import json
import runpy
import subprocess
import tomllib

import msgspec
import pytest
import yaml

from orchestrator.daemon.settings import Settings, address, load_settings
from orchestrator.sandbox.binaries import binary
from tests.support.install import EVERY_OPTION
from tests.support.paths import ROOT

DEPLOY = ROOT / "deploy"
CHART = DEPLOY / "helm" / "unwind"
EVERYTHING = [f"{name}.enabled=true" for name in ("serviceMonitor", "prometheusRule", "networkPolicy")]
EVERYTHING += EVERY_OPTION
EVERYTHING += ["tls.secretName=serving", "notifications.secretName=slack", r"packs.a\.yaml=name: a"]


def template(*values):
    command = [binary("helm"), "template", "east", CHART, "--namespace=ops", *(f"--set={each}" for each in values)]
    return subprocess.run(command, capture_output=True, text=True)


def render(*values):
    done = template(*values)
    assert done.returncode == 0, done.stderr
    return {(obj["kind"], obj["metadata"]["name"]): obj for obj in yaml.safe_load_all(done.stdout) if obj}


def settings_of(objects, folder, name="east"):
    (folder / "daemon.yaml").write_text(objects["ConfigMap", name]["data"]["daemon.yaml"])
    return load_settings(str(folder / "daemon.yaml"), {})


def test_generated_files_are_current():
    expected = runpy.run_path(str(DEPLOY / "generate.py"))["generated"]()
    present = [path for folder in (CHART / "files", DEPLOY / "manifests") for path in folder.rglob("*.yaml")]
    present.append(DEPLOY / "crds" / "teardownrequests.yaml")
    assert {path: path.read_text() for path in present} == expected, "run `python deploy/generate.py`"
    listed = yaml.safe_load((DEPLOY / "kustomization.yaml").read_text())["resources"]
    assert {f"crds/{path.name}" for path in (DEPLOY / "crds").iterdir()} <= set(listed)


def test_the_chart_has_the_version_of_the_package():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    assert chart["appVersion"] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


def test_everything_is_labelled_and_only_requests_are_aggregated():
    objects = [*render(*EVERYTHING).values(), *yaml.safe_load_all((DEPLOY / "remote.yaml").read_text())]
    for obj in objects:
        assert obj["metadata"]["labels"]["app.kubernetes.io/name"] == "unwind"
        if any("aggregate-to" in key for key in obj["metadata"]["labels"]):
            assert [rule["resources"] for rule in obj["rules"]] == [["teardownrequests"]]
        assert not any("*" in rule["verbs"] for rule in obj.get("rules", ()))


def test_ports_and_paths_agree_with_the_settings(tmp_path):
    objects = render(*EVERYTHING)
    settings = settings_of(objects, tmp_path)
    [container] = objects["Deployment", "east"]["spec"]["template"]["spec"]["containers"]
    ports = {port["name"]: ("", port["containerPort"]) for port in container["ports"]}
    assert ports == {"http": address(settings.listen), "webhook": address(settings.webhook_listen)}
    assert (settings.namespace, settings.instance, settings.webhook_service) == ("ops", "east", "east")
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    assert settings.notification_url_file == f"{mounts['notifications']}/url"
    startup = container["startupProbe"]
    assert startup["httpGet"] == container["readinessProbe"]["httpGet"]
    assert startup["periodSeconds"] * startup["failureThreshold"] == 600
    assert objects["PrometheusRule", "east"]["spec"] == yaml.safe_load((DEPLOY / "alerts.yaml").read_text())
    [endpoint] = objects["ServiceMonitor", "east"]["spec"]["endpoints"]
    assert (endpoint["scheme"], endpoint["tlsConfig"]) == ("https", {"serverName": "east.ops.svc"})


def test_every_setting_is_a_value_or_set_by_the_chart():
    schema = json.loads((CHART / "values.schema.json").read_text())
    by_chart = {"namespace", "instance", "listen", "tls", "packs", "webhookListen", "webhookService", "webhookUrl"}
    by_chart |= {"notificationUrlFile", "confined"}
    settings = {field.encode_name for field in msgspec.structs.fields(Settings)}
    assert set(schema["properties"]["settings"]["properties"]) == settings - by_chart


@pytest.mark.parametrize("off", ["Off", "false"])
def test_the_guard_can_be_switched_off(off, tmp_path):
    assert settings_of(render(f"settings.guard={off}"), tmp_path).guard_mode == "Off"


def test_a_confined_install_says_so_to_the_daemon_and_to_the_uninstall_job(tmp_path):
    objects = render("namespaces={shop}")
    assert settings_of(objects, tmp_path).confined and settings_of(objects, tmp_path, "east-unguard").confined
    assert not settings_of(render(), tmp_path).confined


def test_rights_shrink_with_the_job(tmp_path):
    objects = render("rbac.writableGroups={apps}")
    rules = objects["ClusterRole", "east"]["rules"]
    assert not any("impersonate" in rule["verbs"] or "secrets" in rule["resources"] for rule in rules)
    assert [r["apiGroups"] for r in rules if "delete" in r["verbs"] and "resourceNames" not in r] == [
        ["apps"],
        ["unwind.dev"],
    ]
    assert not settings_of(objects, tmp_path).webhook_listen
    every = [rule for obj in objects.values() for rule in obj.get("rules", ())]
    assert not any({"escalate", "bind"} & set(rule["verbs"]) for rule in every)


def test_requests_take_only_service_accounts_only_where_asked_and_can_be_switched_off():
    def impersonation(*values):
        objects = render("requests.enabled=true", *values)
        return {
            (obj["metadata"].get("namespace"), *rule["resources"])
            for obj in objects.values()
            if "roleRef" in obj
            for rule in objects[obj["roleRef"]["kind"], obj["roleRef"]["name"]]["rules"]
            if "impersonate" in rule["verbs"]
        }

    assert impersonation() == {(None, "serviceaccounts")}
    assert impersonation("requests.namespaces={shop}") == {("shop", "serviceaccounts")}
    assert impersonation("namespaces={shop,lab}", "requests.namespaces={shop}") == {("shop", "serviceaccounts")}
    assert impersonation("requests.enabled=false") == set()
    assert not any(name.startswith("east-request") for _, name in render("requests.enabled=false"))


def test_a_network_policy_with_no_peers_does_not_open_the_http_port():
    spec = render("networkPolicy.enabled=true", "deferral.enabled=true")["NetworkPolicy", "east"]["spec"]
    assert spec["ingress"] == [{"ports": [{"port": "webhook"}]}]


@pytest.mark.parametrize(
    ("value", "named"),
    [
        ("replica=3", "replica"),
        ("settings.guard=enforce", "/settings/guard"),
        ("settings.listen=:80", "listen"),
        ("image.repository=example.com/unwind:1", "/image/repository"),
        ("packs.notes=text", "notes"),
        ("namespaces={Shop}", "/namespaces/0"),
        ("namespaces={shop},deferral.enabled=true", "cannot be combined with namespaces"),
    ],
)
def test_a_wrong_value_is_refused_by_name(value, named):
    done = template(value)
    assert done.returncode != 0
    assert named in done.stderr
