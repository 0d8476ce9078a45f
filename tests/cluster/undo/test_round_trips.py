"""A delete and its undo leave the clusters as they were."""

import random
import shlex

import yaml

from tests.support import backends, providers, volumes, wait_for
from tests.support import manifests as m
from tests.support import providers_manifests as p
from tests.support.cluster import install_crds
from tests.support.daemon import API_VERSION, install_unwind
from tests.support.snapshots import Snapshot

ORPHAN = {"unwind.dev/policy": "Orphan"}


def undo(unwind, deleted, **options):
    """Runs the command that the delete ended with."""
    words = shlex.split(deleted.stdout.splitlines()[-1].partition("To undo: ")[2])
    assert words[:2] == ["unwind", "restore"]
    return unwind(*words[1:], "--yes", **options)


def test_the_demos_stack_comes_back_across_clusters(hub, edge, ns, edge_ns, cloud, cloud_operator, unwind, writes):
    here, there = cloud_operator(hub), cloud_operator(edge)
    server = here.provision(m.cloud_object("Server", "pg", ns))
    database = here.provision(
        m.cloud_object("Database", "orders", ns, "pg", ownerReferences=[m.owner_reference(server)])
    )
    app = there.provision(
        m.cloud_object("App", "web", ns, "orders", annotations={"unwind.dev/depends-on": "hub:database/orders"})
    )
    record = here.provision(
        m.cloud_object("Record", "www", ns, "web", annotations={"unwind.dev/depends-on": "edge:app/web"})
    )
    before = Snapshot([(hub, server), (hub, database), (edge, app), (hub, record)])
    deleted = unwind(
        "delete", f"{ns}/server/pg", "--cluster", "edge=edge", "--with-dependents", "--delete-data", "--yes"
    )
    assert (len(before.missing()), cloud.resources) == (4, {})

    run = deleted.stdout.split("unwind restore ")[1].split()[0]
    writes.reset()
    assert "--cluster edge=CONTEXT" in unwind("restore", run, "--yes", expect=3).output
    assert "another cluster" in unwind("restore", run, "--yes", "--cluster", "edge=hub", expect=3).output
    assert writes() == []

    shown = undo(unwind, deleted, expect=4).stdout
    assert "Data was destroyed" in shown
    assert [write.name for write in writes(verb="create")] == ["pg", "orders", "web", "www"]
    before.assert_as_it_was()


def test_a_namespace_comes_back_and_controllers_make_their_own(hub, ns, unwind, kubectl, writes):
    group, api = f"{m.unique()}.example.com", hub.api
    (definition,) = install_crds(hub, m.crd(group, "Widget"))
    api.patch(m.service_account("default", ns), {"imagePullSecrets": [{"name": "registry"}]})
    kubectl("apply", "-f", "-", stdin=yaml.safe_dump(m.configmap("applied", ns, data={"a": "b"})))
    claim = api.create(m.pvc("data", ns))
    volume = api.create(volumes.volume(m.unique(), claim))
    wait_for(lambda: api.get(claim)["status"]["phase"] == "Bound", "the claim to be bound")
    done = api.create(m.job("done", ns) | {"spec": m.job("done", ns)["spec"] | {"completions": 0}})
    wait_for(lambda: api.get(done).get("status", {}).get("conditions"), "the Job to finish")
    objects = [
        *(m.namespace(ns), m.service_account("default", ns), m.configmap("applied", ns), claim, volume),
        m.named(definition["apiVersion"], definition["kind"], definition["metadata"]["name"]),
        api.apply(m.manifest(f"{group}/v1", "Widget", "w", ns, spec={"size": 1})),
        api.create(m.secret("creds", ns, {"password": "hunter2"})),
        api.create(m.deployment("web", ns, pod_spec=volumes.mounting(claim))),
        api.create(m.service("web", ns)),
        api.create(m.pod("bare", ns)),
    ]
    api.create(m.job("running", ns))
    before = Snapshot((hub, obj) for obj in objects)

    targets = (f"namespace/{ns}", f"crd/widgets.{group}")
    deleted = unwind("delete", *targets, "--orphan", "pvc", "--yes")
    assert api.get(volume)["spec"]["persistentVolumeReclaimPolicy"] == "Retain"
    writes.reset()
    undo(unwind, deleted)

    before.assert_as_it_was()
    assert api.get(volume)["spec"]["claimRef"]["uid"] == api.get(claim)["metadata"]["uid"]
    created = {(write.resource, write.name) for write in writes(verb="create")}
    assert {name for resource, name in created if resource in ("pods", "replicasets", "jobs")} == {"bare", "running"}
    writes.reset()
    undo(unwind, deleted)
    assert writes() == []


def test_an_orphan_is_adopted_and_a_destroyed_volume_is_said_to_be_empty(hub, ns, unwind, controller):
    api = hub.api
    install_unwind(hub)
    install_crds(hub, p.BUCKET.crd())
    claim = api.create(m.pvc("lost", ns))
    volume = api.create(volumes.volume(m.unique(), claim, finalizers=[volumes.ERASE_FINALIZER]))
    wait_for(lambda: api.get(claim)["status"]["phase"] == "Bound", "the claim to be bound")
    controller(hub, p.BUCKET.api_version, p.BUCKET.kind, provider := providers.Crossplane(hub))
    bucket = api.apply(p.managed(p.BUCKET, m.unique(), None, {"region": "eu-west-1"}, annotations=ORPHAN))
    wait_for(lambda: api.get(bucket).get("status", {}).get("conditions"), "the provider to report")
    before, cloud = Snapshot([(hub, bucket)]), dict(provider.cloud)
    running = unwind.start(
        "delete", f"{ns}/pvc/lost", f"buckets/{bucket['metadata']['name']}", "--delete-data", "--yes"
    )
    wait_for(lambda: not api.find(claim), "the claim to go")
    api.patch(volume, {"metadata": {"finalizers": None}})
    api.delete(volume)
    assert running.wait() == 0
    assert len(api.list(API_VERSION, "Remnant")) == 1

    shown = unwind("restore", running.output.split()[-1], "--yes", expect=4).stdout

    before.assert_as_it_was()
    wait_for(lambda: api.get(bucket).get("status", {}).get("conditions"), "the provider to report")
    assert (provider.cloud, api.list(API_VERSION, "Remnant")) == (cloud, [])
    assert shown.index("EMPTY") < shown.index("Created")
    assert "volumeName" not in api.get(claim)["spec"]
    assert not api.find(volume)


def random_stack(rng, planes, ns, prefix):
    """ConfigMaps that need, own and control earlier ones. Some are retained, and some share a part with a bystander."""
    made, targets = [], []
    for number in range(rng.randint(10, 16)):
        plane, name, owners = rng.choice(planes), f"{prefix}-{number}", []
        beside = [obj for where, obj in made if where is plane]
        if beside and rng.random() < 0.6:
            owners = rng.sample(beside, min(len(beside), rng.choice((1, 1, 2))))
        needs = [] if owners else rng.sample(made, min(len(made), rng.randint(0, 2)))
        obj = m.configmap(
            name,
            ns,
            data={"n": str(rng.random())},
            depends_on=", ".join(f"{where.name}:cm/{each['metadata']['name']}" for where, each in needs),
            annotations={"unwind.dev/policy": "Retain"} if owners and rng.random() < 0.2 else None,
        )
        controlled = len(owners) == 1 and rng.random() < 0.5
        obj["metadata"]["ownerReferences"] = [m.owner_reference(owner, controller=controlled) for owner in owners]
        made.append((plane, plane.api.create(obj)))
        if not owners and rng.random() < 0.8:
            targets.append(f"{plane.name}:{ns}/cm/{name}")
    return made, targets


def test_seeded_random_stacks_come_back(hub, edge, ns, edge_ns, unwind):
    stacks = [random_stack(random.Random(seed), (hub, edge), ns, f"s{seed}") for seed in range(12)]
    before = Snapshot(pair for made, _ in stacks for pair in made)
    targets = [target for _, targets in stacks for target in targets]

    deleted = unwind("delete", *targets, "--cluster", "edge=edge", "--with-dependents", "--yes", expect=None)
    assert deleted.code in (0, 4), deleted.output
    assert len(before.missing()) > 60
    undo(unwind, deleted)

    before.assert_as_it_was()


def test_what_a_webhook_guards_waits_for_its_backend(hub, ns, unwind, writes):
    guarded, service = m.configmap("guarded", ns, labels={"guarded": ns}), m.service("backend", ns)
    hub.api.create_all([guarded, service])
    hook = backends.delete_webhook(hub, m.unique(), "configmaps", service=service)
    hook["webhooks"][0]["rules"][0]["operations"] = ["CREATE"]
    hook["webhooks"][0]["objectSelector"] = {"matchLabels": {"guarded": ns}}
    hub.api.create(hook)
    waiver = ("--ignore-dependent", f"validatingwebhookconfiguration/{hook['metadata']['name']}")
    run = unwind("delete", "-n", ns, "cm/guarded", "svc/backend", *waiver, "--yes", "-o", "json").json()["run"]

    restoring = unwind.start("restore", run, "--yes")
    wait_for(lambda: hub.api.find(service) and len(writes(verb="create", resource="configmaps")) > 5, "further tries")
    assert not hub.api.find(guarded)
    hub.api.delete(hook)
    assert restoring.wait() == 0
    assert hub.api.find(guarded)
