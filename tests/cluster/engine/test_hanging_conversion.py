"""A conversion webhook that never answers holds up only what its objects may be part of."""

from tests.support import manifests as m
from tests.support.conversion import hanging_conversion


def test_the_type_is_unchecked_outside_the_scope_and_refuses_inside_it(hub, ns, writes, unwind):
    hub.api.create(m.configmap("app", ns))
    with hanging_conversion(hub, ns) as type:
        refusal = unwind("delete", f"namespace/{ns}", "--yes", "-o", "json", expect=3).json()
        assert [blocker["reason"] for blocker in refusal["blockers"]] == ["CannotList"]
        assert writes() == []

        done = unwind("delete", "-n", ns, "cm/app", "--yes", "-o", "json").json()
        assert f"unchecked in this cluster: {type} (its conversion webhook does not answer)" in done["notes"]
        assert [write.name for write in writes()] == ["app"]
