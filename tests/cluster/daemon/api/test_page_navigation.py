"""Finding one's way on the web page: groups, states, phones, commands and times."""

import pytest
from playwright.sync_api import expect

from tests.cluster.daemon.api.views import NARROW, look, visit
from tests.support import manifests as m
from tests.support.daemon import teardown, wait_phase

HOLD = "example.com/drain-orders"
SMALLEST_TEXT = """all => Math.min(...all.map(e => parseFloat(getComputedStyle(e).fontSize) * e.getScreenCTM().a))"""


def test_one_stuck_object_in_a_group_is_found(hub, ns, running, page):
    hub.api.create(m.configmap("prices", ns))
    hub.api.create_all(m.configmap(f"row-{n}", ns, depends_on="cm/prices") for n in range(199))
    hub.api.create(m.configmap("stuck", ns, depends_on="cm/prices", finalizers=[HOLD]))
    request = hub.api.create(teardown(f"{ns}/cm/prices", name="group", dependents="Delete", approval="Manual"))
    digest = wait_phase(hub, request, "AwaitingApproval")["digest"]
    visit(page, running, teardown="group", tab="graph")
    group, heading = page.locator(".box", has_text="200 configmaps"), page.locator("#details h2")
    expect(group).to_have_attribute("data-state", "Waiting")
    assert page.locator("#canvas text").evaluate_all(SMALLEST_TEXT) >= 11

    hub.api.patch(request, {"spec": {"approvedDigest": digest}})
    expect(group.locator(".urgent")).to_have_text("1 Terminating")
    assert group.locator(".meter [data-state=Terminating]").bounding_box()["width"] >= 12
    group.click()
    expect(heading).to_have_text("200 in this group")
    page.get_by_label("All states").select_option("Terminating")
    expect(heading).to_have_text("1 Terminating in this group")
    expect(page.locator(".member")).to_have_text([f"{ns}/configmap/stuck"])
    look(page, "stuck-member")

    group.click()
    expect(heading).to_have_text("200 in this group")
    page.get_by_label("Find an object").fill("prices")
    expect(page.locator(".member")).to_have_text([f"{ns}/configmap/prices"])
    page.locator("#legend").get_by_role("link", name="Gone").click()
    expect(heading).to_have_text("199 Gone found")

    visit(page, running, view="graph", namespace=ns, state="Terminating")
    expect(page.locator(".member")).to_have_text([f"{ns}/configmap/stuck"])

    page.set_viewport_size(NARROW)
    visit(page, running, teardown="group", tab="graph")
    page.locator(".box", has_text="prices").click()
    expect(heading).to_contain_text("prices")
    expect(heading).to_be_in_viewport(ratio=1)
    look(page, "selection")

    visit(page, running, teardown="group")
    expect(page.locator("#waiting .command code")).to_contain_text([f"unwind abandon {ns}/configmap/stuck"])
    look(page, "waiting")

    page.set_viewport_size(NARROW)
    visit(page, running)
    expect(page.locator("#findings")).to_contain_text(HOLD)
    assert page.locator("#findings").bounding_box()["y"] < page.locator("#recent").bounding_box()["y"]
    assert page.locator("main code:not(.command code)").count() == 0


def test_a_copy_button_copies_and_confirms(running, page):
    page.context.grant_permissions(["clipboard-read", "clipboard-write"])
    page.goto(running.url)
    button = page.locator("#sign-in .copy")
    button.click()
    expect(button).to_have_text("Copied")
    assert page.evaluate("navigator.clipboard.readText()") == "kubectl create token NAME -n NAMESPACE"
    expect(button).to_have_text("Copy")
    expect(page.locator("#refusal")).to_be_empty()


def test_states_that_need_telling_apart_have_their_own_colours(running, page):
    page.goto(running.url)
    script = """async states => {
        const { badge } = await import("./widgets.js");
        return states.map(state => getComputedStyle(document.body.appendChild(badge(state))).color);
    }"""
    states = ["Gone", "Terminating", "Blocked", "Unknown", "Waiting", "Kept", "Present"]
    assert len(set(page.evaluate(script, states))) == len(states)


def test_a_time_is_not_cut_to_its_largest_unit(running, page):
    page.goto(running.url)
    script = """async all => {
        const { distance } = await import("./format.js");
        return all.map(minutes => distance(Date.now() + (minutes + 0.5) * 60000));
    }"""
    texts = {0: "under a minute", 59: "59 minutes", 60: "1 hour", 119: "1 hour 59 minutes", 2879: "1 day 23 hours"}
    assert page.evaluate(script, list(texts)) == list(texts.values())


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("install or start that controller again", []),
        ("kubectl annotate cm/a 'k=x; y'", ["kubectl annotate cm/a 'k=x; y'"]),
        ("see why with unwind why a/b, or overrule it: unwind abandon a/b", ["unwind why a/b", "unwind abandon a/b"]),
        ("save it with `kubectl get secret/a -o yaml`, then consent", ["kubectl get secret/a -o yaml"]),
    ],
)
def test_each_command_in_a_remedy_is_set_apart(running, page, text, commands):
    page.goto(running.url)
    script = """async text => {
        const { remedy } = await import("./command.js");
        return [...remedy(text).querySelectorAll(".command code")].map(code => code.textContent);
    }"""
    assert page.evaluate(script, text) == commands


def test_a_command_that_a_message_only_quotes_gets_no_button(running, page):
    page.goto(running.url)
    script = """async ([message, advice]) => {
        const [{ advised }, { html }] = [await import("./widgets.js"), await import("./dom.js")];
        return [...html("div", {}, advised(message, advice)).querySelectorAll("p, code")].map(each => each.textContent);
    }"""
    remedy = "see what it reports: kubectl -n ops logs deploy/operator"
    message = f"it says: kubectl delete ns shop; run unwind abandon shop/cm/b; {remedy}"
    assert page.evaluate(script, [message, remedy]) == ["see what it reports:", "kubectl -n ops logs deploy/operator"]
