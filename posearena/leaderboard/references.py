"""Figures from the papers whose methods posearena implements. None was measured here."""

from typing import NamedTuple

GPN_PAPER = "Nie et al. 2017, Generative Partition Networks"
TRACKING_PAPER = "Jin et al. 2017, Towards Multi-Person Pose Tracking"


class Reference(NamedTuple):
    method: str
    figure: str
    data: str
    source: str


_CHALLENGE, _MULTI_PERSON = "PoseTrack 2017 validation", "Multi-Person PoseTrack test"
REFERENCES = {
    "coco": [
        Reference("Mask R-CNN, ResNet-101", "63.1 AP", "COCO", TRACKING_PAPER),
        Reference("Mask R-CNN, ResNet-50", "62.7 AP", "COCO", TRACKING_PAPER),
        Reference("MSPAF", "60.8 AP", "COCO", TRACKING_PAPER),
        Reference("PAF", "58.5 AP", "COCO", TRACKING_PAPER),
    ],
    "mpii": [
        Reference("GPN", "80.4 AP", "MPII test", GPN_PAPER),
        Reference("GPN", "79.0 AP", "The authors' MPII validation split", GPN_PAPER),
    ],
    "pascal": [Reference("GPN", "46.6 AP", "PASCAL-Person-Part test", GPN_PAPER)],
    "waf": [Reference("GPN", "84.8 AP", "We Are Family test", GPN_PAPER)],
    "posetrack": [
        Reference("MSPAF + multicut", "56.4 MOTA", _CHALLENGE, TRACKING_PAPER),
        Reference("MSPAF", "67.8 AP", _CHALLENGE, TRACKING_PAPER),
        Reference("Detector + PRM", "60.3 AP", _CHALLENGE, TRACKING_PAPER),
        Reference("Mask R-CNN, ResNet-101", "57.4 AP", _CHALLENGE, TRACKING_PAPER),
    ],
    "posetrack-cvpr17": [
        Reference("MSPAF + multicut", "36.3 MOTA", _MULTI_PERSON, TRACKING_PAPER),
        Reference("Iqbal et al. 2017", "28.2 MOTA", _MULTI_PERSON, TRACKING_PAPER),
    ],
}
