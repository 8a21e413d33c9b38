"""A pretrained sentence encoder with a new last layer."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

NAME = "sentence-transformers/all-MiniLM-L6-v2"
TOKENS = 64


class Posts(torch.utils.data.Dataset[dict[str, Tensor]]):
    def __init__(self, rows: Mapping[str, Sequence[str]], train: bool) -> None:
        self.encoded = AutoTokenizer.from_pretrained(NAME)(
            rows["text"], padding="max_length", truncation=True, max_length=TOKENS, return_tensors="pt"
        )

    def __len__(self) -> int:
        return len(self.encoded["input_ids"])

    def __getitem__(self, row: int) -> dict[str, Tensor]:
        return {name: self.encoded[name][row] for name in ("input_ids", "attention_mask")}


class Classifier(nn.Module):
    def __init__(self, inputs: int, outputs: int, trained_layers: int) -> None:
        super().__init__()
        self.encoder = AutoModel.from_pretrained(NAME).requires_grad_(False)
        layers = self.encoder.encoder.layer
        layers[len(layers) - trained_layers :].requires_grad_(True)
        self.head = nn.Linear(self.encoder.config.hidden_size, outputs)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> Tensor:
        tokens = self.encoder(input_ids, attention_mask).last_hidden_state
        mask = attention_mask[..., None]
        return self.head((tokens * mask).sum(dim=1) / mask.sum(dim=1))
