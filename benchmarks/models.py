"""Three nets as researchers would write them, on the plain observations and with torch's own
initialisation. `benchmarks.train` trains each as a model."""

import torch
from torch import Tensor, nn

Outputs = tuple[Tensor, Tensor]


def _logits_and_values(outputs: Tensor) -> Outputs:
    return outputs[:, :108], outputs[:, 108].tanh()


class Mlp(nn.Module):
    """A residual MLP of our default shape."""

    def __init__(self, width: int = 192, blocks: int = 2) -> None:
        super().__init__()
        self.stem = nn.Linear(61, width)
        self.blocks = nn.ModuleList(
            nn.Sequential(nn.ReLU(), nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width))
            for _ in range(blocks)
        )
        self.head = nn.Linear(width, 109)

    def forward(self, observations: Tensor) -> Outputs:
        """The logits and values."""
        trunk = self.stem(observations)
        for block in self.blocks:
            trunk = trunk + block(trunk)
        return _logits_and_values(self.head(trunk.relu()))


class Conv(nn.Module):
    """Three convolutions on six planes of pieces. The trays and the plies join at the head."""

    def __init__(self, channels: int = 32) -> None:
        super().__init__()
        layers: list[nn.Module] = []
        for inputs in (6, channels, channels):
            layers += [nn.Conv2d(inputs, channels, 3, padding=1), nn.ReLU()]
        self.body = nn.Sequential(*layers, nn.Flatten())
        self.head = nn.Linear(9 * channels + 7, 109)

    def forward(self, observations: Tensor) -> Outputs:
        """The logits and values."""
        planes = self.body(observations[:, :54].reshape(-1, 6, 3, 3))
        return _logits_and_values(self.head(torch.cat([planes, observations[:, 54:]], 1)))


class Transformer(nn.Module):
    """Two encoder layers on a token for each cell. The trays and the plies join at the head."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        self.embed = nn.Linear(6, width)
        self.places = nn.Parameter(0.3 * torch.randn(9, width))
        layer = nn.TransformerEncoderLayer(
            width, nhead=2, dim_feedforward=2 * width, dropout=0, batch_first=True, norm_first=True
        )
        self.body = nn.TransformerEncoder(layer, num_layers=2, enable_nested_tensor=False)
        self.head = nn.Linear(9 * width + 7, 109)

    def forward(self, observations: Tensor) -> Outputs:
        """The logits and values."""
        cells = observations[:, :54].reshape(-1, 6, 9).transpose(1, 2)
        tokens = self.body(self.embed(cells) + self.places).flatten(1)
        return _logits_and_values(self.head(torch.cat([tokens, observations[:, 54:]], 1)))
