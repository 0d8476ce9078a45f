import pytest

from tests.cluster.packs.helpers import refs
from tests.support import wait_for


@pytest.fixture
def delete_as_planned(hub, unwind, order):
    """Deletes objects, and checks that of all that `order` tracks, exactly what the plan named has gone."""

    def delete(objects, *flags, expect=0):
        before = [life for life in order.lives() if not life.gone]
        steps = unwind("plan", *refs(*objects), *flags, "-o", "json", expect=expect).json()["steps"]
        doomed = {step["ref"] for step in steps if step["action"] != "keep"}
        result = unwind("delete", *refs(*objects), *flags, "--yes", "--timeout=60s", expect=expect)
        planned = [life for life in before if refs(life.obj)[0].lower() in doomed]
        wait_for(lambda: all(life.gone for life in planned), "all that was planned to go", timeout=10)
        order.assert_untouched(*(life for life in before if life not in planned))
        return result

    return delete
