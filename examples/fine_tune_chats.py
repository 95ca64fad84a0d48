"""Fine-tunes a tiny model on chats with transformers' Trainer, stops it, and resumes it.

Usage: fine_tune_chats.py FOLDER
"""

import shutil
import sys
from pathlib import Path
from typing import Any

import shardsmith as ss
import torch
import transformers
from sample_files import write_chats, write_tokenizer

BATCH, CONTEXT, STEPS, STOP = 4, 128, 80, 50


class Stop(transformers.TrainerCallback):
    def on_save(self, args: Any, state: Any, control: Any, **kwargs: Any) -> None:
        control.should_training_stop = True


def write_model(folder: Path) -> None:
    """Stands for a model's folder from the Hub: weights beside a tokenizer and a chat template."""
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=ss.Tokenizer(folder).vocab_size,
        hidden_size=32,
        intermediate_size=64,
        num_hidden_layers=2,
        num_attention_heads=2,
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder)


def train(folder: Path, name: str, stop: bool = False, resume: bool = False) -> Any:
    arguments = transformers.TrainingArguments(
        folder / name,
        max_steps=STEPS,
        save_steps=STOP,
        logging_steps=10,
        learning_rate=1e-2,
        per_device_train_batch_size=BATCH,
        report_to="none",
        disable_tqdm=True,
        use_cpu=True,
    )
    chats = ss.open(folder / "chats", "train")
    loader = ss.Loader(chats, BATCH, context=CONTEXT, packing="whole", style="transformers")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder / "model")
    trainer = ss.compat.Trainer(model, arguments, train_dataset=loader, callbacks=[Stop] * stop)
    trainer.remove_callback(transformers.PrinterCallback)
    trainer.train(resume_from_checkpoint=resume)
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    print(
        f"{name}: loss {losses[0]:.2f} at first, {losses[-1]:.2f} at step",
        trainer.state.global_step,
    )
    return trainer


def main(folder: Path) -> None:
    transformers.logging.disable_progress_bar()
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("unbroken", "resumed"):
        shutil.rmtree(folder / name, ignore_errors=True)
    source, model = folder / "chats.jsonl", folder / "model"
    write_chats(folder)
    write_tokenizer(folder)
    write_model(model)
    print(ss.pack_text(source, folder / "chats", model, messages_column="messages", overwrite=True))

    unbroken = train(folder, "unbroken").model.state_dict()
    train(folder, "resumed", stop=True)
    resumed = train(folder, "resumed", resume=True).model.state_dict()
    if not all(torch.equal(weights, resumed[name]) for name, weights in unbroken.items()):
        sys.exit("The weights differ from those of an unbroken run.")
    print("The resumed run ends with the same weights as an unbroken one.")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
