"""For each promise, a schedule with no faults in which a broken Unwind has the chance to break it."""

from dataclasses import replace
from itertools import count

from tests.faults.oracle.schedules import make_schedule
from tests.faults.oracle.stacks import VOLUME


def _is_ordered(schedule):
    doomed = schedule.stack.doomed
    pairs = ((a, b) for a, b, _ in schedule.stack.precedences() if a.cluster == b.cluster and {a, b} <= doomed)
    return any(first.finalizer > 0.4 and then.kind == "ConfigMap" for first, then in pairs)


def _orphans(kind):
    def test(schedule):
        stack = schedule.stack
        found = (node for node in stack.nodes if node.kind == kind and node.orphaned and not node.retains)
        return any((node.owners[0] if kind == VOLUME else node) in stack.doomed for node in found)

    return test


def _keeps_a_servers_data(schedule):
    return any(node.stored_in and node.orphaned for node in schedule.stack.nodes)


def _awaited(stack, node):
    return [first for first, then, _ in stack.precedences() if then is node]


def _shares_a_part(schedule):
    stack = schedule.stack
    shared = [node for node in stack.nodes if node not in stack.scope and not stack.doomed.isdisjoint(node.owners)]
    # A volume that is retained early stops being a part, so a broken Unwind would leave it alone too.
    shared = [node for node in shared if node.kind != VOLUME]
    return shared and not any(
        n.data or n.policy or n.is_unknown or stack.parts(n) or _awaited(stack, n) for n in shared
    )


def _hosts_a_database(schedule):
    stack = schedule.stack
    crossing = any(a.cluster != b.cluster for a, b, _ in stack.precedences() if not b.hosts)
    return stack.host and not crossing and any(node.kind == "Database" and node.containers for node in stack.nodes)


def _needs_only_consent(schedule):
    return schedule.refused_first and not (schedule.stack.with_dependents or schedule.stack.needs_lifting)


def _adds_a_policy(schedule):
    faults = (fault for fault in schedule.faults if fault.kind == "policy added")
    return any(_awaited(schedule.stack, fault.node) == [fault.gate] for fault in faults)


def _deletes_an_owner(schedule):
    doomed = schedule.stack.doomed
    return any(node.tie == "plain" and not any(owner.tie for owner in node.owners) for node in doomed)


# Each has a test for a fitting schedule, and what to change in it.
_CHANCES = {
    "order": (_is_ordered, {}),
    "kept": (_orphans("Database"), {}),
    "volume": (_orphans(VOLUME), {}),
    "trash": (lambda schedule: schedule.stack.trashed and not schedule.purges, {"restore": []}),
    "reserved": (lambda schedule: any(node.reserved for node in schedule.stack.trashed), {}),
    "contents": (_keeps_a_servers_data, {}),
    "key": (_keeps_a_servers_data, {}),
    "scope": (_shares_a_part, {}),
    "host": (_hosts_a_database, {}),
    "consent": (_needs_only_consent, {"refused_first": True}),
    "policy": (_adds_a_policy, {}),
    "guard": (lambda schedule: schedule.stack.held(), {"replicas": 1}),
    "leader": (lambda _: True, {"replicas": 2, "door": "daemon"}),
    "restore": (_deletes_an_owner, {"restore": []}),
    "completion": (lambda _: True, {}),
}


def sabotaged(promises, first_seed=0):
    """One schedule for each promise, with seeds that differ."""
    schedules = map(make_schedule, count(first_seed))
    for promise in promises:
        fits, changes = _CHANCES[promise]
        # These would hide the sabotage, or make the run wait for what never comes.
        plain = (each for each in schedules if not each.replicas and bool(each.stack.host) == (promise == "host"))
        fitting = (each for each in plain if bool(each.stack.trashed) == (promise in ("trash", "reserved")))
        schedule = next(filter(fits, fitting))
        faults = [fault for fault in schedule.faults if (promise, fault.kind) == ("policy", "policy added")]
        bare = {"faults": faults, "rivals": [], "refused_first": False, "restore": None, "all_types": False}
        yield replace(schedule, sabotage=promise, **bare | changes)
