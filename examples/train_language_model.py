"""Trains a tiny language model on two processes, stops it, and resumes on one.

Usage: train_language_model.py FOLDER
"""

import hashlib
import io
import json
import os
import subprocess
import sys
from pathlib import Path
from pydoc_data.topics import topics

import sentencepiece
import shardsmith as ss
import torch
import torch.distributed as dist

VOCABULARY, CONTEXT, GLOBAL_BATCH, WIDTH = 512, 64, 16, 64


class Model(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens = torch.nn.Embedding(VOCABULARY, WIDTH)
        self.positions = torch.nn.Embedding(CONTEXT, WIDTH)
        self.layer = torch.nn.TransformerEncoderLayer(WIDTH, 1, 4 * WIDTH, 0, batch_first=True)
        self.head = torch.nn.Linear(WIDTH, VOCABULARY)

    def forward(self, batch: dict[str, torch.Tensor]) -> torch.Tensor:
        """The loss. A token sees only the earlier ones of its own document."""
        ends = batch["document_boundaries"]
        document = ends.cumsum(1) - ends
        hidden = document[:, :, None] != document[:, None, :]
        hidden |= torch.ones(CONTEXT, CONTEXT, dtype=torch.bool).triu(1)
        x = self.tokens(batch["input_ids"]) + self.positions(batch["position_ids"])
        logits = self.head(self.layer(x, hidden)).transpose(1, 2)
        losses = torch.nn.functional.cross_entropy(logits, batch["labels"], reduction="none")
        return (losses * batch["loss_mask"]).mean()


def digest(tokens: torch.Tensor) -> str:
    return hashlib.md5(tokens.numpy().tobytes()).hexdigest()


def make_loader(folder: Path, world_size: int) -> ss.Loader:
    dataset = ss.open(folder / "tokens", "train")
    size = GLOBAL_BATCH // world_size
    return ss.Loader(dataset, size, context=CONTEXT, remainder="drop", format="torch")


def train(folder: Path, steps: int) -> None:
    """One of torchrun's processes."""
    place = {name.lower(): int(os.environ[name]) for name in ("RANK", "WORLD_SIZE")}
    dist.init_process_group("gloo", f"file://{folder}/ranks", **place)
    torch.manual_seed(0)
    model = torch.nn.parallel.DistributedDataParallel(Model())
    optimizer = torch.optim.AdamW(model.parameters(), 3e-3)
    loader = make_loader(folder, dist.get_world_size())
    parts = {"model": model, "optimizer": optimizer, "loader": loader}
    checkpoint = folder / "checkpoint.pt"
    if checkpoint.exists():
        for name, state in torch.load(checkpoint).items():
            parts[name].load_state_dict(state)

    for batch in loader:
        loss = model(batch)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        everyones = [torch.empty_like(batch["input_ids"]) for _ in range(loader.world_size)]
        dist.all_gather(everyones, batch["input_ids"])
        if loader.rank == 0:
            with (folder / "batches.jsonl").open("a") as log:
                print(json.dumps(digest(torch.cat(everyones))), file=log)
            if loader.step % 20 == 0:
                print(f"  step {loader.step} on {loader.world_size}: loss {loss:.2f}", flush=True)
        if loader.step == steps:
            break
    if loader.rank == 0:
        torch.save({name: part.state_dict() for name, part in parts.items()}, checkpoint)
    dist.destroy_process_group()


def pack(folder: Path) -> None:
    """The text is Python's own documentation."""
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter("\n".join(topics.values()).splitlines()),
        model_writer=model,
        model_type="bpe",
        vocab_size=VOCABULARY,
        minloglevel=2,
    )
    tokenizer = folder / "tokenizer.model"
    tokenizer.write_bytes(model.getvalue())
    rows = ({"text": text} for text in topics.values())
    print(ss.pack_text(rows, folder / "tokens", tokenizer=tokenizer, eos=True, overwrite=True))


def torchrun(folder: Path, processes: int, steps: int) -> None:
    """The processes meet through files, so that nothing listens on the network."""
    for name in ("agents", "ranks"):
        (folder / name).unlink(missing_ok=True)
    command = [sys.executable, "-m", "torch.distributed.run", f"--nproc-per-node={processes}"]
    command += ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", "--local-addr=127.0.0.1"]
    command += [f"--rdzv-endpoint={folder / 'agents'}", __file__, str(folder), str(steps)]
    local = {
        "GLOO_SOCKET_IFNAME": "lo",
        "OMP_NUM_THREADS": "1",
        "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1",
    }
    subprocess.run(command, check=True, env={**os.environ, **local})


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("checkpoint.pt", "batches.jsonl"):
        (folder / name).unlink(missing_ok=True)
    pack(folder)
    torchrun(folder, processes=2, steps=60)
    torchrun(folder, processes=1, steps=120)
    seen = [json.loads(line) for line in (folder / "batches.jsonl").read_text().splitlines()]
    unbroken = [digest(batch["input_ids"]) for batch in make_loader(folder, 1)][:120]
    if seen != unbroken:
        sys.exit("The global batches differ from those of an unbroken run.")
    print(f"All {len(seen)} global batches are the same as in an unbroken run.")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        train(Path(sys.argv[1]), int(sys.argv[2]))
    else:
        main(Path(sys.argv[1]).resolve())
