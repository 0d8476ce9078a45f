"""Other projects' own example manifests, planned against their real CRDs."""

import pytest
import yaml

from tests.support.cluster import install_crds


@pytest.fixture(scope="module", autouse=True)
def _real_crds(ecosystem, hub):
    crds = [crd for project in ("crossplane", "provider-kubernetes", "provider-sql") for crd in ecosystem.crds(project)]
    for crd in crds:
        crd["spec"].pop("conversion", None)
    install_crds(hub, *crds)


class Planned:
    def __init__(self, plan):
        self.steps = {step["ref"]: step for step in plan["steps"]}
        self.blockers = {blocker["ref"]: blocker for blocker in plan["blockers"]}
        self.notes = plan["notes"]

    def after(self, ref):
        return {wait["ref"]: wait["reason"] for wait in self.steps[ref]["after"]}


@pytest.fixture
def plan(ecosystem, hub, unwind, writes):
    """Applies the examples that match, and plans the deletion of them all."""

    def plan(*patterns, flags=(), expect=0):
        objects = [obj for pattern in patterns for obj in ecosystem.load(pattern)]
        for obj in objects:
            hub.api.apply(obj)
        result = unwind("plan", "-f", "-", "-o", "json", *flags, stdin=yaml.safe_dump_all(objects), expect=expect)
        assert writes() == []
        return Planned(result.json())

    return plan


def sql(kind, name):
    return f"{kind}.postgresql.sql.crossplane.io/{name}"


def test_provider_sql(plan):
    planned = plan("provider-sql/examples/*.yaml", expect=3)
    orphaned = {ref for ref, step in planned.steps.items() if step["action"] == "orphan"}
    assert orphaned == {
        *(sql("database", name) for name in ("db1", "db-observe")),
        *(sql("grant", name) for name in ("grant-postgres-an-owner-role", "grant-owner-role-privilege-connect")),
        sql("role", "ownerrole"),
    }
    config = sql("providerconfig", "default")
    assert planned.blockers.keys() == planned.steps.keys() - orphaned - {config}
    assert planned.after(config).keys() == planned.steps.keys() - {config}
    membership = sql("grant", "example-grant-role-membership")
    assert planned.after(sql("role", "parent-role")) == {membership: "named in spec.forProvider.memberOfRef"}
    assert sql("database", "db-owner-ref") in planned.after(sql("role", "ownerrole"))
    assert sql("grant", "example-grant-role-1-on-table") in planned.after(sql("database", "db1"))
    assert planned.notes == []


@pytest.mark.parametrize(
    ("example", "first", "then"),
    [
        ("depends-on-object", "object.kubernetes.crossplane.io/foo", "object.kubernetes.crossplane.io/bar"),
        ("depends-on-resource", "object.kubernetes.crossplane.io/foo", "default/configmap/bar"),
        ("patches-from-resource", "object.kubernetes.crossplane.io/foo", "default/configmap/bar"),
        (
            "namespaced-depends-on-object",
            "default/object.kubernetes.m.crossplane.io/foo",
            "default/object.kubernetes.m.crossplane.io/bar",
        ),
    ],
)
def test_provider_kubernetes(plan, example, first, then):
    planned = plan(
        *(f"provider-kubernetes/examples/{name}.yaml" for name in (example, "config")), flags=["--delete-data"]
    )
    assert "spec.references" in planned.after(then)[first]
    uses_config = first in planned.after("providerconfig.kubernetes.crossplane.io/kubernetes-provider")
    assert uses_config == (not example.startswith("namespaced"))


def test_a_usage_with_by(plan):
    planned = plan("crossplane/examples/with-by-*.yaml")
    user, usage = "default/configmap/using-resource", "default/usage.protection.crossplane.io/using-uses-used"
    assert planned.after("default/configmap/used-resource").keys() == {user, usage}
    assert planned.after(usage).keys() == {user}


def test_a_usage_with_a_reason(plan, unwind):
    [blocker] = plan("crossplane/examples/with-reason-*.yaml", expect=3).blockers.values()
    assert (blocker["reason"], "This resource is protected!" in blocker["message"]) == ("Protected", True)
    assert "protect-a-resource" in unwind("plan", "default/configmap/protected-resource", expect=3).output
