import pytest

from orchestrator.core.model.references import InputError
from orchestrator.core.model.selectors import parse_selector, selector_from_object

LABELS = {"app": "web", "example.com/tier": "front", "blank": ""}


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("app=web", True),
        ("app == web , example.com/tier", True),
        ("app=web,tier", False),
        ("app!=web", False),
        ("missing!=web", True),
        ("app in (db, web),!missing", True),
        ("app notin (db,web)", False),
        ("missing notin (db)", True),
        ("blank=", True),
        ("missing=", False),
    ],
)
def test_a_selector_means_the_same_as_text_and_as_an_object(text, matches):
    selector = parse_selector(text)
    assert selector.matches(LABELS) is matches
    assert parse_selector(str(selector)) == selector_from_object(selector.as_object()) == selector


@pytest.mark.parametrize("text", ["", " ", "app=web,", "app in ()", "app in (a", "app=a b", "=web"])
def test_a_wrong_selector_never_means_everything(text):
    with pytest.raises(InputError):
        parse_selector(text)


@pytest.mark.parametrize(
    "selector",
    [
        {"app": "web"},
        {"matchExpressions": [{"key": "app", "operator": "In"}]},
        {"matchExpressions": [{"key": "app", "operator": "Exists", "values": ["web"]}]},
        {"matchExpressions": [{"key": "app", "operator": "Like", "values": ["web"]}]},
    ],
)
def test_a_wrong_selector_object_is_refused(selector):
    with pytest.raises(InputError):
        selector_from_object(selector)
