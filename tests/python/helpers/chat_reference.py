"""Answers each line of JSON with what transformers makes of its chats.

test_chat_ids.py runs this in a process that finds transformers, which is installed apart.
"""

import json
import sys

import shardsmith as ss
from transformers import AutoTokenizer, PreTrainedTokenizerFast

for request in map(json.loads, sys.stdin):
    loader = AutoTokenizer if request.get("auto") else PreTrainedTokenizerFast
    tokenizer = loader.from_pretrained(request["model"])
    if "save" in request:
        tokenizer.save_pretrained(request["save"])
    if "pack" in request:
        ss.pack_text(
            request["rows"], request["pack"], tokenizer, messages_column="messages", split="train"
        )
    answers = [
        tokenizer.apply_chat_template(
            row["messages"],
            tools=row.get("tools"),
            chat_template=request.get("template"),
            return_assistant_tokens_mask=True,
            **row.get("chat_template_kwargs", {}),
        )
        for row in request["rows"]
    ]
    print(json.dumps([[a["input_ids"], a["assistant_masks"]] for a in answers]), flush=True)
