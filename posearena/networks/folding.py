"""Batch norm folded into the convolution before it, which spares prediction a pass over memory."""

from itertools import pairwise

from timm.models import FeatureListNet
from timm.models.resnet import BasicBlock, Bottleneck
from torch import nn
from torch.nn.utils import fuse_conv_bn_eval

# In these, a convolution that is listed just before a norm feeds it, and nothing else.
CHAINS = nn.Sequential, FeatureListNet, BasicBlock, Bottleneck


def fold(network: nn.Module) -> None:
    """Change a network in evaluation mode in place. It can no longer be trained, or saved."""
    for parent in [module for module in network.modules() if type(module) in CHAINS]:
        # `named_children` would skip a layer that is listed twice.
        for (first, conv), (second, norm) in pairwise(list(parent._modules.items())):
            if (
                type(conv) is nn.Conv2d
                and type(norm) is nn.BatchNorm2d
                and norm.track_running_stats
            ):
                # A copy, since the convolution may also feed another norm.
                setattr(parent, first, fuse_conv_bn_eval(conv, norm))
                setattr(parent, second, nn.Identity())
