"""Train tiny models with the real Trainer, at a fitting rate and at ones far too low and too high.

python scripts/make_rate_fixtures.py tests/data/rates

It needs torch, transformers and accelerate, which the project itself does not.
"""

import argparse
import json
import shutil
import tempfile
from pathlib import Path

import torch
import transformers

LENGTH, VOCABULARY, CLASSES, STEPS = 12, 500, 4, 240
SIZES = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 2}
#: The optimizer and the learning rate of each run.
RATES = {
    "fitting": ("adamw_torch", 5e-3),
    "too-low": ("adamw_torch", 1e-7),
    "creeping": ("adamw_torch", 2e-5),
    "too-high": ("adamw_torch", 10.0),
    "exploded": ("sgd", 1e5),
}


def classification(examples):
    """The class of an example is told by its first token."""
    tokens = torch.randint(0, 20, (examples, LENGTH))
    return [{"input_ids": row, "labels": row[0] % CLASSES} for row in tokens]


def counting(examples):
    """Each token is the one before it plus one."""
    tokens = (torch.randint(0, VOCABULARY, (examples, 1)) + torch.arange(LENGTH)) % VOCABULARY
    return [{"input_ids": row, "labels": row} for row in tokens]


def new_classifier():
    config = transformers.BertConfig(
        vocab_size=20, num_labels=CLASSES, intermediate_size=64, **SIZES
    )
    return transformers.BertForSequenceClassification(config)


def new_language_model():
    config = transformers.LlamaConfig(vocab_size=VOCABULARY, intermediate_size=64, **SIZES)
    return transformers.LlamaForCausalLM(config)


def accuracy(evaluated):
    return {"accuracy": (evaluated.predictions.argmax(-1) == evaluated.label_ids).mean()}


TASKS = {
    "classifier": (new_classifier, classification, accuracy),
    "language-model": (new_language_model, counting, None),
}


def train(task, rate, folder, seed):
    """Leave the run's state and its config in the folder."""
    new_model, examples, metrics = TASKS[task]
    optimizer, learning_rate = RATES[rate]
    transformers.set_seed(seed)
    with tempfile.TemporaryDirectory() as output_dir:
        arguments = transformers.TrainingArguments(
            output_dir,
            max_steps=STEPS,
            learning_rate=learning_rate,
            optim=optimizer,
            per_device_train_batch_size=16,
            per_device_eval_batch_size=400,
            logging_steps=10,
            eval_strategy="steps",
            eval_steps=40,
            save_strategy="no",
            disable_tqdm=True,
            seed=seed,
        )
        trainer = transformers.Trainer(
            new_model(),
            arguments,
            train_dataset=examples(4000),
            eval_dataset=examples(400),
            compute_metrics=metrics,
        )
        trainer.train()
        trainer.save_model()
        trainer.save_state()
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(Path(output_dir, "trainer_state.json"), folder)
        shutil.copy(Path(output_dir, "config.json"), folder)
        settings = {"learning_rate": learning_rate, "optim": optimizer}
        settings["gradient_accumulation_steps"] = arguments.gradient_accumulation_steps
        (folder / "training_args.json").write_text(json.dumps(settings) + "\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    for task in TASKS:
        for rate in RATES:
            train(task, rate, options.folder / f"{task}-{rate}", options.seed)
