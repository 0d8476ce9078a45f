"""Links a network volume to the Service that serves it. A Pod cannot stop while its server is gone."""

import re

from orchestrator.core.model.links import Link, Relation, Strength
from orchestrator.packs.kubernetes.kinds import SERVICE, VOLUME
from orchestrator.packs.kubernetes.services import address_tag
from orchestrator.packs.record_draft import Adapter, Draft
from orchestrator.packs.tables import Types

# The fields of a volume's source that hold a server's address.
_SERVERS = (
    "nfs.server",
    "iscsi.targetPortal",
    "iscsi.portals[*]",
    "cephfs.monitors[*]",
    "rbd.monitors[*]",
    "csi.volumeAttributes.server",
    "csi.volumeAttributes.source",
)
# Takes the host out of host, host:port, [host]:port and //host/share. A bare IPv6 address does not match.
_HOST = re.compile(r"(?://)?(?:\[(?P<bracketed>[^]]+)\]|(?P<plain>[^:/]+))(?::\d+)?(?:/.*)?")
_SERVICE_NAME = re.compile(r"(?P<name>[^.]+)\.(?P<namespace>[^.]+)\.svc(?:\..*)?")


def _read(draft: Draft) -> None:
    record = draft.record
    is_volume = record.type.key == VOLUME
    source = "spec" if is_volume else "spec.volumes[*]"
    # A volume that no Pod mounts can wait for its server to come back.
    strength = Strength.USES if is_volume else Strength.VITAL
    for field in _SERVERS if is_volume or _has_network_volume(draft) else ():
        for address in draft.texts(f"{source}.{field}"):
            match = _HOST.fullmatch(address)
            host = (match["bracketed"] or match["plain"]) if match else address
            reason = f"serves the volume whose {field.removesuffix('[*]')} is its address"
            if service := _SERVICE_NAME.fullmatch(host):
                draft.need(SERVICE, service["name"], reason, service["namespace"], strength, deep=True)
            else:
                # The API server gives a cluster IP to one Service only, so no tenant can claim another's.
                tag = address_tag(record.cluster, host)
                draft.links.append(
                    Link(Relation.NEEDS, tag, reason, strength=strength, source_confirms=True, deep=True)
                )


def _has_network_volume(draft: Draft) -> bool:
    return any(volume.keys() & {"nfs", "iscsi", "cephfs", "rbd", "csi"} for volume in draft.maps("spec.volumes[*]"))


ADAPTERS = (Adapter(_read, Types(groups=("",), kinds=("Pod", "PersistentVolume")), body=True),)
