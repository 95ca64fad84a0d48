"""Chat templates in the manners of the well-known families, tokenizers for them, and chats.

In a template, « and » stand around what has a loss. They become `generation` tags, or nothing.
"""

import json
import random
from pathlib import Path

from support import write
from tokenizers_for_tests import FRAGMENTS, MARK, added, byte_level, write_json

SPECIAL = ["<s>", "</s>", "<|open|>", "<|close|>", "<|body|>", "<|user|>", "<|assistant|>"]
ORDINARY = ["<think>", "</think>"]

_PROMPT = "{% if add_generation_prompt %}{{ '<|open|>assistant\\n' }}{% endif %}"
TEMPLATES = {
    "chatml": """
        {% if messages[0].role != 'system' %}<|open|>{{ 'system\\nHelp.<|close|>\\n' }}{% endif %}
        {% for m in messages %}
          {{ '<|open|>' + m['role'] + '\\n' }}
          {% if m.role == 'assistant' %}«{{ m.content }}<|close|>»
          {% else %}{{ m.content }}<|close|>{% endif %}
          {{ '\\n' }}
        {% endfor %}"""
    + _PROMPT,
    "headers": """
        {% for m in messages %}
          {% if loop.first %}{{ bos_token }}{% endif %}
          {% set head = '<|open|>' ~ m.role ~ '<|body|>\\n\\n' %}
          {% if m.role == 'assistant' %}{{ head }}«{{ m.content | trim ~ '<|close|>' }}»
          {% else %}{{ head ~ m.content | trim ~ '<|close|>' }}{% endif %}
        {% endfor %}
        {% if add_generation_prompt %}{{ '<|open|>assistant<|body|>\\n\\n' }}{% endif %}""",
    "instructions": """
        {% set has_system = messages[0].role == 'system' %}
        {{ bos_token }}
        {% for m in messages[1 if has_system else 0:] %}
          {% if (m.role == 'user') != loop.index is odd %}
            {{ raise_exception('the roles must take turns') }}
          {% elif m.role == 'user' %}
            {{ '[INST] ' }}
            {% if has_system and loop.first %}{{ messages[0].content ~ '\\n\\n' }}{% endif %}
            {{ m.content.strip() }} [/INST]
          {% else %}«{{ ' ' ~ m.content.strip() ~ eos_token }}»{% endif %}
        {% endfor %}""",
    "renamed_role": """
        {{ bos_token }}
        {% for i in range(messages | length) %}
          {% set m = messages[i] %}
          {% if m.role == 'assistant' %}
            {{ '<|open|>model\\n' }}«{{ m.content | trim }}<|close|>»{{ '\\n' }}
          {% else %}{{ '<|open|>user\\n' ~ m.content | trim ~ '<|close|>\\n' }}{% endif %}
        {% endfor %}
        {% if add_generation_prompt %}{{ '<|open|>model\\n' }}{% endif %}""",
    "plain_words": """
        {% for m in messages %}
          {% if m.role == 'assistant' %}{{ '### Answer:\\n\\n' }}«{{ m.content ~ eos_token }}»
          {% else %}{{ '### Task:\\n\\n' ~ m.content ~ '\\n\\n' }}{% endif %}
        {% endfor %}
        {% if add_generation_prompt %}{{ '### Answer:\\n\\n' }}{% endif %}""",
    "prompt_in_the_users_turn": """
        {% for m in messages %}
          {% if m.role == 'user' %}<|user|>{{ m.content }}<|assistant|>
          {% elif m.role == 'assistant' %}«{{ m.content }}{{ eos_token }}»
          {% else %}{{ m.content }}{% endif %}
        {% endfor %}""",
    "only_parts": """
        {% for m in messages %}
          {% set text %}{% for part in m.content %}{{ part.text }}{% endfor %}{% endset %}
          {{ '<|open|>' ~ m.role ~ '\\n' }}
          {% if m.role == 'assistant' %}«{{ text }}<|close|>»
          {% else %}{{ text }}<|close|>{% endif %}
        {% endfor %}"""
    + _PROMPT,
    # It keeps only the last answer's reasoning, so a chat's start is not a shorter chat's text.
    "thinking": """
        {% for m in messages %}
          {{ '<|open|>' ~ m.role ~ '\\n' }}
          {% if m.role == 'assistant' %}
            «{% if loop.last and enable_thinking is not false %}
              <think>{{ m.reasoning_content }}</think>
            {% endif %}{{ m.content.split('</think>')[-1] }}<|close|>»
          {% else %}{{ m.content }}<|close|>{% endif %}
        {% endfor %}"""
    + _PROMPT,
    "tools": """
        {% if tools %}{{ '<|open|>tools\\n' ~ tools | tojson(indent=1) }}<|close|>{% endif %}
        {% for m in messages %}
          {{ '<|open|>' ~ m.role ~ '\\n' }}
          {% if m.role == 'assistant' %}
            «{{ m.content or '' }}
            {% for call in m.tool_calls or [] %}
              {{ '\\ncall ' ~ call.function.name ~ call.function.arguments | tojson }}
            {% endfor %}<|close|>»
          {% else %}{{ m.content }}<|close|>{% endif %}
        {% endfor %}"""
    + _PROMPT,
}

TOKENIZERS = {
    "bytes": {"pre_tokenizer": byte_level(trim_offsets=False), "decoder": byte_level()},
    "marks": {
        "by_bytes": False,
        "pre_tokenizer": {"type": "Metaspace", "replacement": MARK, "prepend_scheme": "first"},
        "decoder": {
            "type": "Sequence",
            "decoders": [
                {"type": "Replace", "pattern": {"String": MARK}, "content": " "},
                {"type": "ByteFallback"},
                {"type": "Fuse"},
            ],
        },
    },
}


def template(name, marked=False):
    text = "".join(line.strip() for line in TEMPLATES[name].splitlines())
    begin, end = ("{% generation %}", "{% endgeneration %}") if marked else ("", "")
    return text.replace("«", begin).replace("»", end)


def write_model(folder="model", chat_template="chatml", tokenizer="bytes", **config):
    """`chat_template` is one's name or its text."""
    path = write(Path(folder, "tokenizer.json"), "")
    file = json.loads(write_json(path, **TOKENIZERS[tokenizer]).read_text())
    tokens = [added(text, special=text in SPECIAL) for text in SPECIAL + ORDINARY]
    vocab = file["model"]["vocab"]
    for token in tokens:
        token["id"] = vocab.setdefault(token["content"], len(vocab))
    write(path, json.dumps(file | {"added_tokens": tokens}))
    is_name = isinstance(chat_template, str) and chat_template in TEMPLATES
    config = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": "<s>",
        "eos_token": "</s>",
        "chat_template": template(chat_template) if is_name else chat_template,
        **config,
    }
    write(Path(folder, "tokenizer_config.json"), json.dumps(config))
    return str(folder)


def chat(*texts, system=None):
    turns = [{"role": ("user", "assistant")[i % 2], "content": t} for i, t in enumerate(texts)]
    return [{"role": "system", "content": system}] * (system is not None) + turns


def random_chats(count, seed=0):
    """They spell no special token, but begin and end with anything else."""
    rng = random.Random(seed)
    pieces = [piece for piece in FRAGMENTS if "<" not in piece and MARK not in piece]

    def text():
        return "".join(rng.choices(pieces, k=rng.choice([0, 1, 2, 5, 30])))

    return [
        chat(*(text() for _ in range(rng.randint(2, 7))), system=rng.choice([None, text()]))
        for _ in range(count)
    ]


TOOL = {
    "type": "function",
    "function": {"name": "weather", "description": "Météo <now>", "parameters": {"type": "object"}},
}


def chat_with_call(arguments):
    call = {"type": "function", "function": {"name": "weather", "arguments": arguments}}
    return [
        {"role": "user", "content": "Is it warm?"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": "21 degrees"},
        {"role": "assistant", "content": "Yes."},
    ]
