"""Hyper-parameters from the files beside a state."""

from typing import Any, NamedTuple

from warehouse.parse.document import parse_json, to_json_bytes
from warehouse.parse.entries import as_number
from warehouse.parse.limits import (
    MAX_KEY_LENGTH,
    MAX_SETTINGS,
    MAX_SETTINGS_CHARACTERS,
    Refused,
    check_limit,
)
from warehouse.parse.pickled import read_pickled_fields

#: The settings that can name another saved model, which the run then depends on.
MODEL_PATH_SETTINGS = frozenset(
    """
    _name_or_path adapter_name_or_path adapters base_model_name_or_path model model_name
    model_name_or_path ref_adapters ref_model ref_model_adapters resume_from_checkpoint
    reward_adapters reward_model reward_model_adapters reward_model_path sft_model_path
    teacher_model teacher_model_name_or_path
    """.split()  # noqa: SIM905
)
#: The only settings whose text is kept. Argument files hold tokens and keys in clear, under
#: names that no list of exclusions could foresee.
TEXT_SETTINGS = MODEL_PATH_SETTINGS | frozenset(
    """
    architectures attn_impl attn_implementation bias bnb_4bit_compute_dtype bnb_4bit_quant_type
    dataset dataset_config_name dataset_name dtype eval_strategy evaluation_strategy
    finetuning_task finetuning_type fp16_opt_level half_precision_backend hidden_act
    hub_strategy importance_sampling_level init_lora_weights logging_strategy lora_target
    loss_type lr_scheduler_type metric_for_best_model model_type modules_to_save optim
    output_dir peft_type peft_version problem_type quant_method rlhf_type run_name save_strategy
    scale_rewards stage target_modules task_name task_type template torch_dtype train_type
    transformers_version truncation_mode tuner_type
    """.split()  # noqa: SIM905
)
# A classifier's vocabulary, of up to tens of thousands of labels, is no setting.
_LABEL_MAPS = ("id2label", "label2id")
# A config leaves its labels out where they are the default ones.
_DEFAULT_LABELS = 2
_PICKLE_STARTS = (b"PK", b"\x80")


class Setting(NamedTuple):
    name: str
    value_text: str
    value_number: float | None


def read_settings(data: bytes) -> list[Setting]:
    """The settings in a JSON or pickled sidecar."""
    if data.startswith(_PICKLE_STARTS):
        return settings_in(read_pickled_fields(data))
    fields = parse_json(to_json_bytes(data))
    if not isinstance(fields, dict):
        raise Refused("unreadable", "It is JSON, but not an object of settings.")
    return settings_in(fields)


def settings_in(fields: dict[str, Any], *, all_text: bool = False) -> list[Setting]:
    """Every number and boolean in `fields`, and the text that is allowed, by dotted name."""
    found: dict[str, Setting] = {}
    values, characters = len(fields), 0
    check_limit(values, MAX_SETTINGS, "settings")
    waiting = [("", key, value) for key, value in (_label_count(fields) | fields).items()]
    while waiting:
        prefix, key, value = waiting.pop()
        keep_text = all_text or key in TEXT_SETTINGS
        if key in _LABEL_MAPS:
            continue
        name = prefix + key
        check_limit(len(name), MAX_KEY_LENGTH, "characters in a key")
        texts = _texts_in(value) if keep_text else []
        characters += len(name) + sum(map(len, texts)) + len(texts)
        check_limit(characters, MAX_SETTINGS_CHARACTERS, "characters in names and texts")
        if texts:
            # Sets are saved in an order that changes from one process to the next.
            found[name] = Setting(_valid(name), _valid(",".join(sorted(texts))), None)
        elif isinstance(value, dict | list):
            check_limit(values := values + len(value), MAX_SETTINGS, "settings")
            items = value.items() if isinstance(value, dict) else enumerate(value)
            waiting += [(f"{name}.", str(inner), item) for inner, item in items]
        elif not isinstance(value, str) and (number := as_number(value)) is not None:
            found[name] = Setting(_valid(name), str(value).lower(), number)
    return [found[name] for name in sorted(found)]


def _label_count(fields: dict[str, Any]) -> dict[str, int]:
    """A model's config gives num_labels only as the size of its map of labels."""
    if isinstance(labels := fields.get("id2label"), dict):
        return {"num_labels": len(labels)}
    architectures = _texts_in(fields.get("architectures"))
    is_classifier = any(name.endswith("Classification") for name in architectures)
    return {"num_labels": _DEFAULT_LABELS} if is_classifier else {}


def _texts_in(value: Any) -> list[str]:
    """A text, or the items of a list that holds nothing but texts."""
    if isinstance(value, list) and {*map(type, value)} == {str}:
        return value
    return [value] if isinstance(value, str) else []


def _valid(text: str) -> str:
    """Pickles can hold lone surrogates, which Parquet cannot."""
    return text.encode(errors="backslashreplace").decode()
