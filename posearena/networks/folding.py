"""Batch norm folded into the convolution before it, which spares prediction a pass over memory."""

from itertools import pairwise

from timm.models import FeatureListNet
from timm.models.resnet import BasicBlock, Bottleneck
from torch import nn
from torch.nn.utils import fuse_conv_bn_weights

# In these, a convolution that is listed just before a norm feeds it, and nothing else.
CHAINS = nn.Sequential, FeatureListNet, BasicBlock, Bottleneck


def fold(network: nn.Module) -> None:
    """Change a network in evaluation mode in place. It can no longer be trained, or saved."""
    for parent in [module for module in network.modules() if type(module) in CHAINS]:
        for (_, conv), (name, norm) in pairwise(list(parent.named_children())):
            if type(conv) is nn.Conv2d and type(norm) is nn.BatchNorm2d:
                mean, variance = norm.running_mean, norm.running_var
                if mean is not None and variance is not None:
                    conv.weight, conv.bias = fuse_conv_bn_weights(
                        conv.weight, conv.bias, mean, variance, norm.eps, norm.weight, norm.bias
                    )
                    setattr(parent, name, nn.Identity())
