"""Opens and checks views of the web page. UNWIND_SCREENSHOTS names a folder to keep pictures of them in."""

import os
from pathlib import Path
from urllib.parse import urlencode

SCREENSHOTS = os.environ.get("UNWIND_SCREENSHOTS")
WIDE = {"width": 1440, "height": 860}
NARROW = {"width": 390, "height": 860}
# The lines that name a command with an object or a flag, outside a box that has a Copy button.
_WITHOUT_A_BUTTON = r"""() => {
    const view = document.querySelector("main").cloneNode(true);
    for (const box of view.querySelectorAll(".command:has(.copy)")) box.remove();
    return view.textContent.match(/(kubectl|unwind) ([a-z]+ )?(-|[\w.:-]+\/)\S*/g) ?? [];
}"""


def visit(page, running, **place):
    page.goto(f"{running.url}/#{urlencode(place | {'token': running.token})}")


def look(page, name):
    """Checks that the view needs no sideways scrolling, wide or narrow, and that each command can be copied."""
    assert page.evaluate(_WITHOUT_A_BUTTON) == []
    for shape, size in (("narrow", NARROW), ("wide", WIDE)):
        page.set_viewport_size(size)
        for scheme in ("dark", "light") if SCREENSHOTS else ():
            page.emulate_media(color_scheme=scheme)
            page.screenshot(path=Path(SCREENSHOTS) / f"{name}-{shape}-{scheme}.png", animations="disabled")
        frames = page.locator("body, main, .panel")
        assert frames.evaluate_all("all => all.filter(e => e.scrollWidth > e.clientWidth).map(e => e.id)") == []


def box(page, name):
    return page.locator(".box").filter(has=page.locator(".name").get_by_text(name, exact=True))
