"""Who asked for a run and who approved it, from sources that they cannot forge."""

from datetime import datetime, timedelta

from orchestrator.core.model.fields import find, first
from orchestrator.engine.backup.format import UNKNOWN
from orchestrator.engine.resources import ADMISSION_BINDINGS, ADMISSION_POLICIES
from orchestrator.kube.client import Client, Object
from orchestrator.kube.errors import ApiError, KubeError

# The install's admission policy lets each user write only their own name into these.
REQUESTED_BY = "unwind.dev/requested-by"
APPROVED_BY = "unwind.dev/approved-by"  # the digest, a space, and the name

# Kubernetes 1.27 serves reviews only in the beta version.
_REVIEW_VERSIONS = ("authentication.k8s.io/v1", "authentication.k8s.io/v1beta1")
_TAKES_EFFECT = timedelta(seconds=3)


async def who_am_i(client: Client) -> str:
    """The caller's name, as the API server knows it."""
    for version in _REVIEW_VERSIONS:
        question = {"apiVersion": version, "kind": "SelfSubjectReview"}
        try:
            review = await client.request("POST", f"/apis/{version}/selfsubjectreviews", question)
        except KubeError as error:
            if not (isinstance(error, ApiError) and error.status == 404):
                break
        else:
            return str(first(review, "status.userInfo.username") or UNKNOWN)
    return UNKNOWN


def signatures(user: str, digest: str) -> dict[str, str]:
    """The annotations with which a user signs a Teardown that they create and approve."""
    return {} if user == UNKNOWN else {REQUESTED_BY: user, APPROVED_BY: f"{digest} {user}"}


async def signers(client: Client, policy: str, teardown: Object) -> tuple[str, str]:
    """Returns the requester and the approver. They count only if the policy was in force before the Teardown."""
    annotations = teardown["metadata"].get("annotations") or {}
    if annotations.keys().isdisjoint((REQUESTED_BY, APPROVED_BY)):
        return UNKNOWN, UNKNOWN
    if not await was_enforced(client, policy, teardown):
        return UNKNOWN, UNKNOWN
    digest, _, approver = annotations.get(APPROVED_BY, "").partition(" ")
    current = digest == teardown["spec"].get("approvedDigest")
    return annotations.get(REQUESTED_BY, UNKNOWN), approver if current else UNKNOWN


async def was_enforced(client: Client, policy: str, obj: Object) -> bool:
    """Whether an admission policy has been denying since before an object was created."""
    pair = [await client.get(api, "", policy) for api in (ADMISSION_POLICIES, ADMISSION_BINDINGS)]
    in_force = all(each and _created(each) + _TAKES_EFFECT <= _created(obj) for each in pair)
    return in_force and "Deny" in find(pair[1], "spec.validationActions[*]")


def _created(obj: Object) -> datetime:
    return datetime.fromisoformat(obj["metadata"]["creationTimestamp"])
