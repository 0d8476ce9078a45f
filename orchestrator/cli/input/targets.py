"""Turns arguments and flags into targets and a TeardownSpec."""

from msgspec.structs import replace

from orchestrator.cli.input.manifests import read_kustomization, read_manifests
from orchestrator.cli.options import ConsentFlags, TargetFlags
from orchestrator.core.graph.index import Graph
from orchestrator.core.graph.targets import Wanted, wanted_drain
from orchestrator.core.model.references import CLUSTER_NAME, HUB, NAMESPACE_NAME, InputError, split_list
from orchestrator.core.model.request import Dependents
from orchestrator.core.model.selectors import Selector, parse_selector
from orchestrator.core.model.times import parse_duration
from orchestrator.engine.teardown_spec import TeardownSpec, wanted_ref, wanted_release


def read_targets(targets: TargetFlags) -> list[Wanted]:
    """Parse the targets without contacting a cluster. Raises InputError."""
    check_namespace(targets.namespace)
    if targets.drain:
        return _drains(targets)
    selector = None if targets.selector is None else parse_selector(targets.selector)
    _check_filters(targets)
    wanted = _from_words(targets, selector)
    if targets.kustomize is not None:
        wanted += read_kustomization(targets.kustomize, targets.namespace, selector or Selector())
    if targets.files:
        wanted += read_manifests(targets.files, targets.recursive, targets.namespace, selector or Selector())
    wanted += [wanted_release(name) for name in targets.releases]
    if not wanted:
        raise InputError("name a target: a reference such as namespace/shop, TYPE NAME, TYPE -l SELECTOR, or -f FILE")
    return wanted


def _from_words(targets: TargetFlags, selector: Selector | None) -> list[Wanted]:
    """Read the arguments. References may stand beside one list of types, which has either names or a selector."""
    if not all(map(split_list, targets.words[:1])):
        raise InputError("the first target is empty: is a shell variable unset?")
    references = [wanted_ref(text) for word in targets.words if "/" in word for text in split_list(word)]
    plain = [word for word in targets.words if "/" not in word and split_list(word)]
    by_type = targets.everything or targets.field_selector or targets.all_namespaces
    has_manifests = targets.files or targets.kustomize is not None
    if plain:
        return [*_from_types(targets, plain[0], _items(plain[1:]), selector), *references]
    if by_type or (selector and not has_manifests):
        raise InputError("-l, --field-selector, --all and -A select objects of a type, as in: deploy -l app=web")
    return references


def _from_types(targets: TargetFlags, types: str, names: tuple[str, ...], selector: Selector | None) -> list[Wanted]:
    if targets.everything or targets.field_selector:
        selector = selector or Selector()
    if selector and names:
        raise InputError("-l, --field-selector and --all go with a type alone, as in: deploy -l app=web")
    if targets.all_namespaces and not selector:
        raise InputError("-A goes with a type and -l, --field-selector or --all, as in: deploy -A -l app=web")
    if not selector and not names:
        raise InputError(f"which {types}? Give TYPE/NAME, or a type with names, a selector with -l, or --all")
    if selector:
        return [replace(wanted_ref(f"{type}/any"), name="", selector=selector) for type in split_list(types)]
    return [wanted_ref(f"{type}/{name}") for type in split_list(types) for name in names]


def check_namespace(name: str | None) -> None:
    # An unset shell variable must never widen or move a deletion.
    if name is not None and not NAMESPACE_NAME.fullmatch(name):
        raise InputError(f"-n {name!r} is not a namespace name")


def _drains(targets: TargetFlags) -> list[Wanted]:
    if targets != TargetFlags(drain=targets.drain):
        raise InputError("--drain covers a whole cluster, so it does not go with -n, a filter or other targets")
    if wrong := [name for name in targets.drain if not CLUSTER_NAME.fullmatch(name)]:
        raise InputError(
            f"--drain {wrong[0]!r} is not a cluster's name: give hub, or that of a RemoteCluster or --cluster"
        )
    return [wanted_drain(name) for name in targets.drain]


def _check_filters(targets: TargetFlags) -> None:
    if targets.older_than is not None:
        read_duration(targets.older_than, "--older-than")
    if targets.field_selector is not None and not split_list(targets.field_selector):
        raise InputError("--field-selector is empty")
    if targets.everything and (targets.selector or targets.field_selector):
        raise InputError("give --all or a selector, not both")
    if targets.releases and (targets.selector is not None or targets.older_than):
        raise InputError("a release goes whole, so -l and --older-than do not go with --helm-release")


def expand_categories(graph: Graph, wanted: list[Wanted]) -> list[Wanted]:
    """Replace a category such as `all`, given with a selector, by its types."""
    expanded = []
    for item in wanted:
        view = graph.clusters.get(item.cluster or HUB)
        members = []
        if view and item.selector and isinstance(item.type, str) and not view.catalog.candidates(item.type):
            members = [type for type in view.catalog.types.values() if item.type.lower() in type.categories]
        expanded += [replace(item, type=type.key) for type in members] or [item]
    return expanded


def read_consent_flags(consent: ConsentFlags) -> TeardownSpec:
    for flag, values in (("--destroy", consent.destroy), ("--retain", consent.retain), ("--orphan", consent.orphan)):
        if not all(map(split_list, values)):
            raise InputError(f"{flag} needs a type")
    if consent.trash is not None and not read_duration(consent.trash, "--trash"):
        raise InputError("--trash needs a time above zero, such as 7d")
    return TeardownSpec(
        trash=consent.trash or "",
        dependents=Dependents.DELETE if consent.with_dependents else Dependents.BLOCK,
        with_releases=consent.with_releases,
        with_claims=consent.with_claims,
        delete_data=consent.delete_data,
        lift_protection=consent.lift_protection,
        destroy=_items(consent.destroy),
        no_hooks=consent.no_hooks,
        retain=_items(consent.retain),
        orphan=_items(consent.orphan),
        ignore_clusters=_items(consent.ignore_clusters),
        ignore_dependents=_items(consent.ignore_dependents),
    )


def read_duration(text: str, flag: str = "--timeout") -> float | None:
    """Return the seconds, or None for 0, which means no limit."""
    try:
        return None if text == "0" else parse_duration(text) or None
    except InputError as error:
        raise InputError(f"{flag} {error}") from None


def _items(values: list[str]) -> tuple[str, ...]:
    return tuple(split_list(" ".join(values)))
