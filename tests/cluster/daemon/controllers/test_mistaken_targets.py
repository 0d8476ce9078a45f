from tests.support import manifests as m
from tests.support.daemon import teardown, wait_phase


def test_a_teardown_fails_when_none_of_its_targets_exists(hub, ns, daemon):
    daemon()
    hub.api.create(m.configmap("settings", ns))
    typo = hub.api.create(teardown(f"{ns}/cm/setings"))
    assert "setings was not found" in wait_phase(hub, typo, "Failed")["message"]

    for targets in ([f"{ns}/cm/setings", f"{ns}/cm/settings"], [{"ref": f"{ns}/cm/gone", "uid": "1234"}]):
        wait_phase(hub, hub.api.create(teardown(*targets)), "Completed")
