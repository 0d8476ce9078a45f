"""Links an object to the parts that its operator erases by label or by name, with no ownerReference."""

from collections.abc import Iterable, Iterator
from functools import partial

from orchestrator.core.model.links import Link, Relation, Tag, Tie, named
from orchestrator.core.model.selectors import selector_from_object
from orchestrator.packs.record_draft import Draft
from orchestrator.packs.tables import Erased

# Given a tag, a reason and perhaps a kind, makes an owner's link to a part that its finalizer deletes.
erases = partial(Link, Relation.PART_OF, reverse=True, tie=Tie.FINALIZER, controlled=True)


def erased_links(erased: Erased, draft: Draft) -> Iterator[Link]:
    """Links from an owner to its parts of each kind."""
    owner = draft.record
    default = _filled(erased.default, owner.namespace, owner.name)
    name = draft.text(erased.name_path, default) if erased.name_path else owner.name
    if not name:
        return
    namespace = "" if erased.cluster_scoped else erased.namespace or owner.namespace
    # A tenant chooses the owner's name, so an object in another namespace must itself name the tenant's namespace.
    if owner.namespace not in ("", namespace) and "{namespace}" not in erased.labels.values():
        return
    labels = {key: _filled(value, owner.namespace, name) for key, value in erased.labels.items()}
    selector = selector_from_object({"matchLabels": labels}) if labels else None
    if erased.name:
        tag = named(owner.cluster, namespace, _filled(erased.name, owner.namespace, name))
        reason = "its operator erases it by name"
    else:
        tag = _label_tag(owner.cluster, namespace, erased.key, labels[erased.key])
        reason = f"its operator erases what is labelled {selector}"
    for kind in erased.types:
        yield erases(tag, reason, kind, selector=selector, source_confirms=True)


def offer_labels(keys: Iterable[str], draft: Draft) -> None:
    """Indexes an object by the labels that name an owner, so that no owner has to search its namespace."""
    record = draft.record
    for key in keys:
        if value := record.labels.get(key):
            draft.tags.append(_label_tag(record.cluster, record.namespace, key, value))


def _label_tag(cluster: str, namespace: str, key: str, value: str) -> Tag:
    return ("label", cluster, namespace, key, value)


def _filled(template: str, namespace: str, name: str) -> str:
    return template.replace("{namespace}", namespace).replace("{name}", name)
