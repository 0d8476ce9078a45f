"""Whole installs of real operators: nothing with data goes unasked, and the operator goes last."""

from tests.cluster.packs.helpers import refs, said
from tests.support import installs


def blocked(unwind, *arguments, stdin=""):
    """The reasons for refusing each object, by kind."""
    blockers = unwind("plan", *arguments, "-o", "json", stdin=stdin, expect=3).json()["blockers"]
    return {(blocker["ref"].split("/")[-2].partition(".")[0], blocker["reason"]) for blocker in blockers}


def test_zalando_postgres(hub, ns, ecosystem, order, writes, unwind):
    install = installs.zalando_postgres(hub, ecosystem, ns)
    order.track(hub, install.operator, install.data, *install.made)

    assert blocked(unwind, "-f", "-", stdin=install.text) == {
        ("postgresql", "OutsideDependent"),
        ("postgresql", "DataWithoutConsent"),
        ("persistentvolumeclaim", "DataWithoutConsent"),
    }
    command = ("delete", "-f", "-", "--with-dependents", "--yes")
    refusal = said(unwind(*command, stdin=install.text, expect=3))
    assert writes() == []

    unwind(*refusal.rpartition("run: unwind ")[2].replace("\\", "").split(), stdin=install.text)
    order.assert_order(install.data, list(install.made))
    order.wait_gone(install.operator)


def test_strimzi(hub, ns, ecosystem, controller, order, unwind):
    install = installs.strimzi(hub, ecosystem, ns, controller)
    order.track(hub, install.operator, install.data, *install.made)

    assert blocked(unwind, *refs(install.data)) == {("kafkatopic", "DataWithoutConsent")}
    orphaned = unwind("plan", *refs(install.data), "--orphan", "kafkatopic")
    assert "strimzi.io/managed" in orphaned.output
    assert ("kafka", "OutsideDependent") in blocked(unwind, "-f", "-", "--delete-data", stdin=install.text)

    unwind("delete", "-f", "-", "--with-dependents", "--delete-data", "--yes", stdin=install.text)
    order.assert_order(install.data, [install.operator, *install.made])


def test_longhorn(hub, ecosystem, controller, order, unwind):
    install = installs.longhorn(hub, ecosystem, controller)
    order.track(hub, install.operator, install.data, *install.made)

    assert blocked(unwind, "-f", "-", stdin=install.text) == {
        ("volume", "DataWithoutConsent"),
        ("persistentvolume", "OutsideDependent"),
    }
    waiver = ("--ignore-dependent", *refs(*install.made))
    unwind("delete", "-f", "-", *waiver, "--destroy", "volumes.longhorn.io", "--yes", stdin=install.text)
    order.assert_order(install.data, install.operator)
    order.assert_untouched(*install.made)
