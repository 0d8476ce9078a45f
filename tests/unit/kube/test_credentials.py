import asyncio
import base64
import json
import os
import shlex
import subprocess
import sys
import tempfile

import pytest
import yaml

from orchestrator.kube.credentials import from_kubeconfig, from_secret
from orchestrator.kube.errors import CredentialsError
from orchestrator.kube.loader import service_account_loader
from tests.support.kubeconfigs import SECRET, encoded, kubeconfig, token
from tests.support.sandbox.certificates import Authority


def plugin(tmp_path, script):
    path = tmp_path / "plugin"
    path.write_text(f"#!/bin/sh\necho run >> {tmp_path}/runs\n{script}\n")
    path.chmod(0o755)
    return str(path)


def prints(**status):
    return f"echo {shlex.quote(json.dumps({'kind': 'ExecCredential', 'status': status}))}"


def runs(tmp_path):
    return len((tmp_path / "runs").read_text().split()) if (tmp_path / "runs").exists() else 0


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r\n"),
        lambda text: f"---\n{text}---\n",
        lambda text: json.dumps(yaml.safe_load(text), indent="\t"),
    ],
)
async def test_files_as_people_save_them(load, save):
    credentials = await load(save(kubeconfig(namespace="shop")))
    assert (credentials.server, credentials.namespace) == ("https://127.0.0.1:1", "shop")
    assert await token(credentials) == SECRET


async def test_the_first_file_wins_and_paths_are_relative_to_their_own_file(tmp_path, monkeypatch):
    (tmp_path / "sub").mkdir()
    (tmp_path / "a").write_text(kubeconfig({"token": "first"}))
    (tmp_path / "b").write_text(kubeconfig({"token": "second"}))
    (tmp_path / "sub/c").write_text(kubeconfig({"tokenFile": "token"}, name="two"))
    (tmp_path / "sub/token").write_bytes(b"\xef\xbb\xbfthird\r\n")
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(str(tmp_path / name) for name in ("none", "a", "b", "sub/c")))
    assert await token(await from_kubeconfig(None, None)) == "first"
    assert await token(await from_kubeconfig(None, "two")) == "third"
    with pytest.raises(CredentialsError, match="no context 'three'; its contexts: one, two"):
        await from_kubeconfig(None, "three")


async def test_the_service_account_is_used_only_when_no_kubeconfig_is_named(tmp_path, monkeypatch):
    with pytest.raises(CredentialsError, match="no kubeconfig at"):
        await from_kubeconfig(None, None)
    with pytest.raises(CredentialsError, match="not running in a cluster"):
        service_account_loader()
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "::1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "443")
    for name, content in {"token": "pod", "namespace": "ops\n", "ca.crt": Authority().certificate}.items():
        (tmp_path / name).write_text(content)
    credentials = await from_kubeconfig(None, None)
    assert (credentials.server, credentials.namespace, await token(credentials)) == ("https://[::1]", "ops", "pod")
    monkeypatch.setenv("POD_NAMESPACE", "preview")
    assert (await from_kubeconfig(None, None)).namespace == "preview"
    for named, used in ((None, "preview"), ("default", "default")):
        (tmp_path / "config").write_text(kubeconfig(namespace=named))
        assert (await from_kubeconfig(str(tmp_path / "config"), None)).namespace == used
    with pytest.raises(CredentialsError, match="cannot read kubeconfig"):
        await from_kubeconfig(str(tmp_path / "typo"), None)
    with pytest.raises(CredentialsError, match="no kubeconfig at"):
        await from_kubeconfig(None, "prod")


BAD = {
    "line 2: not valid YAML": f"users: []\ntoken: {SECRET}: x\n",
    "not a kubeconfig": SECRET,
    "sets no current-context": "",
    "not UTF-8": b"a: \xff" + SECRET.encode(),
    "nested more than": "[" * 100 + "]" * 100,
    "2 YAML documents": kubeconfig() + "---\n" + kubeconfig(),
    "defines user 'one' twice": kubeconfig() + "- {name: one, user: {token: other}}\n",
    "server is not an http": kubeconfig(cluster={"server": None}),
    "proxy is not an http": kubeconfig(cluster={"proxy-url": f"ftp://u:{SECRET}@127.0.0.1:1"}),
    "user name or password": kubeconfig(cluster={"server": f"https://u:{SECRET}@127.0.0.1:1"}),
    "in the clear": kubeconfig(cluster={"server": "http://cluster.invalid"}),
    "not base64": kubeconfig({"client-key-data": SECRET}),
    "PEM pair": kubeconfig({"client-key-data": base64.b64encode(SECRET.encode()).decode()}),
    "not a PEM certificate": kubeconfig(cluster={"certificate-authority-data": "YQ=="}),
    "line break": kubeconfig({"token": f"{SECRET}\nX-Other: 1"}),
    "needs a user too": kubeconfig({"as-groups": ["admins"]}),
    "cannot run credential plugin.*get it": kubeconfig({"exec": {"command": "./absent", "installHint": "get it"}}),
}


@pytest.mark.parametrize("cause", BAD)
async def test_a_bad_kubeconfig_names_the_cause_and_no_secret(load, cause):
    with pytest.raises(CredentialsError, match=cause) as caught:
        await load(BAD[cause])
    assert SECRET not in str(caught.value)
    assert "\n" not in str(caught.value)


async def test_as_replaces_the_whole_identity_in_the_file(load):
    text = kubeconfig({"as": "ann", "as-groups": ["admins"]})
    assert (await load(text)).impersonation == (("Impersonate-User", "ann"), ("Impersonate-Group", "admins"))
    assert (await load(text, impersonate="bob")).impersonation == (("Impersonate-User", "bob"),)


@pytest.mark.parametrize(("no_proxy", "used"), [("", True), ("192.0.2.0/24", False), ("a.invalid,192.0.2.7", False)])
async def test_proxy_variables(load, monkeypatch, no_proxy, used):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:2")
    monkeypatch.setenv("NO_PROXY", no_proxy)
    assert bool((await load(kubeconfig(cluster={"server": "https://192.0.2.7"}))).proxy) is used
    assert (await load(kubeconfig())).proxy is None


async def test_many_rejections_run_the_plugin_once(load, tmp_path):
    credentials = await load(kubeconfig({"exec": {"command": plugin(tmp_path, prints(token="t"))}}))
    stale = await credentials.auth()

    async def rejected():
        credentials.reject(stale)
        return await credentials.auth()

    fresh = await asyncio.gather(*(rejected() for _ in range(50)))
    assert runs(tmp_path) == 2
    assert stale not in fresh
    assert fresh[0].route is stale.route


async def test_an_expired_grant_is_renewed(load, tmp_path):
    command = plugin(tmp_path, prints(token="t", expirationTimestamp="2001-01-01T00:00:00Z"))
    credentials = await load(kubeconfig({"exec": {"command": command}}))
    plugin(tmp_path, prints(token="next"))
    async with asyncio.timeout(10):
        while await token(credentials) != "next":  # noqa: ASYNC110
            await asyncio.sleep(0.05)
    assert runs(tmp_path) == 2


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        (f"echo {SECRET}; echo log in first >&2; exit 3", "exited with status 3: log in first"),
        (f"echo {SECRET}", "did not print an ExecCredential"),
        (prints(), "neither a token nor"),
    ],
)
async def test_a_failing_plugin(load, tmp_path, script, cause):
    with pytest.raises(CredentialsError, match=cause) as caught:
        await load(kubeconfig({"exec": {"command": plugin(tmp_path, script), "interactiveMode": "Never"}}))
    assert SECRET not in str(caught.value)


@pytest.mark.parametrize("field", ["tokenFile", "client-key", "client-certificate", "certificate-authority"])
async def test_a_secret_reads_no_local_file(tmp_path, field):
    (tmp_path / "private").write_text(SECRET)
    entry = {field: str(tmp_path / "private")}
    with pytest.raises(CredentialsError, match=f"may not use {field},"):
        await from_secret(kubeconfig(entry, entry).encode(), allowed_commands=[])


@pytest.mark.parametrize(
    ("allowed", "args", "env", "accepted"),
    [
        ("{}", [], {}, True),
        ("{} token --name *", ["token", "--name", "arn:aws:iam::1:role/edge"], {}, True),
        ("PROFILE=* REGION=eu {}", [], {"PROFILE": "edge"}, True),
        ("", [], {}, False),
        ("*", [], {}, False),
        ("plugin", [], {}, False),
        ("{}", ["extra"], {}, False),
        ("{} token", ["other"], {}, False),
        ("{} *", ["--option"], {}, False),
        ("{} *", ["/a/path"], {}, False),
        ("{} *", ["a/../../path"], {}, False),
        ("{} *", ["file:///a/path"], {}, False),
        ("{} *", ["two words"], {}, False),
        ("{}", [], {"PATH": "bin"}, False),
        ("PROFILE=* {}", [], {"LD_PRELOAD": "x.so"}, False),
        ("REGION=eu {}", [], {"REGION": "us"}, False),
    ],
)
async def test_a_secret_runs_only_a_whole_allowed_command_line(tmp_path, allowed, args, env, accepted):
    command = plugin(tmp_path, prints(token="t"))
    variables = [{"name": name, "value": value} for name, value in env.items()]
    data = kubeconfig({"exec": {"command": command, "args": args, "env": variables}}).encode()
    loading = from_secret(data, allowed_commands=[allowed.format(command)])
    if accepted:
        assert await token(await loading) == "t"
    else:
        with pytest.raises(CredentialsError, match="no allowed command"):
            await loading
    assert runs(tmp_path) == accepted


async def test_a_secret_with_aliases_is_refused():
    with pytest.raises(CredentialsError, match="aliases"):
        await from_secret(b"a: &a {x: 1}\nb: {<<: [*a, *a]}\n", allowed_commands=[])


async def test_a_login_prompt_is_shown_while_the_plugin_waits(load, tmp_path, capfd):
    script = f"echo enter code 42 >&2; until [ -e {tmp_path}/done ]; do sleep 0.01; done; {prints(token=SECRET)}"
    async with asyncio.timeout(10), asyncio.TaskGroup() as tasks:
        loading = tasks.create_task(load(kubeconfig({"exec": {"command": plugin(tmp_path, script)}})))
        while "enter code 42" not in capfd.readouterr().err:  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        (tmp_path / "done").touch()
    assert await token(loading.result()) == SECRET
    assert capfd.readouterr() == ("", "")


async def test_the_stderr_of_a_secrets_plugin_is_never_shown(tmp_path, capfd):
    command = plugin(tmp_path, f"echo {SECRET} >&2; exit 1")
    with pytest.raises(CredentialsError, match=r"exited with status 1$"):
        await from_secret(kubeconfig({"exec": {"command": command}}).encode(), allowed_commands=[command])
    assert capfd.readouterr() == ("", "")


async def test_a_silent_plugin_is_ended(load, tmp_path, monkeypatch):
    monkeypatch.setattr("orchestrator.kube.plugin._TIMEOUT", 0.1)
    with pytest.raises(CredentialsError, match="gave no answer"):
        await load(kubeconfig({"exec": {"command": plugin(tmp_path, "exec sleep 60"), "interactiveMode": "Never"}}))


async def test_a_plugin_beside_the_kubeconfig_is_told_about_the_cluster(load, tmp_path):
    plugin(tmp_path, f'echo "$KUBERNETES_EXEC_INFO" > {tmp_path}/info; {prints(token="t")}')
    authority = {"certificate-authority-data": encoded(Authority().certificate)}
    await load(kubeconfig({"exec": {"command": "./plugin", "provideClusterInfo": True}}, authority))
    assert json.loads((tmp_path / "info").read_text())["spec"]["cluster"] == {
        "server": "https://127.0.0.1:1",
        **authority,
    }


async def test_of_several_credentials_kubectls_choice_is_used(load, tmp_path):
    (tmp_path / "token").write_text("from-file")
    user = {"token": "inline", "exec": {"command": plugin(tmp_path, prints(token="t"))}}
    assert await token(await load(kubeconfig(user))) == "inline"
    assert await token(await load(kubeconfig(user | {"tokenFile": "token"}))) == "from-file"
    assert await token(await load(kubeconfig({"token": "", "username": "a", "password": "b"}))) == "Basic YTpi"
    assert not runs(tmp_path)


async def test_the_current_context_is_the_first_files(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / name).write_text(kubeconfig(name=name))
    monkeypatch.setenv("KUBECONFIG", f"{tmp_path}/a{os.pathsep}{tmp_path}/b")
    assert (await from_kubeconfig(None, None)).context == "a"


async def test_a_client_key_is_written_to_no_folder(load, tmp_path, monkeypatch):
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    pair = Authority().client("ann")
    await load(kubeconfig({"client-certificate-data": encoded(pair.certificate), "client-key-data": encoded(pair.key)}))
    assert not list((tmp_path / "temp").iterdir())


def test_the_cli_does_not_import_the_slow_libraries():
    program = """
import importlib, pkgutil, sys, orchestrator.cli.commands as commands
for command in pkgutil.iter_modules(commands.__path__):
    if command.name in ("plan", "delete", "why", "doctor", "restore"):
        importlib.import_module(f"{commands.__name__}.{command.name}")
assert "orchestrator.kube.client" in sys.modules and not {"kubernetes_asyncio", "aiohttp"} & sys.modules.keys()
"""
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("policy", "refusal"),
    [
        ("aliases: []", None),
        ("credentialPluginPolicy: AllowAll", None),
        ("credentialPluginPolicy: DenyAll", "is forbidden by credentialPluginPolicy"),
        ("credentialPluginPolicy: Allowlist", "is forbidden"),
        ("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{command: other}]", "is forbidden"),
        ("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{command: plugin}]", None),
        ("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{name: FOLDER/plugin}]", None),
        ("credentialPluginAllowlist: [{command: other}]", "needs credentialPluginPolicy: Allowlist"),
        ("credentialPluginPolicy: denyall", "kuberc .* is wrong"),
        ("credentialPluginPolicy: [", "not valid YAML"),
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_a_plugin_that_kuberc_forbids_does_not_run(load, tmp_path, monkeypatch, policy, refusal, encoding):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    text = kubeconfig({"exec": {"command": plugin(tmp_path, prints(token="t"))}})
    kuberc = "apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n" + policy.replace("FOLDER", str(tmp_path))
    (tmp_path / ".kube").mkdir()
    (tmp_path / ".kube/kuberc").write_text(kuberc, encoding, newline="\r\n")
    if refusal:
        with pytest.raises(CredentialsError, match=refusal):
            await load(text)
        assert not runs(tmp_path)
        monkeypatch.setenv("KUBERC", "off")
    assert await token(await load(text)) == "t"
    monkeypatch.setenv("KUBERC", str(tmp_path / "typo"))
    with pytest.raises(CredentialsError, match="cannot read kuberc"):
        await load(text)
