"""The steps of adopting a cloud resource that a pack's `adopt` table cannot express."""

import json
import re

from orchestrator.core.model.fields import first
from orchestrator.packs.manifests.withholding import Manifest, annotate
from orchestrator.packs.tables import Types

_ACK_IDENTIFIER = re.compile(r"name|id|.*(Identifier|ID|Name|ARN|URL)")


def _adopt_ack(manifest: Manifest, obj: Manifest) -> None:
    """Offers ACK every field that may be an identifier. Each kind picks its own."""
    fields = {
        key: value
        for section in (obj.get("status"), obj.get("spec"))
        if isinstance(section, dict)
        for key, value in section.items()
        if isinstance(value, str) and _ACK_IDENTIFIER.fullmatch(key)
    }
    if arn := first(obj, "status.ackResourceMetadata.arn"):
        fields["arn"] = arn
    annotate(manifest, "services.k8s.aws/adoption-fields", json.dumps(fields, sort_keys=True))


def _adopt_config_connector(manifest: Manifest, obj: Manifest) -> None:
    """Sets resourceID if the status gives one. Otherwise Config Connector adopts by the object's name."""
    if reference := first(obj, "status.externalRef"):
        manifest.setdefault("spec", {}).setdefault("resourceID", str(reference).rpartition("/")[2])


def _adopt_azure(manifest: Manifest, obj: Manifest) -> None:
    """ASO adopts by azureName under the owner. The owner's object may be gone, so name it by its ARM ID."""
    arm_id = first(obj, "status.id") or first(obj, 'metadata.annotations["serviceoperator.azure.com/resource-id"]')
    parent = str(arm_id or "").split("/")[:-2]
    if parent[-2:-1] == ["providers"]:
        parent = parent[:-2]
    if parent and first(manifest, "spec.owner.name"):
        manifest["spec"]["owner"] = {"armId": "/".join(parent)}


# Each changes a manifest in place, given the old object with its status.
ADOPTERS = (
    (Types(groups=("*.services.k8s.aws",)), _adopt_ack),
    (Types(groups=("*.cnrm.cloud.google.com",)), _adopt_config_connector),
    (Types(groups=("*.azure.com",)), _adopt_azure),
)
