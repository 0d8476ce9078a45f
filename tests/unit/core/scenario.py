"""Random clusters and requests."""

from orchestrator.core.model.request import Dependents, Request, Target
from tests.unit.core import kinds as k
from tests.unit.core.stacks import OPERATOR, Kubernetes, Obj

POLICIES = ("Retain", "Retain", "Retain", "Orphan", "Orphan", "Delete")


def build(rng):
    kube = Kubernetes()
    mixed = rng.choice((0, 0.1, 0.25))
    for cluster in ("hub", "edge"):
        for name in ("a", "b"):
            kube.create(Obj(cluster, k.NAMESPACE, "", name, policy=_policy(rng, mixed / 3)))
        for type in (k.WIDGET, k.BUCKET):
            kube.create(Obj(cluster, k.CRD, "", type.resource))
    if rng.random() < 0.3:
        host = Obj("hub", k.FLEET, "", "edge", finalizers=[OPERATOR])
        kube.create(host)
        kube.host = host
    places = rng.sample([(cluster, name) for cluster in ("hub", "edge") for name in "ab"], rng.randint(1, 3))
    for _ in range(rng.randint(2, 12)):
        add_object(rng, kube, *rng.choice(places), mixed)
    # Mostly needs point back in time, so that most graphs have no cycle.
    if rng.random() < 0.3:
        source, target = rng.choice(plain(kube)), rng.choice(plain(kube))
        if source is not target:
            source.needs.append(target.key)
    return kube


def plain(kube):
    return [obj for obj in kube.live.values() if obj.namespace and "copy" not in obj.name]


def add_object(rng, kube, cluster, namespace, mixed):
    type = rng.choice((k.CONFIGMAP,) * 4 + (k.WIDGET,) * 3 + (k.BUCKET, k.BUCKET, k.CLAIM, k.BUNDLE))
    obj = Obj(cluster, type, namespace, f"o{len(kube.ever)}", policy=_policy(rng, mixed))
    if rng.random() < mixed / 20:
        obj.policy = "Protect"
    if type in (k.BUCKET, k.BUNDLE) or rng.random() < 0.4:
        obj.finalizers = [OPERATOR]
    others = plain(kube)
    beside = [other for other in others if other.key[:2] == (cluster, namespace)]
    pool = others + ([kube.host] if kube.host and cluster == "hub" else [])
    obj.needs = [other.key for other in rng.sample(pool, min(len(pool), rng.choice((0, 0, 1, 1, 2))))]
    _add_owners(rng, obj, others, beside)
    if beside and rng.random() < 0.2:
        other = rng.choice(beside)
        obj.spec["infers"] = [(rng.choice(("HINT", "USES", "ORDER", "VITAL")), other.type.plural, other.name)]
    if type is k.CLAIM:
        obj.spec["volumeName"] = f"{obj.name}-pv"
    if type is k.BUCKET:
        obj.spec |= {"secret": f"{obj.name}-conn", "onDelete": rng.choice(("Erase", "Erase", "Erase", "Leave"))}
    if kube.create(obj):
        _add_companions(rng, kube, obj, mixed)


def _add_owners(rng, obj, others, beside):
    type = obj.type
    owners = [other for other in beside if other.type is not k.SECRET]
    if type is k.BUNDLE:
        items = rng.sample(owners, min(len(owners), 2))
        obj.spec["inventory"] = [item.key[1:] for item in items if not item.owners]
    elif owners and rng.random() < 0.55:
        owner, controls = rng.choice(owners), rng.random() < 0.65
        obj.owners[owner] = controls
        if controls and type in (k.CONFIGMAP, k.WIDGET) and rng.random() < 0.6:
            obj.maker = owner
        if controls and rng.random() < 0.9:
            obj.needs = [key for key in obj.needs if key != owner.key]
        if rng.random() < 0.15:
            obj.owners.setdefault(rng.choice(owners), False)
        elif controls and owner.type.group == k.GROUP:
            obj.unflagged = rng.random() < 0.4
    elif others and rng.random() < 0.2:
        obj.owned_by = rng.choice(others).key


def _add_companions(rng, kube, obj, mixed):
    """Gives a claim its volume, and a bucket its connection Secret."""
    if obj.type is k.CLAIM:
        spec = {"persistentVolumeReclaimPolicy": rng.choice(("Delete", "Delete", "Retain"))}
        kube.create(Obj(obj.cluster, k.VOLUME, "", f"{obj.name}-pv", claim=obj, spec=spec, policy=_policy(rng, mixed)))
    if obj.type is k.BUCKET and rng.random() < 0.6:
        spec = {"relinks": rng.choice((0, 3))}
        name = f"{obj.name}-conn"
        kube.create(Obj(obj.cluster, k.SECRET, obj.namespace, name, owners={obj: True}, writer=obj, spec=spec))


def request(rng, kube, teardown):
    inhabited = [c for obj in plain(kube) for c in kube.containers(obj)]
    roots = [obj for obj in plain(kube) if not obj.owners]
    pool = roots * 3 + plain(kube) + rng.sample(inhabited, len(inhabited) // 2)
    targets = dict.fromkeys(rng.choice(pool) for _ in range(rng.randint(1, 4)))
    words = ("configmaps", "widgets", "buckets", "persistentvolumeclaims")
    odds = 0.5 if teardown == "second" else 0.1
    return Request(
        tuple(Target(obj.cluster, obj.type, obj.namespace, obj.name) for obj in targets),
        dependents=rng.choice((Dependents.BLOCK, Dependents.DELETE, Dependents.DELETE)),
        delete_data=rng.random() < 0.85,
        retain=(rng.choice(words),) if rng.random() < odds else (),
        orphan=(rng.choice(words[2:]),) if rng.random() < odds else (),
        teardown=teardown,
    )


def _policy(rng, odds):
    return rng.choice(POLICIES) if rng.random() < odds else ""
