import pytest

from orchestrator.core.graph.targets import Wanted, check_type_words, resolve_targets
from orchestrator.core.model.references import (
    Catalog,
    InputError,
    Ref,
    Type,
    UnknownType,
    escape_ref,
    parse_ref,
    split_list,
)
from tests.unit.core import kinds as k

SQL = Type("sql.example.com", "Server", "servers", True, "server", ("srv",))
DNS = Type("dns.example.com", "Server", "servers", True, "server")
CATALOG = Catalog([SQL, DNS, k.DEPLOYMENT, k.SECRET, Type("vault.example.com", "Secret", "secrets", True)])


@pytest.mark.parametrize(
    ("text", "ref"),
    [
        ("secret/creds", Ref("secret", "creds")),
        ("infra/servers.db.example.com/pg", Ref("servers.db.example.com", "pg", "infra")),
        ("edge:shop/deploy/web", Ref("deploy", "web", "shop", "edge")),
        ("edge:ns/shop", Ref("ns", "shop", "", "edge")),
        ("clusterrole/system:node", Ref("clusterrole", "system:node")),
    ],
)
def test_a_reference_is_read_and_written_back(text, ref):
    assert parse_ref(f" {text}\n") == ref
    assert str(ref) == text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("creds", "one or two slashes"),
        ("a/b/c/d", "one or two slashes"),
        (":cm/x", "not a cluster name"),
        ("Shop/cm/x", "not a namespace name"),
        ("/x", "not a type"),
        ("cm/", "not an object name"),
        ("cm/..", "not an object name"),
        ('cm/x"]', "not an object name"),
        ("cm/x\u200b", "not an object name"),
    ],
)
def test_a_wrong_reference_names_its_fault(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_ref(text)


def test_lists_split_on_commas_and_white_space():
    assert split_list(" a/b,,c/d \r\n\te/f, ") == ["a/b", "c/d", "e/f"]


@pytest.mark.parametrize("word", ["Deployment", "DEPLOYMENTS", "deploy", "deploy.apps", "deployments.v1.apps"])
def test_a_type_is_whatever_kubectl_accepts(word):
    assert CATALOG.resolve(word) is k.DEPLOYMENT


def test_an_ambiguous_type_lists_its_candidates():
    with pytest.raises(InputError, match=r"servers\.dns\.example\.com, servers\.sql\.example\.com"):
        CATALOG.resolve("server")
    assert CATALOG.resolve("server.sql") is CATALOG.resolve("srv") is SQL
    assert CATALOG.resolve("secret") is k.SECRET


def test_targets_take_defaults_and_come_once(world):
    assert [str(t) for t in world.targets("cm/x", "a/configmaps/x", "b/ns/y")] == ["a/configmap/x", "namespace/y"]


def test_a_wrong_target_is_bad_input(world):
    with pytest.raises(InputError, match="known: edge, hub"):
        world.targets("far:cm/x")
    with pytest.raises(UnknownType):
        world.targets("gadget/x")
    with pytest.raises(InputError, match="needs a namespace"):
        resolve_targets(world.graph, [Wanted("cm", "x")], "")
    with pytest.raises(UnknownType, match="pvcc"):
        check_type_words(world.graph.clusters.values(), ["pvc", "pvcc"])


def test_a_command_can_be_run_again_after_it_deleted_the_crd(world):
    plan = world.plan("gadget/x", "crd/gadgets.example.com")
    assert not plan.steps and not plan.blockers


@pytest.mark.parametrize("name", ["a b", "a,b", "x\"]; evil['{}", "\x1b[2J\n", "\u00e9\u00a0", "system:node", "$(id)"])
def test_an_escaped_reference_reads_back_as_the_same_name(name):
    (text,) = split_list(escape_ref(f"shop/role/{name}"))
    assert parse_ref(text) == Ref("role", name, "shop")
