"""Finds the workload that clears a finalizer. RBAC gives the candidates, and other evidence ranks them.

Every candidate is deleted after the object. The need is VITAL only for the best ones, if their evidence is good enough.
"""

import re
from collections.abc import Iterator
from enum import IntEnum
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from orchestrator.core.graph.index import Graph
from orchestrator.core.model.records import Record
from orchestrator.core.model.references import is_built_in
from orchestrator.packs.kubernetes.finalizers import Duty, duties_of
from orchestrator.packs.kubernetes.rbac import Account, Binds, Grant, bindings_of, bindings_that_may_update, rules_of
from orchestrator.packs.kubernetes.workloads import Runs, called_tag, runs_tag

# Words that any operator, finalizer or field manager might have in its name.
_COMMON = frozenset(
    re.findall(
        r"\w+",
        """io com org net dev sh co cloud k8s x kubernetes kube example test finalizer finalizers protection cleanup
        operator controller controllers manager main app server agent provider system default service storage volume
        csi external provisioner attacher kubectl client side apply create edit patch helm unknown go http python""",
    )
)
_FOR_PEOPLE = re.compile(r"admin|edit|.*-(edit|editor|editor-role|admin-role)|.*:aggregate-to-(edit|admin)")


class Evidence(IntEnum):
    WEAK = 0  # rights to everything, a role made for people, or a built-in type that many may update
    NAMED = 1  # a role names the type, as a deployment tool's might
    TAILORED = 2  # all of the type's group, or updates without creates
    RECONCILES = 3  # the type's status or finalizers subresource
    SIGNED = 5  # the workload is the field manager that wrote the finalizer


class Clearer(Struct, frozen=True):
    """An account that may clear a finalizer. With no workload, nothing in the cluster runs as that account."""

    finalizer: str  # or, for a volume, its driver
    binding: Record
    account: Account
    workload: Record | None
    evidence: str
    rank: int
    likely: bool = False  # nobody has better evidence, and this is good enough to block on


def clearers(graph: Graph, record: Record) -> list[Clearer]:
    """The candidates for each of an object's finalizers, best first."""
    duties = duties_of(record)
    bindings = {binding.id: binding for binding in bindings_that_may_update(graph, record)} if duties else {}
    found = []
    for duty in duties:
        each = [clearer for binding in bindings.values() for clearer in _through(graph, record, duty, binding)]
        each = [replace(c, rank=Evidence.WEAK) if _serves_elsewhere(c, record, each) else c for c in each]
        each.sort(key=lambda clearer: (-clearer.rank, clearer.workload is None, clearer.binding.ref))
        # An account that nothing runs as does not outrank one that is in use: it may be left from an old install.
        running = max((clearer.rank for clearer in each if clearer.workload), default=0)
        best = max(running or (each[0].rank if each else 0), Evidence.NAMED)
        found += [replace(c, likely=c.rank == best and bool(c.workload) == bool(running)) for c in each]
    return found


def resemblance(workload: Record, duty: Duty, record: Record) -> int:
    """How much a workload's names, whatever its rights, suggest that the duty is its own."""
    if (runs := workload.fact(Runs)) is None:
        return 0
    if any(_is_program(manager, workload.name, runs) for manager in duty.managers):
        return 3
    if runs.account == "default" or not _is_namesake((workload.name, runs.account), duty, record):
        return 0
    return 2 if re.search("operator|controller|provider", workload.name) else 1


def _through(graph: Graph, record: Record, duty: Duty, binding: Record) -> Iterator[Clearer]:
    """Yields the workloads or accounts that one binding lets clear the finalizer, each ranked by its evidence."""
    binds = binding.fact(Binds)
    cluster = record.cluster
    rules = [rule for rule in rules_of(graph, binding) if not rule.names or record.name in rule.names]
    if binds is None or not any(r.updates and r.covers(record.type.group, record.type.plural) for r in rules):
        return
    specific = not _FOR_PEOPLE.fullmatch(binds.role) and any(
        rule.updates and rule.covers(record.type.group, record.type.plural) and _is_specific(rule, record)
        for rule in rules
    )
    base = _weigh(rules, record) if specific else Evidence.WEAK
    duty_text = f"erases it as {duty.name}" if duty.driver else f"clears its finalizer {duty.name}"
    for account in binds.accounts:
        tags = [runs_tag(cluster, *account)] if account.namespace else [called_tag(cluster, m) for m in duty.managers]
        workloads = [workload for tag in tags for workload in graph.tagged(tag)]
        if not workloads and not (specific and account.name and "kubernetes.io/bootstrapping" not in binding.labels):
            continue
        owns_domain = specific and bool(account.name) and _owns_domain(graph, cluster, account, duty)
        for workload in workloads or (None,):
            runs = workload.fact(Runs) if workload else None
            names = (workload.name, runs.account) if workload and runs else (account.name,)
            rank = int(base)
            why = f"{binding.ref} lets {names[-1]} update {record.type.resource}"
            if specific and (owns_domain or _is_namesake(names, duty, record)):
                rank += 1
            if manager := next((m for m in duty.managers if _is_program(m, names[0], runs)), ""):
                rank = Evidence.SIGNED
                why = f"{why}, and managedFields name {manager}"
            # A Job is gone again by the time it is needed, and a whole namespace of accounts is not one operator.
            elif (runs and not runs.lasting) or (not account.name and len(workloads) > 1):
                rank = Evidence.WEAK
            evidence = f"{duty_text}: {why}" if rank else f"perhaps {duty_text}: {why}"
            yield Clearer(duty.name, binding, account, workload, evidence, rank)


def _serves_elsewhere(clearer: Clearer, record: Record, candidates: list[Clearer]) -> bool:
    """Whether a workload does not serve the object's namespace: it watches others, or a copy of it runs there."""
    workload = clearer.workload
    namespace = record.namespace
    if not (workload and namespace and (runs := workload.fact(Runs))):
        return False
    if runs.watches:
        return namespace not in runs.watches
    local = (c.workload.fact(Runs) for c in candidates if c.rank and c.workload and c.workload.namespace == namespace)
    return workload.namespace != namespace and any(
        copy and copy.programs == runs.programs and (not copy.watches or namespace in copy.watches) for copy in local
    )


def _is_specific(rule: Grant, record: Record) -> bool:
    if record.type.plural in rule.resources:
        return True
    return "*" not in rule.groups and not is_built_in(record.type)


def _weigh(rules: list[Grant], record: Record) -> Evidence:
    if is_built_in(record.type):
        return Evidence.WEAK
    group = record.type.group
    plural = record.type.plural
    own = [rule for rule in rules if group in rule.groups and rule.updates]
    subresources = {f"{name}/{part}" for name in (plural, "*") for part in ("status", "finalizers")}
    if any(subresources.intersection(rule.resources) for rule in own):
        return Evidence.RECONCILES
    covering = [rule for rule in rules if rule.covers(group, plural)]
    creates = any(rule.creates for rule in covering)
    if creates and not any(rule.watches for rule in covering):
        return Evidence.WEAK
    return Evidence.TAILORED if not creates or any("*" in rule.resources for rule in own) else Evidence.NAMED


def _owns_domain(graph: Graph, cluster: str, account: Account, duty: Duty) -> bool:
    """Whether the account may update the API group that the finalizer is named after."""
    domain = "." + duty.name.partition("/")[0]
    if domain.endswith((".kubernetes.io", ".k8s.io")):
        return False
    for binding in bindings_of(graph, cluster, account):
        if (binds := binding.fact(Binds)) and not _FOR_PEOPLE.fullmatch(binds.role):
            groups = {f".{g}" for rule in rules_of(graph, binding) if rule.updates for g in rule.groups if "." in g}
            if any(domain.endswith(group) or group.endswith(domain) for group in groups):
                return True
    return False


def _is_namesake(names: tuple[str, ...], duty: Duty, record: Record) -> bool:
    if duty.driver:
        # ebs.csi.aws.com and efs.csi.aws.com differ only in their first word.
        wanted = _words(duty.name.rpartition("/")[2])[:1]
    elif is_built_in(record.type):
        wanted = _words(duty.name.partition("/")[0])
    else:
        wanted = (*_words(duty.name.partition("/")[0]), *_words(record.type.group), record.type.kind.lower())
    return any(word in wanted for name in names for word in _words(name))


def _is_program(manager: str, workload: str, runs: Runs | None) -> bool:
    """Whether a field manager, which is by default the name of a binary, is this workload."""
    words = set(_words(manager))
    if not words or runs is None:
        return False
    # Flux writes as gotk-kustomize-controller, and Helm puts the release's name before a workload's.
    return (
        manager in runs.programs
        or f"-{workload}".endswith(f"-{manager}")
        or (bool(_words(workload)) and manager.endswith(f"-{workload}"))
    )


@lru_cache(maxsize=4096)
def _words(text: str) -> tuple[str, ...]:
    return tuple(word for word in re.findall("[a-z0-9]+", text.lower()) if word not in _COMMON)
