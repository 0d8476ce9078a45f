"""The moment between a Teardown's arrival and its first plan, which is too short to stage from outside a daemon."""

from orchestrator.core.model.plan import Action
from orchestrator.daemon.controllers.overlaps import Overlaps, preview_run
from orchestrator.engine.cache.cluster import ClusterOptions
from orchestrator.engine.cache.clusters import ClusterSet
from orchestrator.engine.monitor import Monitor
from orchestrator.engine.tasks import Tasks, wait_for
from orchestrator.kube.credentials import from_kubeconfig
from tests.support import manifests as m
from tests.support.daemon import teardown


async def test_no_run_writes_until_it_is_known_what_a_newcomer_keeps(hub, ns, kubeconfig):
    hub.api.create(m.secret("key", ns, owner=hub.api.create(m.configmap("owner", ns))))
    newcomer = teardown(f"{ns}/cm/owner", retain=["secrets"])
    newcomer["metadata"]["uid"] = "newcomer"

    async with ClusterSet(await from_kubeconfig(str(kubeconfig()), None), ClusterOptions(), Monitor()) as clusters:
        await clusters.settle()
        overlaps, run = Overlaps(clusters, Tasks()), preview_run(clusters, teardown(f"{ns}/cm/owner"), None)
        overlaps.join("careless", run)
        await run.planner.catch_up()

        def fate_of_the_key():
            return next(step.action for step in run.state.plan.steps.values() if step.record.name == "key")

        assert overlaps.allows("careless") and fate_of_the_key() is Action.DELETE
        overlaps.expect("newcomer")
        assert not overlaps.allows("careless")

        run.changed.clear()
        overlaps.stand_in(newcomer, None)
        assert run.changed.is_set() and not overlaps.allows("careless")
        while not overlaps.allows("careless") or run.state.outdated:
            await wait_for(run.changed)
        assert overlaps.allows("careless") and fate_of_the_key() is Action.KEEP
        overlaps.leave("newcomer")
        overlaps.leave("careless")


async def test_a_newcomer_that_asks_to_keep_nothing_holds_only_later_runs(hub, ns, kubeconfig):
    hub.api.create(m.configmap("one", ns))

    def arrival(uid, **spec):
        obj = teardown(f"{ns}/cm/one", **spec)
        obj["metadata"]["uid"] = uid
        overlaps.arrive(obj)
        return obj

    async with ClusterSet(await from_kubeconfig(str(kubeconfig()), None), ClusterOptions(), Monitor()) as clusters:
        await clusters.settle()
        overlaps = Overlaps(clusters, Tasks())
        early, _, late = arrival("early"), arrival("unplanned"), arrival("late")
        for obj in (early, late):
            overlaps.join(obj["metadata"]["uid"], run := preview_run(clusters, obj, None))
            await run.planner.catch_up()
        assert overlaps.allows("early") and not overlaps.allows("late")
        arrival("careful", retain=["secrets"])
        assert not overlaps.allows("early")
        overlaps.depart("early")
        overlaps.depart("late")
