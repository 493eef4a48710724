"""Layers that compute what the model's own do, to rounding error, but faster on a CPU. For inference only."""

import math

import torch
from torch import nn
from transformers import PreTrainedModel
from transformers.activations import GELUTanh, NewGELUActivation

HEAD_BLOCK = 2048  # vocabulary entries
GELU_SLOPE = 2 * math.sqrt(2 / math.pi)


class SigmoidGelu(nn.Module):
    """The tanh form of GELU, through (1 + tanh(u)) / 2 = sigmoid(2u): torch's sigmoid is the faster of the two."""

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        gate = torch.addcmul(inputs.new_tensor(GELU_SLOPE), inputs, inputs, value=0.044715 * GELU_SLOPE)
        return gate.mul_(inputs).sigmoid_().mul_(inputs)


class BlockedHead(nn.Linear):
    """One product as wide as the vocabulary falls out of the cache; blocks of it do not."""

    def __init__(self, head: nn.Linear) -> None:
        super().__init__(head.in_features, head.out_features, device="meta")
        self.weight, self.bias = head.weight, head.bias

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        rows = inputs.flatten(0, -2)
        logits = rows.new_empty(len(rows), self.out_features)
        for weight, block in zip(self.weight.split(HEAD_BLOCK), logits.split(HEAD_BLOCK, dim=1), strict=True):
            block.copy_(rows @ weight.T)
        if self.bias is not None:
            logits += self.bias
        return logits.view(*inputs.shape[:-1], -1)


def use_cpu_layers(model: PreTrainedModel) -> None:
    head = model.get_output_embeddings()
    for path, module in list(model.named_modules()):
        if isinstance(module, NewGELUActivation | GELUTanh):
            model.set_submodule(path, SigmoidGelu())
        elif module is head and type(module) is nn.Linear:
            model.set_submodule(path, BlockedHead(module))
