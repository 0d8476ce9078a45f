import pytest

from orchestrator.daemon.api.listings import describe_teardown


@pytest.mark.parametrize(
    ("target", "shown"),
    [
        ({"ref": "shop/secret/db"}, "shop/secret/db"),
        ({"drain": True, "cluster": "edge"}, "--drain edge"),
        ({"namespace": "shop", "type": "pods", "selector": {"matchLabels": {"app": "web"}}}, "shop/pods -l app=web"),
        ({"namespace": "shop", "helmRelease": "web"}, "shop/release/web"),
        ({"cluster": "edge", "namespace": "shop", "helmRelease": "web"}, "edge:shop/release/web"),
    ],
)
def test_each_kind_of_target_is_named_as_the_cli_names_it(target, shown):
    metadata = {"name": "old", "creationTimestamp": "2026-01-01T00:00:00Z"}
    assert describe_teardown({"metadata": metadata, "spec": {"targets": [target]}}).targets == [shown]
