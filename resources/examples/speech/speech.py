"""Spoken digits as spectrograms, and a small network that listens to them."""

import wave
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

import torch
from torch import Tensor, nn

SAMPLES = 8000
BANDS = 32


@cache
def spectrogram(path: Path) -> Tensor:
    """(bands, frames) of standardised log power, for the first second of 16-bit sound."""
    with wave.open(str(path)) as file:
        sound = torch.frombuffer(bytearray(file.readframes(SAMPLES)), dtype=torch.int16).float()
    sound = nn.functional.pad(sound / sound.abs().max(), (0, SAMPLES - len(sound)))
    power = torch.stft(sound, 256, 128, window=torch.hann_window(256), return_complex=True).abs().square()
    bands = (power[1:].unflatten(0, (BANDS, -1)).mean(dim=1) + 1e-3).log()
    return (bands - bands.mean()) / bands.std()


class Recordings(torch.utils.data.Dataset[Tensor]):
    def __init__(self, rows: Mapping[str, Sequence[Path]], train: bool) -> None:
        self.paths = rows["file"]
        self.train = train

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, row: int) -> Tensor:
        bands = spectrogram(self.paths[row])
        return bands.roll(int(torch.randint(8, ())), dims=1) if self.train else bands


class Listener(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, width: int = 48) -> None:
        super().__init__(
            *(nn.Conv1d(BANDS, width, 5, padding=2), nn.BatchNorm1d(width), nn.ReLU(), nn.MaxPool1d(2)),
            *(nn.Conv1d(width, width, 5, padding=2), nn.BatchNorm1d(width), nn.ReLU()),
            *(nn.AdaptiveMaxPool1d(1), nn.Flatten(), nn.Dropout(0.2), nn.Linear(width, outputs)),
        )
