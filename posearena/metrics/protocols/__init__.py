"""The list of protocols. Files and options know each by its name."""

from posearena.errors import InputError
from posearena.metrics.protocol import Protocol
from posearena.metrics.protocols import boxes, coco, mpii, posetrack

_LISTED: list[Protocol] = [
    coco.Coco(),
    coco.CrowdPose(),
    mpii.Mpii(),
    mpii.Pckh(),
    posetrack.PoseTrack(),
    posetrack.PoseTrack21(),
    posetrack.Cvpr17(),
    mpii.Pascal(),
    mpii.WeAreFamily(),
    boxes.Boxes(),
]
PROTOCOLS = {protocol.name: protocol for protocol in _LISTED}


def protocol_named(name: str) -> Protocol:
    if name not in PROTOCOLS:
        raise InputError(f"the protocol must be one of {', '.join(PROTOCOLS)}, not {name!r}")
    return PROTOCOLS[name]


def pose_protocols() -> list[str]:
    """The names of those that score joints, which reports and leaderboards take."""
    return [name for name, protocol in PROTOCOLS.items() if protocol.uses_joints]
