"""Reading a trial that any format stored, as this release would have written it."""

from optuna.trial import FrozenTrial

from autotune.tuning.measuring.trials import config_key


def key_of(frozen: FrozenTrial) -> str:
    """The key of the trial's candidate. Format 1 spelled out every column."""
    key: str = frozen.user_attrs.get("config", "")
    return config_key(frozen.params) if "=" in key else key
