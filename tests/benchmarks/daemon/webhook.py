"""How fast the webhook answers, and how soon a hold appears and lifts: `python -m tests.benchmarks webhook`.

Reviews are sent straight to the webhook, over one kept connection as the API server does. A hold is timed from just
before the change is sent until a watch delivers the label.
"""

import contextlib
import math
import time

from tests.benchmarks.bench import Bench, header, row
from tests.benchmarks.daemon.probes import connect_to_webhook, review
from tests.cluster.daemon.guard.helpers import LABEL, ORDERED, wait_deferring, webhook_settings
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.cluster import create_namespace
from tests.support.daemon import API_VERSION, install_unwind, teardown

# People's deletes do not come back to back, and each Teardown is planned before the next arrives.
_BETWEEN_DELETES = 0.05


def run(options):
    header("Measure", "p50, ms", "p99, ms", "worst, ms")
    for name, figures in measure().items():
        row(name, *figures.values())


def measure(deletes=200, holds=100) -> dict:
    """Milliseconds at p50, p99 and worst, by what was timed."""
    with Bench() as bench:
        hub = bench.hub
        install_unwind(hub)
        seconds = _time_floor(hub, deletes)
        bench.daemon(**webhook_settings()).wait_for_log("leading")
        namespace = create_namespace(hub, labels=ORDERED)
        wait_deferring(hub, namespace)
        seconds |= _time_holds(hub, create_namespace(hub), holds) | _time_reviews(hub, namespace, deletes)
    return {name: _summary(samples) for name, samples in seconds.items()}


def _time_floor(hub, count):
    # For some seconds after its CRD, a create is slowed on purpose.
    samples = []
    for _ in range(count + 10):
        began = time.perf_counter()
        created = hub.api.create(teardown("namespace/none"))
        samples.append(time.perf_counter() - began)
        hub.api.delete(created)
    return {"floor: creating a Teardown, with no daemon": samples[10:]}


def _time_holds(hub, namespace, count):
    seconds = {"a hold appears": [], "a hold lifts": []}
    since = hub.api.create(m.secret("first", namespace))["metadata"]["resourceVersion"]
    with contextlib.closing(hub.api.watch("v1", "Secret", namespace, since=since)) as watch:
        events = iter(watch)
        for number in range(count):
            name = hub.api.create(m.secret(f"timed-{number}", namespace))["metadata"]["name"]
            app = m.configmap("app", namespace, depends_on=f"secret/{name}")
            for key, change, held in (
                ("a hold appears", hub.api.create, True),
                ("a hold lifts", hub.api.delete, False),
            ):
                began = time.perf_counter()
                change(app)
                for _, obj in events:
                    if obj["metadata"]["name"] == name and (LABEL in obj["metadata"].get("labels", {})) == held:
                        break
                seconds[key].append(time.perf_counter() - began)
    return seconds


def _time_reviews(hub, namespace, count):
    names = [f"db-{number}" for number in range(count)]
    hub.api.create_all(m.secret(name, namespace, {"password": "x" * 1000}) for name in names)
    hub.api.create_all(m.configmap(name, namespace, depends_on=f"secret/{name}") for name in names)
    held = wait_for(lambda: len(found := hub.api.list("v1", "Secret", namespace, LABEL)) == count and found, "holds")
    connection, path = connect_to_webhook(hub)
    alone, piling, known = [], [], []
    with contextlib.closing(connection):
        connection.connect()
        for samples in (alone, piling, known):
            for obj in held:
                body = review(obj)
                began = time.perf_counter()
                connection.request("POST", path, body, {"Content-Type": "application/json"})
                answer = connection.getresponse().read()
                samples.append(time.perf_counter() - began)
                assert b"queued as" in answer, answer
                time.sleep(_BETWEEN_DELETES)
                if samples is alone:
                    hub.api.delete(m.named(API_VERSION, "Teardown", obj["metadata"]["uid"]))
                    time.sleep(_BETWEEN_DELETES)
    assert len(hub.api.list(API_VERSION, "Teardown")) == count
    return {
        "webhook, one write": alone,
        f"webhook, one write, as {count} Teardowns pile up": piling,
        f"webhook, from memory, with {count} waiting": known,
    }


def _summary(samples):
    ranked = sorted(samples)
    shares = {"p50_ms": 0.5, "p99_ms": 0.99, "worst_ms": 1}
    return {name: round(1000 * ranked[math.ceil(share * len(ranked)) - 1], 1) for name, share in shares.items()}
