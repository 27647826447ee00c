from . import list_models as list_models, model_info as model_info
from .catalog import ModelInfo as ModelInfo
from .install import (
    add_models as add_models,
    pull_models as pull_models,
    remove_models as remove_models,
)
