"""The first half of a ResNet-18 that was trained on ImageNet, as a fixed picture feature.

The second half would leave 3x2 cells of a small picture, too few to tell where anything is.
"""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from mm_perception.errors import InputError

MODEL = "timm/resnet18.a1_in1k"  # on huggingface.co; Apache-2.0
CHANNELS, STRIDE = 128, 8
MEAN, DEVIATION = (123.7, 116.3, 103.5), (58.4, 57.1, 57.4)


class _Block(nn.Module):
    def __init__(self, given: int, made: int) -> None:
        super().__init__()
        stride = made // given
        self.conv1, self.bn1 = (
            nn.Conv2d(given, made, 3, stride, 1, bias=False),
            nn.BatchNorm2d(made),
        )
        self.conv2, self.bn2 = nn.Conv2d(made, made, 3, 1, 1, bias=False), nn.BatchNorm2d(made)
        shrink = nn.Conv2d(given, made, 1, stride, bias=False), nn.BatchNorm2d(made)
        self.downsample = nn.Sequential(*(shrink if stride > 1 else ()))

    def forward(self, maps: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(maps)).relu()))
        return torch.relu(change + self.downsample(maps))


class ResNet(nn.Module):
    """Maps pictures [batch, 3, height, width], valued 0 to 255, to 128 channels at stride 8."""

    mean: Tensor
    deviation: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(_Block(64, 64), _Block(64, 64))
        self.layer2 = nn.Sequential(_Block(64, CHANNELS), _Block(CHANNELS, CHANNELS))
        self.requires_grad_(False).eval()
        self.register_buffer("mean", torch.tensor(MEAN).view(3, 1, 1))
        self.register_buffer("deviation", torch.tensor(DEVIATION).view(3, 1, 1))

    def pretrain(self) -> None:
        """Take ImageNet's weights."""
        pretrained, own = _download(), dict(self.named_buffers(recurse=False))
        self.load_state_dict({n: pretrained[n] for n in self.state_dict() if n not in own} | own)

    def train(self, mode: bool = True) -> "ResNet":
        """Its batch statistics stay ImageNet's."""
        return super().train(False)

    def forward(self, pictures: Tensor) -> Tensor:
        """The feature maps."""
        maps = self.bn1(self.conv1((pictures - self.mean) / self.deviation)).relu()
        return self.layer2(self.layer1(nn.functional.max_pool2d(maps, 3, 2, 1)))


def _download() -> Mapping[str, Tensor]:
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    try:
        return load_file(hf_hub_download(MODEL, "model.safetensors"))
    except Exception as error:  # the hub's client raises those of several libraries
        raise InputError(
            f"Cannot get {MODEL} from Hugging Face ({type(error).__name__}). Go online once, or "
            "use fusion.encoder=small."
        ) from None
