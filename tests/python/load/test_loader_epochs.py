"""Where epochs end, for loops that run a loader out and for those that count its batches."""

import json
import pickle
import warnings
from itertools import islice
from pathlib import Path

import pytest
from small_loader import STEPS, make, rows, unbroken


@pytest.fixture(params=["to the end", "counting", "counting, with its iterator alive"])
def loop(request):
    """Takes what is left of an epoch."""
    kept = []

    def counting(loader):
        left = len(loader) - loader.step % len(loader)
        batches = iter(loader)
        if "alive" in request.param:
            kept.append(batches)
        return islice(batches, left)

    yield iter if request.param == "to the end" else counting
    kept.clear()


@pytest.mark.parametrize("transform", [None, lambda batch, random: batch])
@pytest.mark.parametrize("epochs", [None, [0, 1, 2], [0, 0, 0], [2, 2, 1]])
def test_every_loop_gets_whole_epochs(loop, epochs, transform):
    loader, expected = make(transform=transform), unbroken(3)
    for epoch in epochs or range(3):
        if epochs:
            loader.set_epoch(epoch)
        assert rows(loop(loader)) == expected[epoch]


def test_an_epoch_lasts_until_its_loop_is_left():
    loader = make()
    places = [(loader.epoch, loader.step) for _ in islice(loader, STEPS)]
    assert [*places, (loader.epoch, loader.step)] == [(0, 1), (0, 2), (0, 3), (1, 0)]
    for _ in loader:
        loader.set_epoch(1)
    assert (loader.epoch, loader.step) == (2, 0)


@pytest.mark.parametrize("announce", [False, True])
def test_a_state_or_a_pickle_from_any_step_resumes_exactly(loop, announce):
    def train(loader):
        seen, saved = [], []
        for epoch in range(loader.epoch, 3):
            if announce:
                loader.set_epoch(epoch)
            for batch in loop(loader):
                seen += rows([batch])
                saved.append((len(seen), json.dumps(loader.state_dict()), pickle.dumps(loader)))
            saved.append((len(seen), json.dumps(loader.state_dict()), pickle.dumps(loader)))
        return seen, saved

    whole, saved = train(make())
    assert whole == sum(unbroken(3), [])
    for done, state, pickled in saved:
        loader = make()
        loader.load_state_dict(json.loads(state))
        assert loader.state_dict() == json.loads(state)
        assert train(loader)[0] == train(pickle.loads(pickled))[0] == whole[done:]


def test_after_an_epochs_last_batch_a_state_resumes_in_that_epoch_or_the_next():
    state = make().state_dict() | {"epoch": 0, "step": STEPS}
    second = unbroken(2)[1]
    for announced, expected in [([], [second]), ([1], [second]), ([0], [[], second])]:
        loader = make()
        loader.load_state_dict(state)
        for epoch in announced:
            loader.set_epoch(epoch)
        assert [rows(loader) for _ in expected] == expected


@pytest.mark.parametrize("workers", [0, 1])
def test_a_counting_loop_gets_whole_epochs_through_torchs_data_loader(workers):
    data = pytest.importorskip("torch.utils.data")
    loader = make()

    class Batches(data.IterableDataset):
        def __iter__(self):
            return iter(loader)

    options = {"persistent_workers": True, "multiprocessing_context": "fork", "timeout": 60}
    batches = data.DataLoader(Batches(), None, num_workers=workers, **options if workers else {})
    assert [rows(islice(batches, STEPS)) for _ in range(3)] == unbroken(3)


def fit(checkpoint=None, save=None, **options):
    """Returns the rows that each epoch was trained on, and those that it was validated on."""
    lightning = pytest.importorskip("lightning")
    torch = pytest.importorskip("torch")
    trained, validated = [[], [], []], [[], [], []]

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(()))

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), 0.1)

        def training_step(self, batch):
            trained[self.current_epoch].append(batch["n"].tolist())
            return self.weight**2

        def validation_step(self, batch):
            if not self.trainer.sanity_checking:
                validated[self.current_epoch].extend(batch["n"].tolist())

    saver = lightning.pytorch.callbacks.ModelCheckpoint
    with warnings.catch_warnings(action="ignore"):
        lightning.Trainer(
            accelerator="cpu",
            max_epochs=3,
            logger=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            enable_checkpointing=bool(save),
            callbacks=[saver("saved", "{step}", save_top_k=-1, **save)] if save else [],
            **options,
        ).fit(Model(), make(format="torch"), make(shuffle=False), ckpt_path=checkpoint)
    return trained, validated


@pytest.mark.parametrize(
    ("save", "steps"),
    [
        ({"every_n_train_steps": 1}, STEPS),
        ({"save_on_train_epoch_end": True}, STEPS),
        ({"save_on_train_epoch_end": False}, STEPS),
        ({"save_on_train_epoch_end": True}, 2),
    ],
)
def test_lightning_gets_whole_epochs_and_resumes_from_every_checkpoint(save, steps):
    trained, validated = fit(save=save, limit_train_batches=steps)
    assert trained == [epoch[:steps] for epoch in unbroken(3)]
    assert validated == [sum(rows(make(shuffle=False)), [])] * 3
    checkpoints = list(Path("saved").iterdir())
    assert len(checkpoints) >= 3
    for path in checkpoints:
        done = int(path.stem.removeprefix("step="))
        resumed, _ = fit(path, limit_train_batches=steps)
        assert sum(resumed, []) == sum(trained, [])[done:], done
