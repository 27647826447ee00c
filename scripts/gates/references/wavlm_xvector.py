"""transformers' WavLM with its x-vector head."""

from pathlib import Path

import torch
from torch import Tensor
from transformers import Wav2Vec2FeatureExtractor, WavLMConfig, WavLMForXVector

from gates.references import seeding
from gates.references.base import Reference, output_of
from gates.references.checkpoint import Checkpoint
from gates.references.wav2vec2 import FrontEnd


class Model(Reference):
    code = "transformers `WavLMForXVector`"

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        config = WavLMConfig.from_pretrained(checkpoint.path.parent)
        spans = zip(config.tdnn_kernel, config.tdnn_dilation, strict=True)
        frames = 2 + sum((kernel - 1) * dilation for kernel, dilation in spans)
        self.shortest = 80 + 320 * frames
        self.front_end = FrontEnd(checkpoint.path.parent)
        self.network = WavLMForXVector(config)
        self.last_tdnn = f"network.tdnn.{len(config.tdnn_dim) - 1}"
        checkpoint.fill(self.network)

    def forward(self, features: Tensor) -> Tensor:
        embeddings: Tensor = self.network(features).embeddings
        return embeddings

    def stages(self, waveform: Tensor) -> dict[str, Tensor]:
        with output_of(self.get_submodule(self.last_tdnn)) as frames:
            embedding = self(self.front_end(waveform))[0]
        return {"encoder_out": frames[0][0].T, "embedding": embedding / embedding.norm()}


def seed(path: Path, *, large: bool, layers: int) -> None:
    config = WavLMConfig(num_hidden_layers=layers, use_weighted_layer_sum=True)
    if large:
        config.hidden_size, config.num_attention_heads, config.intermediate_size = 1024, 16, 4096
        config.feat_extract_norm, config.do_stable_layer_norm = "layer", True
    config.save_pretrained(path.parent)
    Wav2Vec2FeatureExtractor(do_normalize=large).save_pretrained(path.parent)

    network = WavLMForXVector(config)
    seeding.randomise(network, damp=("out_proj", "output_dense"))
    positional = "wavlm.encoder.pos_conv_embed.conv.parametrizations.weight.original0"
    network.get_parameter(positional).data.log_normal_(0.5, 0.3)  # the norm of each tap
    network.get_parameter("wavlm.encoder.layers.0.attention.rel_attn_embed.weight").data.normal_()
    # Unfitted, all embeddings are nearly one vector, and their gates could hardly fail. What they
    # share is cut until scores lie around 0.8, near the trained model's threshold of 0.86.
    with torch.no_grad():
        embeddings = network.eval()(seeding.speech(FrontEnd(path.parent))).embeddings
        spread, mean = torch.std_mean(embeddings, dim=0)
        network.feature_extractor.bias -= mean * (1 - 2 * spread.norm() / mean.norm())
    torch.save(network.state_dict(), path)
