import pytest

from orchestrator.core.model.plan import Action
from orchestrator.core.model.reasons import Reason
from orchestrator.core.model.references import Ref
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.unit.packs.ecosystem.landscape import Landscape, evidence, merged, patches, switched, switches

KUBECONFIG = m.secret("kubeconfig", "infra")


def named(name):
    return {"name": name}


def test_a_resource_goes_before_its_config_and_that_before_its_credentials():
    secret = m.secret("aws", "infra")
    config, bucket = p.provider_config(p.AWS_CONFIG, "default", secret), p.managed(p.BUCKET, "b")
    other = p.provider_config(p.OBJECT_CONFIG, "default")
    world = Landscape(secret, config, bucket, other)

    outcome = world.plan(secret, config, bucket, other, delete_data=True)
    outcome.assert_order(bucket, config, secret)
    assert "spec.credentials.secretRef" in evidence(outcome, secret)
    assert not outcome.waits(other, bucket)
    assert world.plan(config).reasons == world.plan(secret).reasons == [Reason.DEPENDENT]

    world.remove(bucket)
    assert world.plan(secret).reasons == []


def test_a_namespaced_resource_uses_the_kind_of_config_that_it_names():
    kind = p.Kind("aws.m.upbound.io/v1beta1", "ProviderConfig", True)
    shared_kind = p.Kind("aws.m.upbound.io/v1beta1", "ClusterProviderConfig", False)
    local, foreign, shared = kind("default", "shop"), kind("default", "other"), shared_kind("default")
    plain, particular = p.managed(p.RDS, "a", "shop"), p.managed(p.RDS, "b", "shop", config=local)
    objects = (local, foreign, shared, plain, particular)
    outcome = Landscape(*objects, kinds=[kind, shared_kind]).plan(*objects, delete_data=True)
    users = [[wait.record.name for wait in outcome.step(config).after] for config in (local, foreign, shared)]
    assert users == [["b"], [], ["a"]]


def test_references_find_their_kind_among_namesakes():
    role = p.managed(p.SQL_ROLE, "example")
    database = p.managed(p.SQL_DATABASE, "example", None, {"ownerRef": named("example")})
    grant = p.managed(p.SQL_GRANT, "example", None, {"databaseRef": named("example")})
    bucket = p.managed(p.BUCKET, "example")
    world = Landscape(role, database, grant, bucket)

    outcome = world.plan(role, database, grant, bucket, delete_data=True)
    outcome.assert_order(grant, database, role)
    assert not outcome.waits(bucket, grant)
    assert outcome.text == ""
    assert world.plan(role, database, retain=("database",)).action(role) is Action.KEEP


def test_nested_references_and_those_of_unknown_kind_still_order():
    subnet_kind = p.Kind("ec2.aws.upbound.io/v1beta1", "Subnet", False, p.MANAGED)
    subnet, bucket = p.managed(subnet_kind, "a"), p.managed(p.BUCKET, "logs")
    cluster = p.managed(p.EKS, "c", None, {"vpcConfig": [{"subnetIdRefs": [named("a")]}], "sinkRef": named("logs")})
    outcome = Landscape(subnet, bucket, cluster, kinds=[subnet_kind]).plan(subnet, bucket, cluster)
    outcome.assert_order(cluster, [subnet, bucket])
    assert "spec.forProvider.vpcConfig.subnetIdRefs" in evidence(outcome, subnet)


def test_ack_references_may_cross_namespaces():
    subnets, namesake = p.DB_SUBNETS("net", "infra"), p.DB_SUBNETS("net", "shop")
    password = m.secret("password", "shop")
    spec = {"dbSubnetGroupRef": {"from": p.place(subnets)}, "masterUserPassword": {"name": "password", "key": "k"}}
    objects = (db := p.db_instance("db", "shop", spec), subnets, namesake, password)
    outcome = Landscape(*objects).plan(*objects)
    outcome.assert_order(db, [subnets, password])
    assert not outcome.step(namesake).after


@pytest.mark.parametrize("secret_owner", ["composite", "cluster"])
def test_a_claim_takes_its_composite_whose_parts_go_in_order(secret_owner):
    world = Landscape()
    composite, claim = map(world.add, p.bound("stack-x", "stack"))
    child = {"owner": composite, "controller": True}
    cluster = world.add(p.managed(p.EKS, "c", secret=KUBECONFIG, **child))
    owner = composite if secret_owner == "composite" else cluster
    secret = world.add(m.secret("kubeconfig", "infra", owner=owner, controller=True))
    config = world.add(p.provider_config(p.RELEASE_CONFIG, "c", secret, **child))
    release = world.add(p.managed(p.RELEASE, "r", config=config, **child))

    assert set(world.plan(claim).reasons) == {Reason.NO_CONSENT}
    outcome = world.plan(claim, delete_data=True)
    assert outcome.reasons == []
    outcome.assert_order(claim, composite, release, config, [cluster, secret])
    assert patches(outcome, claim) == [{"metadata": {"annotations": {"crossplane.io/paused": "true"}}}]

    world.add(switched(composite, *switches(outcome, claim)))
    assert world.plan(claim, delete_data=True).reasons == []


@pytest.mark.parametrize("path", [("resourceRefs",), ("crossplane", "resourceRefs")])
def test_a_composite_finds_a_part_that_has_lost_its_owner_reference(path):
    spec = [p.reference(bucket := p.managed(p.BUCKET, "b")), {"apiVersion": "v1", "kind": "Secret"}]
    for key in reversed(path):
        spec = {key: spec}
    outcome = Landscape(bucket, composite := p.COMPOSITE("x", spec=spec)).plan(composite, delete_data=True)
    outcome.assert_order(composite, bucket)


def test_a_kept_composite_keeps_its_definition():
    kind = p.Kind("apiextensions.crossplane.io/v2", "CompositeResourceDefinition", False)
    definition = kind("xstacks", spec={"group": p.COMPOSITE.group, "names": {"kind": "XStack"}})
    world = Landscape(definition, composite := p.COMPOSITE("x"), kinds=[kind])
    assert world.plan(definition).reasons == [Reason.DEPENDENT]
    assert world.plan(definition, composite, retain=("xstack",)).action(definition) is Action.KEEP


def test_a_usage_orders_its_two_ends_and_can_be_deleted_by_itself():
    used, user = m.configmap("used", "shop"), m.configmap("user", "shop")
    world = Landscape(used)
    usage = world.add(p.usage("u", "shop", used, user, owner=world.add(user)))

    world.plan(used, user).assert_order(user, usage, used)
    assert world.ref(user) in {blocker.ref for blocker in world.plan(used).plan.blockers}
    alone = world.plan(usage)
    assert (alone.reasons, alone.action(user)) == ([], None)


def test_a_usage_without_by_protects_even_from_its_own_namespace():
    namespace, used = m.namespace("shop"), m.configmap("used", "shop")
    world = Landscape(namespace, used, p.usage("u", "shop", used))
    assert world.plan(used).reasons == [Reason.DEPENDENT]
    outcome = world.plan(namespace)
    assert outcome.reasons == [Reason.PROTECTED]
    assert "it holds the books" in outcome.text


def test_an_unresolved_selector_holds_every_match_under_the_same_controller():
    world = Landscape()
    child = {"owner": world.add(p.COMPOSITE("x")), "controller": True}
    ours, theirs = p.managed(p.BUCKET, "a", labels={"a": "b"}, **child), p.managed(p.BUCKET, "b", labels={"a": "b"})
    usage = p.usage("u", None, ours, user := p.managed(p.EKS, "user"), **child)
    selector = {"resourceRef": None, "resourceSelector": {"matchLabels": {"a": "b"}, "matchControllerRef": True}}
    world.add(ours, theirs, user, merged(usage, {"spec": {"of": selector}}))
    assert set(world.plan(ours, delete_data=True).reasons) == {Reason.DEPENDENT}
    assert world.plan(theirs, delete_data=True).reasons == []


def wrapping(manifest, config, **options):
    return p.managed(p.OBJECT, "wrapper", None, {"manifest": manifest}, config=config, **options)


@pytest.mark.parametrize("key", ["dependsOn", "patchesFrom"])
def test_object_references_and_their_defaults(key):
    config, source = p.provider_config(p.OBJECT_CONFIG, "c"), m.configmap("source", "shop")
    base = p.managed(p.OBJECT, "base")
    references = [{key: named("base")}, {key: p.reference(source)}]
    wrapper = wrapping(m.configmap("x", "shop"), config, spec={"references": references})
    world = Landscape(source, base, wrapper)
    world.plan(source, base, wrapper).assert_order(wrapper, [base, source])
    assert world.plan(source).reasons == [Reason.DEPENDENT]


@pytest.mark.parametrize("known_by", ["nothing", "credentials", "host", "cluster auth"])
def test_the_object_behind_an_object_is_in_the_plan_only_when_its_cluster_is_known(known_by):
    claim, config = m.pvc("data", "shop"), p.provider_config(p.OBJECT_CONFIG, "edge", KUBECONFIG)
    cluster = p.managed(p.EKS, "edge", secret=KUBECONFIG if known_by == "host" else None)
    world = Landscape(claim, KUBECONFIG, config, cluster, wrapper := wrapping(claim, config))
    if known_by == "cluster auth":
        world.add(p.managed(p.EKS_AUTH, "auth", None, {"clusterNameRef": named("edge")}, secret=KUBECONFIG))
    credentials = Ref("secret", "kubeconfig" if known_by == "credentials" else "other", "infra")
    world.see(cluster="edge", credentials=credentials, host=Ref(p.EKS.resource, "edge"))
    world.add(claim, cluster="edge")

    destroyed = {step.record.ref for step in world.plan(wrapper).plan.steps.values() if step.destroys}
    remote = set() if known_by == "nothing" else {"edge:shop/persistentvolumeclaim/data"}
    assert destroyed == {world.ref(wrapper), *remote}


def test_an_object_puts_its_manifest_back_and_can_leave_it_behind():
    settings, config = m.configmap("settings", "shop"), p.provider_config(p.OBJECT_CONFIG, "local")
    world = Landscape(settings, config, wrapper := wrapping(settings, config))
    assert world.plan(settings).reasons == [Reason.PUT_BACK]
    assert world.plan(wrapper, orphan=("objects.kubernetes.crossplane.io",)).action(settings) is None

    keeping = world.plan(wrapper, delete_data=True, retain=("configmap",))
    assert patches(keeping, wrapper) == [{"spec": {"deletionPolicy": "Orphan"}}]
    world.add(switched(wrapper, *switches(keeping, wrapper)))
    assert world.plan(wrapper, delete_data=True, retain=("configmap",)).plan.digest == keeping.plan.digest


def test_a_release_takes_what_helm_installed_for_it():
    config = p.provider_config(p.RELEASE_CONFIG, "local")
    release = p.managed(p.RELEASE, "r-x7", None, {"namespace": "shop"}, config=config)
    release["metadata"]["annotations"] = {"crossplane.io/external-name": "db"}
    ours, theirs = (
        m.pvc(name, "shop", annotations={"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": "shop"})
        for name in ("db", "web")
    )
    outcome = Landscape(config, release, ours, theirs).plan(release)
    assert outcome.step(ours).destroys
    assert outcome.action(theirs) is None


def test_why_quotes_the_provider():
    failed = {"conditions": [{"type": "Synced", "status": "False", "message": "BucketNotEmpty"}]}
    bucket = p.managed(p.BUCKET, "b", status=failed)
    bucket["metadata"]["deletionTimestamp"] = "2030-01-01T00:00:00Z"
    assert "BucketNotEmpty" in repr(Landscape(bucket).why(bucket))
