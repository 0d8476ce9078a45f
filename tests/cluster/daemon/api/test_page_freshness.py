"""The web page while its connection, its token and its daemon fail."""

import re
import signal

from playwright.sync_api import expect

from tests.cluster.daemon.api.reader import grant_token
from tests.cluster.daemon.api.relay import Relay
from tests.support import manifests as m
from tests.support import wait_for
from tests.support.daemon import teardown, wait_phase
from tests.support.sandbox.certificates import Authority


def test_over_tls_through_a_stall_a_frozen_leader_and_a_failover(hub, ns, daemon, page, tmp_path):
    certificate, key = Authority().server().write(tmp_path, "tls")
    tls = {"certFile": str(certificate), "keyFile": str(key)}
    # The Lease outlasts a busy moment, and runs out while the page notices the frozen leader.
    leader, standby = daemon(tls=tls, leaseSeconds=8), daemon(tls=tls, until="synced")
    ports = [each.wait_for_log("listening")["port"] for each in (leader, standby)]
    token, _ = grant_token(hub, ns)
    hub.api.create_all(m.configmap(name, ns) for name in ("done", "first", "second", "leaving"))
    wait_phase(hub, hub.api.create(teardown(f"{ns}/cm/done", name="done")), "Completed")
    first = hub.api.create(teardown(f"{ns}/cm/first", f"{ns}/cm/leaving", name="first", approval="Manual"))
    second = hub.api.create(teardown(f"{ns}/cm/second", name="second", approval="Manual"))
    digest = first_digest = wait_phase(hub, first, "AwaitingApproval")["digest"]
    # The leader keeps its digest, and the standby makes its first plan without this object.
    hub.api.delete(m.configmap("leaving", ns))
    wait_for(lambda: hub.api.get(first)["status"]["remaining"] == 1, "the leader to see it go")
    status, command = page.get_by_role("status"), page.locator("#approval code")

    # The hub rejects a deleted account's token as it does an expired one. That takes a while, so it is checked last.
    doomed_token, binding = grant_token(hub, ns)
    doomed = page.context.new_page()
    doomed.goto(f"https://127.0.0.1:{ports[1]}/#teardown=first&token={doomed_token}")
    expect(doomed.locator("#replica")).to_have_text("Standby")
    expect(doomed.locator("#approval code")).to_contain_text(digest)
    hub.api.delete(m.service_account(binding["subjects"][0]["name"], ns))

    # Both pages need some seconds to notice the silence, so one's connection stalls while the other's daemon freezes.
    with Relay(ports[0]) as relay, Relay(ports[1]) as stalling:
        stalled = page.context.new_page()
        for each, through, replica in ((page, relay, ""), (stalled, stalling, "Standby")):
            each.goto(f"https://127.0.0.1:{through.server_address[1]}/#teardown=first&token={token}")
            expect(each.locator("#approval code")).to_contain_text(digest)
            expect(each.get_by_role("status")).to_have_text("Live")
            expect(each.locator("#replica")).to_have_text(replica)

        stalling.stalled = True
        leader.process.process.send_signal(signal.SIGSTOP)
        try:
            for each in (page, stalled):
                expect(each.get_by_role("status")).to_contain_text("Not current since", timeout=10_000)
                expect(each.locator("#approval code")).to_be_hidden()
        finally:
            leader.process.kill()
        stalling.stalled = False

        # With no daemon, another Teardown shows an error and nothing of the first.
        page.evaluate("location.hash = 'teardown=second'")
        expect(page.locator("main [role=alert]")).to_contain_text("cannot be reached")
        assert digest not in page.content()

        relay.port = ports[1]
        standby.wait_for_log("leading")
        digest = wait_phase(hub, second, "AwaitingApproval")["digest"]
        expect(command).to_contain_text(digest)
        expect(status).to_have_text("Live")
        hub.api.patch(second, {"spec": {"approvedDigest": digest}})
        expect(page.locator("#deleted")).to_contain_text(f"{ns}/configmap/second")
        expect(page.locator("#receipt")).to_contain_text(digest)

        # The process that first planned this one is dead, and so is the one that ran the next.
        page.evaluate("location.hash = 'teardown=first'")
        expect(page.locator("#changed")).to_contain_text(re.compile(f"{first_digest}.*leavingremoved"))
        page.evaluate("location.hash = 'teardown=done'")
        expect(page.locator("#deleted")).to_contain_text(f"{ns}/configmap/done")
        expect(page.locator("#restore")).to_contain_text("unwind restore teardown/done")

        expect(stalled.get_by_role("status")).to_have_text("Live")
        expect(stalled.locator("#approval code")).to_be_visible()

    expect(doomed.locator("#refusal")).to_contain_text("it may have expired")
    assert ns not in doomed.content()
