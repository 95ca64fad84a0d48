"""Real models of transformers on batches of `style="transformers"`. See framework_checks.py."""

import itertools
import random

import pyarrow as pa
import shardsmith as ss
import torch
import transformers

CONTEXT = 24


def attend_within_lengths(module, query, key, value, mask, *, scaling, **given):
    """Attention that goes by the cumulative lengths alone, as FlashAttention's does."""
    ends = given["cu_seq_lens_q"]
    assert ends.dtype == torch.int32
    assert torch.equal(ends, given["cu_seq_lens_k"])
    assert given["max_length_q"] == given["max_length_k"] == ends.diff().max()
    flat = (x.transpose(0, 1).flatten(1, 2) for x in (query, key, value))
    sequences = zip(*(x.split(ends.diff().tolist(), 1) for x in flat), strict=True)
    attend = torch.nn.functional.scaled_dot_product_attention
    out = torch.cat([attend(*one, is_causal=True, scale=scaling) for one in sequences], 1)
    return out.transpose(0, 1).unflatten(0, (len(query), -1)), None


def models():
    transformers.AttentionInterface.register("lengths", attend_within_lengths)
    sizes = {"vocab_size": 50, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    llama = sizes | {"intermediate_size": 32, "num_key_value_heads": 2, "initializer_range": 0.3}
    for config, attention in [
        (transformers.LlamaConfig(**llama), "sdpa"),
        (transformers.LlamaConfig(**llama), "eager"),
        (transformers.LlamaConfig(**llama), "lengths"),
        (transformers.Qwen3Config(**llama), "sdpa"),
        (transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0), "sdpa"),
    ]:
        torch.manual_seed(0)
        make = transformers.AutoModelForCausalLM.from_config
        yield make(config, attn_implementation=attention).eval(), attention


def with_gradients(model, loss):
    return loss.detach(), torch.autograd.grad(loss, list(model.parameters()))


def one_by_one(model, documents):
    """The mean over all tokens that count, by torch's loss and not the model's."""
    losses = []
    for ids, mask in documents:
        ids, mask = torch.tensor(ids), torch.tensor(mask[1:], dtype=torch.bool)
        logits = model(ids[None]).logits[0, :-1]
        losses.append(torch.nn.functional.cross_entropy(logits, ids[1:], reduction="none")[mask])
    return torch.cat(losses).mean()


def cut_into_windows(documents):
    tokens = [(n, *pair) for n, one in enumerate(documents) for pair in zip(*one, strict=True)]
    kept = enumerate(tokens[: (len(tokens) - 1) // CONTEXT * CONTEXT])
    pieces = itertools.groupby(kept, lambda token: (token[0] // CONTEXT, token[1][0]))
    return [list(zip(*(token[1:] for _, token in piece), strict=True)) for _, piece in pieces]


def check_losses_and_gradients():
    rng = random.Random(0)
    lists = [rng.choices(range(50), k=n) for n in (1, 24, 2, 9, 1, 17, 5, 11, 20, 3)]
    masks = [rng.choices([0, 1, 1], k=len(ids)) for ids in lists]
    dataset = ss.from_arrow(pa.table({"tokens": lists, "loss_mask": masks}))
    documents = list(zip(lists, masks, strict=True))
    for (model, attention), packing in itertools.product(models(), ("stream", "whole", "none")):
        if (attention, packing) == ("lengths", "none"):
            continue
        options = {"context": CONTEXT, "packing": packing, "style": "transformers"}
        (batch,) = ss.Loader(dataset, format="torch", **options)
        model.set_attn_implementation(attention)
        packed = with_gradients(model, model(**batch).loss)
        model.set_attn_implementation("eager")
        alone = one_by_one(model, cut_into_windows(documents) if packing == "stream" else documents)
        torch.testing.assert_close(packed, with_gradients(model, alone), atol=1e-5, rtol=1e-4)
