"""transformers' wav2vec2: the bare trunk, SUPERB's classifier, and audEERING's two heads."""

from collections import OrderedDict
from pathlib import Path

import torch
from safetensors.torch import save_file
from torch import Tensor, nn
from transformers import (
    Wav2Vec2Config,
    Wav2Vec2FeatureExtractor,
    Wav2Vec2ForSequenceClassification,
    Wav2Vec2Model,
)

from gates.clips import SECOND
from gates.references import seeding
from gates.references.base import Reference, input_of
from gates.references.checkpoint import Checkpoint


class FrontEnd(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.extractor = Wav2Vec2FeatureExtractor.from_pretrained(folder)

    def forward(self, waveform: Tensor) -> Tensor:
        values = self.extractor(waveform[0].numpy(), sampling_rate=SECOND).input_values[0]
        return torch.from_numpy(values).to(waveform.dtype)[None]


class Trunk(nn.Module):
    def __init__(self, config: Wav2Vec2Config) -> None:
        super().__init__()
        self.wav2vec2 = Wav2Vec2Model(config)
        self.frames = nn.Identity()  # for `input_of`

    def forward(self, waveform: Tensor) -> Tensor:
        frames: Tensor = self.frames(self.wav2vec2(waveform).last_hidden_state)
        return frames.mean(1)


class AgeGender(Trunk):
    """audEERING publishes its heads on the model's card, not in a package."""

    def __init__(self, config: Wav2Vec2Config) -> None:
        super().__init__(config)
        width = config.hidden_size
        self.age, self.gender = (
            nn.Sequential(
                OrderedDict(
                    dense=nn.Linear(width, width), tanh=nn.Tanh(), out_proj=nn.Linear(width, size)
                )
            )
            for size in (1, 3)
        )

    def forward(self, waveform: Tensor) -> Tensor:
        mean = super().forward(waveform)
        return torch.cat([self.age(mean), self.gender(mean)], 1)


class Emotion(nn.Module):
    def __init__(self, config: Wav2Vec2Config) -> None:
        super().__init__()
        self.model = Wav2Vec2ForSequenceClassification(config)

    def forward(self, waveform: Tensor) -> Tensor:
        logits: Tensor = self.model(waveform).logits
        return logits


class Model(Reference):
    shortest = 400

    def __init__(self, checkpoint: Checkpoint) -> None:
        super().__init__()
        config = Wav2Vec2Config.from_pretrained(checkpoint.path.parent)
        self.front_end = FrontEnd(checkpoint.path.parent)
        self.code = "transformers `Wav2Vec2Model`"
        if "projector.weight" in checkpoint.state:
            self.code = "transformers `Wav2Vec2ForSequenceClassification`"
            self.network = Emotion(config)
            checkpoint.fill(self.network.model)
        elif "age.dense.weight" in checkpoint.state:
            self.network = AgeGender(config)
            checkpoint.fill(self.network)
        else:
            self.network = Trunk(config)
            checkpoint.under("wav2vec2.").fill(self.network.wav2vec2)

    def stages(self, waveform: Tensor) -> dict[str, Tensor]:
        emotion = isinstance(self.network, Emotion)
        after_trunk = self.network.get_submodule("model.projector" if emotion else "frames")
        with input_of(after_trunk) as frames:
            output = self(self.front_end(waveform))[0]
        stages = {"encoder_out": frames[0][0].T}
        if emotion:
            return stages | {"probabilities": output.softmax(0)}
        if isinstance(self.network, AgeGender):
            return stages | {"age": 100 * output[:1], "probabilities": output[1:].softmax(0)}
        return stages | {"embedding": output / output.norm()}


def seed(path: Path, *, head: str, layers: int) -> None:
    if head == "emotion":
        labels = ["neu", "hap", "ang", "sad"]
        config = Wav2Vec2Config(use_weighted_layer_sum=True, classifier_proj_size=256)
        config.architectures = ["Wav2Vec2ForSequenceClassification"]
    else:
        labels = ["female", "male", "child"]
        config = Wav2Vec2Config(hidden_size=1024, num_attention_heads=16, intermediate_size=4096)
        config.conv_bias, config.feat_extract_norm, config.do_stable_layer_norm = (
            True,
            "layer",
            True,
        )
    config.num_hidden_layers = layers
    config.id2label = dict(enumerate(labels))
    config.label2id = {label: index for index, label in enumerate(labels)}
    config.save_pretrained(path.parent)
    Wav2Vec2FeatureExtractor(do_normalize=head != "emotion").save_pretrained(path.parent)

    network = Emotion(config).model if head == "emotion" else AgeGender(config)
    seeding.randomise(network)
    positional = "wav2vec2.encoder.pos_conv_embed.conv.parametrizations.weight.original0"
    network.get_parameter(positional).data.log_normal_(0.5, 0.3)  # the norm of each tap
    # The published files keep weight norm's older names.
    state = {
        name.replace("parametrizations.weight.original0", "weight_g").replace(
            "parametrizations.weight.original1", "weight_v"
        ): tensor
        for name, tensor in network.state_dict().items()
    }
    (save_file if path.suffix == ".safetensors" else torch.save)(state, path)
