from orchestrator.daemon.source import EXPIRED_BY, EXPIRED_OBJECT, originator_of


def test_an_expiry_is_asked_for_by_its_rule_and_a_tenant_cannot_say_so():
    metadata = {"annotations": {EXPIRED_OBJECT: "hub/uid", EXPIRED_BY: "DeletionPolicy previews"}}
    assert originator_of({"metadata": metadata, "spec": {}}) == "expiry (DeletionPolicy previews)"
    assert originator_of({"metadata": metadata | {"namespace": "shop"}, "spec": {"serviceAccountName": "ci"}}) == ""
