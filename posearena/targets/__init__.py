"""Labels to training maps: a batch at a time, on the model's device.

Only cells near a joint or a limb are computed, so the cost follows the number of people. No shape
depends on a value, so nothing waits for the device.
"""

from posearena.targets.batch import MASK_STRIDE, Batch
from posearena.targets.joints import JointTargets
from posearena.targets.limbs import affinity_fields
from posearena.targets.regions import region_maps

__all__ = ["MASK_STRIDE", "Batch", "JointTargets", "affinity_fields", "region_maps"]
