"""Real trainers on `Loader.to_torch`. test_frameworks.py runs this as one process, and as two.

The expected batches are those of a plain loader, and the two ranks' are checked to hold every row.
"""

import importlib.util
import logging
import os
import warnings
from itertools import islice
from pathlib import Path

import accelerate
import language_model_checks
import lightning
import pyarrow as pa
import pytest
import shardsmith as ss
import torch
import transformers
from small_loader import rows

RANK, RANKS = int(os.environ.get("RANK", 0)), int(os.environ.get("WORLD_SIZE", 1))
# The last of four global batches is short, and uneven on two ranks.
ROWS, BATCH, STEPS, EPOCHS = 29, 8 // RANKS, 4, 3
STRATEGY = "ddp" if RANKS > 1 else "auto"


def make(read=None, size=ROWS, **options):
    """`read` collects the batches that were read."""

    def record(batch, rng):
        read.append(batch["n"].tolist())
        return batch

    dataset = ss.from_arrow(pa.table({"n": range(size)}))
    return ss.Loader(dataset, BATCH, transform=None if read is None else record, **options)


def epochs(rank=RANK, **options):
    loader = make(rank=rank, world_size=RANKS, **options)
    return [rows(loader) for _ in range(EPOCHS)]


def whole_run(steps=STEPS):
    return [batch for epoch in epochs() for batch in epoch[:steps]]


def wait_for_all():
    if RANKS > 1:
        torch.distributed.barrier()


def check_that_the_expected_batches_hold_every_row():
    for epoch in zip(*map(epochs, range(RANKS)), strict=True):
        assert sorted(n for own in epoch for batch in own for n in batch) == list(range(ROWS))
    assert epochs()[0] != epochs()[1]


class Module(lightning.LightningModule):
    def __init__(self, size=ROWS):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(()))
        self.size, self.read, self.trained, self.validated = size, [], [], []

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), 0.1)

    def train_dataloader(self):
        return make(self.read, self.size).to_torch()

    def val_dataloader(self):
        return make(shuffle=False).to_torch()

    def training_step(self, batch):
        self.trained += rows([batch])
        return self.weight**2

    def validation_step(self, batch):
        self.validated += rows([batch])

    def predict_step(self, batch):
        return batch


def lightning_trainer(folder=None, save=None, **options):
    saver = lightning.pytorch.callbacks.ModelCheckpoint
    return lightning.Trainer(
        accelerator="cpu",
        devices=RANKS,
        strategy=STRATEGY,
        logger=False,
        enable_progress_bar=False,
        enable_model_summary=False,
        enable_checkpointing=bool(save),
        callbacks=[saver(folder, "{step}", save_top_k=-1, **save)] if save else [],
        **{"max_epochs": EPOCHS} | options,
    )


def fit(trainer, checkpoint=None, *loaders, size=ROWS):
    module = Module(size)
    os.environ["WORLD_SIZE"] = str(RANKS)  # Lightning removes it after each run.
    trainer.fit(module, *loaders, ckpt_path=checkpoint)
    return module


def check_lightning():
    validation = epochs(shuffle=False)[0]
    cases = [
        ({"every_n_train_steps": 1}, {}),
        ({"save_on_train_epoch_end": True}, {}),
        ({"save_on_train_epoch_end": False}, {}),
        ({"save_on_train_epoch_end": False}, {"val_check_interval": 2}),
        ({"every_n_train_steps": 1}, {"limit_train_batches": 2}),
        ({"every_n_train_steps": 2}, {"reload_dataloaders_every_n_epochs": 1}),
        ({"every_n_train_steps": 2}, {"max_epochs": -1, "max_steps": STEPS * EPOCHS}),
    ]
    for number, (save, options) in enumerate(cases[: 2 if RANKS > 1 else None]):
        folder = Path(f"lightning{number}")
        whole = whole_run(options.get("limit_train_batches", STEPS))
        module = fit(lightning_trainer(folder, save, **options))
        assert module.trained == whole, options
        validations = EPOCHS * STEPS // options.get("val_check_interval", STEPS)
        assert module.validated == validation[:2] + validation * validations, options
        wait_for_all()
        assert len(list(folder.iterdir())) >= EPOCHS
        for path in sorted(folder.iterdir()):
            left = whole[int(path.stem.removeprefix("step=")) :]
            module = fit(lightning_trainer(**options), path)
            assert module.trained == left, (save, options, path)
            assert not any(batch in module.read for batch in whole if batch not in left)

    assert rows(lightning_trainer().predict(Module(), make().to_torch())) == epochs()[0]
    with pytest.raises(ss.UsageError, match="shuffle=False"):
        fit(lightning_trainer(overfit_batches=1))
    module = fit(lightning_trainer(max_epochs=1), size=9)
    assert module.trained == [epochs(size=9)[0][0], epochs(0, size=9)[0][1]]


def check_fabric():
    fabric = lightning.Fabric(accelerator="cpu", strategy=STRATEGY, devices=RANKS)
    fabric.launch()
    loader = make()
    loader.load_state_dict(loader.state_dict() | {"epoch": 1, "step": 3})
    batches = fabric.setup_dataloaders(loader.to_torch())
    assert rows(batches) + rows(batches) == whole_run()[STEPS + 3 :]


def check_accelerate():
    accelerator = accelerate.Accelerator(cpu=True, gradient_accumulation_steps=3)
    assert accelerator.num_processes == RANKS
    loader = make()
    accelerator.register_for_checkpointing(loader)
    model, batches = accelerator.prepare(torch.nn.Linear(1, 1), loader.to_torch())
    assert len(batches) == STEPS
    seen, synced = [], []
    for _ in range(EPOCHS):
        for batch in batches:
            with accelerator.accumulate(model):
                seen += rows([batch])
                synced.append(accelerator.sync_gradients)
            accelerator.save_state(f"accelerate{len(seen)}")
    assert seen == whole_run()
    assert synced == [False, False, True, True] * EPOCHS
    wait_for_all()

    for done in range(1, len(seen) + 1):
        accelerator.load_state(f"accelerate{done}")  # A run that goes back.
        assert [b for _ in range(loader.epoch, EPOCHS) for b in rows(batches)] == seen[done:], done

        read, resumed = [], accelerate.Accelerator(cpu=True)
        fresh = make(read)
        resumed.register_for_checkpointing(fresh)
        _, rest = resumed.prepare(torch.nn.Linear(1, 1), fresh.to_torch())
        resumed.load_state(f"accelerate{done}")
        assert [b for _ in range(fresh.epoch, EPOCHS) for b in rows(rest)] == seen[done:], done
        assert sorted(read) == sorted(seen[done:])


def check_accelerates_stateful_data_loader():
    def prepared(read):
        stateful = accelerate.DataLoaderConfiguration(use_stateful_dataloader=True)
        accelerator = accelerate.Accelerator(cpu=True, dataloader_config=stateful)
        return accelerator, accelerator.prepare(make(read).to_torch())

    accelerator, batches = prepared([])
    seen = []
    for batch in (batch for _ in range(EPOCHS) for batch in batches):
        seen += rows([batch])
        accelerator.save_state(f"stateful{RANK}-{len(seen)}")
    assert seen == whole_run()
    for done in (1, STEPS, STEPS + 3):
        accelerator, batches = prepared(read := [])
        accelerator.load_state(f"stateful{RANK}-{done}")
        assert [b for _ in range(done // STEPS, EPOCHS) for b in rows(batches)] == seen[done:], done
        assert sorted(read) == sorted(seen[done:])


def check_accelerates_skipping():
    accelerator = accelerate.Accelerator(cpu=True)
    for through_the_loader in (False, True):
        read = []
        loader = make(read)
        batches = accelerator.prepare(loader.to_torch())
        (loader if through_the_loader else batches).set_epoch(2)
        assert rows(accelerator.skip_first_batches(batches, 2)) == epochs()[2][2:]
        assert sorted(read) == sorted(epochs()[2][2:])

    batches = accelerator.prepare(make().to_torch())
    assert rows(islice(batches, 1)) + rows(batches) == epochs()[0][:1] + epochs()[0]

    loader = make()
    loader.load_state_dict(loader.state_dict() | {"step": 1})
    with pytest.raises(ss.UsageError, match="already skipped 1"):
        list(accelerator.skip_first_batches(accelerator.prepare(loader.to_torch()), 1))
    with pytest.raises(ss.UsageError, match="accelerator.prepare"):
        list(accelerator.skip_first_batches(make().to_torch(), 1))


def check_accelerates_gathering():
    def gathered(loader, name):
        batches = accelerator.prepare(loader.to_torch())
        return torch.cat([accelerator.gather_for_metrics(b[name]) for b in batches]).tolist()

    accelerator = accelerate.Accelerator(cpu=True)
    documents = ss.from_arrow(pa.table({"tokens": [list(range(ROWS + 1))]}))
    with warnings.catch_warnings(action="error"):
        assert sorted(gathered(make(remainder="pad"), "n")) == list(range(ROWS))
        assert gathered(make(remainder="drop", shuffle=False), "n") == list(range(24))
        windows = ss.Loader(documents, BATCH, context=1, remainder="pad", style="shifted")
        assert sorted(gathered(windows, "input_ids")) == [[n] for n in range(ROWS)]
    if RANKS > 1:
        with pytest.warns(UserWarning, match="remainder='pad'"):
            list(accelerator.prepare(make().to_torch()))


def check_that_accelerate_may_not_deal_otherwise():
    accelerator = accelerate.Accelerator(cpu=True)
    wrong = [accelerator.prepare(make(rank=0, world_size=3 - RANKS).to_torch())]
    if RANKS > 1:
        wrong.append(accelerator.prepare(make(rank=1 - RANK, world_size=2).to_torch()))
        split = accelerate.DataLoaderConfiguration(split_batches=True)
        splitting = accelerate.Accelerator(cpu=True, dataloader_config=split)
        wrong.append(splitting.prepare(make().to_torch()))
    for batches in wrong:
        with pytest.raises(ss.UsageError, match="deals out batches otherwise"):
            list(batches)


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.ones(()))
        self.trained = []

    def forward(self, n):
        if self.training:
            self.trained.append(n.tolist())
        return {"loss": self.weight**2, "logits": n}


def check_transformers():
    def train(folder, checkpoint=None, kind=ss.compat.Trainer, **options):
        def compute_metrics(results):
            evaluated.append(results.predictions.tolist())
            return {}

        arguments = transformers.TrainingArguments(
            folder,
            use_cpu=True,
            report_to="none",
            disable_tqdm=True,
            num_train_epochs=EPOCHS,
            per_device_train_batch_size=BATCH,
            per_device_eval_batch_size=BATCH,
            label_names=["n"],
            eval_strategy="epoch",
            save_strategy="no" if checkpoint else "steps",
            save_steps=1,
            **options,
        )
        model, read, evaluated = Model(), [], []
        trainer = kind(
            model,
            arguments,
            train_dataset=make(read).to_torch(),
            eval_dataset=make(shuffle=False, remainder="pad").to_torch(),
            compute_metrics=compute_metrics,
        )
        trainer.remove_callback(transformers.PrinterCallback)
        trainer.train(checkpoint)
        assert sorted(read) == sorted(model.trained)
        assert set(map(tuple, evaluated)) == {tuple(range(ROWS))}
        predicted = trainer.predict(make(shuffle=False, remainder="pad").to_torch())
        assert predicted.predictions.tolist() == list(range(ROWS))
        wait_for_all()
        return model.trained

    whole = whole_run()
    for accumulated, done_at in [(1, {1: 1, 4: 4, 6: 6, 11: 11}), (3, {2: 4, 3: 7})]:
        folder, options = f"trainer{accumulated}", {"gradient_accumulation_steps": accumulated}
        assert train(folder, **options) == whole
        for step, done in done_at.items():
            assert train(folder, f"{folder}/checkpoint-{step}", **options) == whole[done:], step
    with pytest.raises(ss.UsageError, match="ss.compat.Trainer"):
        train("unchanged", kind=transformers.Trainer)


def check_a_causal_models_loss():
    """It is that of predicting each next token."""
    documents = ss.from_arrow(pa.table({"tokens": [[*range(i, i + 3 + i % 9)] for i in range(50)]}))
    loader = ss.Loader(documents, 8, context=16, packing="whole", style="transformers")
    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    config = transformers.LlamaConfig(vocab_size=64, num_hidden_layers=1, **sizes)
    batch = next(iter(loader.to_torch()))
    output = transformers.LlamaForCausalLM(config)(**batch)
    expected = torch.nn.functional.cross_entropy(output.logits[:, :-1].mT, batch["labels"][:, 1:])
    torch.testing.assert_close(output.loss, expected)


def check_other_datasets_of_a_trainer():
    arguments = transformers.TrainingArguments(
        "other", use_cpu=True, report_to="none", per_device_train_batch_size=BATCH + 1
    )
    trainer = ss.compat.Trainer(Model(), arguments, train_dataset=[{"n": 7}] * (BATCH + 1))
    assert rows(trainer.get_train_dataloader()) == [[7] * (BATCH + 1)]
    trainer = ss.compat.Trainer(Model(), arguments, train_dataset=make())
    with pytest.warns(UserWarning, match=f"loader's batch_size of {BATCH}"):
        assert rows(trainer.get_train_dataloader()) == epochs()[0]


def check_seeking():
    batches = make().to_torch()
    batches.seek(STEPS + 1)
    assert rows(batches) == whole_run()[STEPS + 1 : 2 * STEPS]
    assert batches.rows_of(STEPS + 1) == whole_run()[STEPS + 1]


def join_the_other_process():
    del os.environ["WORLD_SIZE"]  # As in the process from which Lightning starts the others.
    early = make().to_torch()
    os.environ["WORLD_SIZE"] = str(RANKS)
    meeting = Path("meeting").absolute().as_uri()
    torch.distributed.init_process_group("gloo", meeting, rank=RANK, world_size=RANKS)
    with pytest.raises(ss.UsageError, match="made before torch.distributed"):
        list(early)
    assert len(sum(rows(make(rank=0, world_size=1).to_torch()), [])) == ROWS


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for name in ("lightning.pytorch", "lightning.fabric"):
        logging.getLogger(name).setLevel(logging.ERROR)
    if RANKS > 1:
        join_the_other_process()
    else:
        check_a_causal_models_loss()
        check_other_datasets_of_a_trainer()
        language_model_checks.check_losses_and_gradients()
        accelerate.state.AcceleratorState._reset_state(reset_partial_state=True)
    check_that_the_expected_batches_hold_every_row()
    check_seeking()
    check_accelerate()
    if importlib.util.find_spec("torchdata"):
        check_accelerates_stateful_data_loader()
    check_accelerates_skipping()
    check_accelerates_gathering()
    check_that_accelerate_may_not_deal_otherwise()
    check_transformers()
    check_fabric()
    check_lightning()
    if RANKS > 1:
        wait_for_all()
        torch.distributed.destroy_process_group()
