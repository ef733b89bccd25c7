"""Records what tokenizers and Jinja do with changed tokenizers, for tokenizer_test.go. Needs tokenizers 0.23.

python reference_tokens.py > testdata/tokens.json
"""

import json
import random
from pathlib import Path
from typing import Any

from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

TINY = json.loads((Path(__file__).parent / "testdata/tiny/tokenizer.json").read_text())
PIECES = [
    *[
        "the",
        " and",
        "tiles",
        " with",
        "ment",
        "int",
        "eth",
        "It'S",
        "'ll",
        "a",
        "_",
        "é",
        "世",
        "🙂",
        "...",
        "--",
        "``",
    ],
    *["7", "2048", "½", " ", "  ", "\n", "\r\n", "\t", "\u00a0", "<|im_end|>", "<a>", "<a><b>", "<b>", "a><", "<c>"],
]
LLAMA3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|"
    r" ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
TEMPLATES = [
    "{% for m in messages %}{% if loop.first and messages[0]['role'] != 'system' %}"
    "{{ '<|im_start|>system\nBe brief<|im_end|>\n' }}"
    "{% endif %}{{'<|im_start|>' + m['role'] + '\n' + m['content'] + eos_token + '\n'}}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\n' }}{% endif %}",
    """{{- bos_token }}
{%- if not tools is defined %}
    {%- set tools = none %}
{%- endif %}
{#- Take out the system's message. #}
{%- if messages[0]['role'] == 'system' %}
    {%- set messages = messages[1:] %}
{%- endif %}
{%- if tools is not none %}
    {{- raise_exception("no tools") }}
{%- endif %}
{% for m in messages %}
    {% if not (m.role == 'tool' or 'tool_calls' in m) %}
{{ m.role + ':\\n\\n' + m['content'] | trim + eos_token }}
    {% endif %}
{% endfor %}
""",
]


def added(*tokens: tuple[str, str]) -> dict[str, Any]:
    """Adds tokens, each with the names of the flags that it sets."""
    flags, first = ["single_word", "lstrip", "rstrip", "normalized", "special"], len(TINY["model"]["vocab"])
    more = [{"id": first + i, "content": t} | {f: f in on for f in flags} for i, (t, on) in enumerate(tokens)]
    return {"added_tokens": TINY["added_tokens"] + more}


def byte_level(prefix: bool = False, regex: bool = True) -> dict[str, Any]:
    return {"type": "ByteLevel", "add_prefix_space": prefix, "trim_offsets": True, "use_regex": regex}


def steps(*each: dict[str, Any]) -> dict[str, Any]:
    return {"pre_tokenizer": {"type": "Sequence", "pretokenizers": each}}


def split(**pattern: str) -> dict[str, Any]:
    return {"type": "Split", "pattern": pattern, "behavior": "Isolated", "invert": False}


def template(*names: str) -> dict[str, Any]:
    single = [{"Sequence" if n == "A" else "SpecialToken": {"id": n, "type_id": 0}} for n in names]
    special = {n: {"id": n, "ids": i, "tokens": ["?"] * len(i)} for n, i in {"two": [2, 1], "end": [0]}.items()}
    pair = [{"Sequence": {"id": n, "type_id": 0}} for n in "AB"]
    processing = {"type": "TemplateProcessing", "single": single, "pair": pair, "special_tokens": special}
    return {"post_processor": {"type": "Sequence", "processors": [byte_level(), processing]}}


def changes() -> dict[str, dict[str, Any]]:
    merges = TINY["model"]["merges"]
    return {
        "plain": {},
        "merges reversed": {"model": {"merges": [" ".join(m) for m in reversed(merges)]}},
        "merges left out": {"model": {"merges": merges[::2]}},
        "ignore_merges": {"model": {"merges": merges[::2], "ignore_merges": True}},
        "template": template("two", "A", "end"),
        "template after only": template("A", "two"),
        "strip": added(("<a>", "rstrip"), ("<b>", "lstrip"), ("<c>", "lstrip rstrip")),
        "single_word": added(("<a>", "single_word"), ("eth", "single_word")),
        "overlap": added(("<a>", ""), ("a><", ""), ("<a><b>", ""), ("  ", "")),
        "normalized": added(("<a>", "normalized"), ("a><", ""), ("<b>", "normalized rstrip")),
        "prefix space": {"pre_tokenizer": byte_level(prefix=True)},
        "digits together": steps({"type": "Digits", "individual_digits": False}, byte_level(prefix=True)),
        "llama 3": steps(split(Regex=LLAMA3), byte_level(regex=False)),
        "splits with gaps": steps(split(String="."), split(Regex=r"t\p{L}|\s+$"), byte_level(regex=False)),
    }


def main() -> None:
    rng = random.Random(1)
    texts = ["".join(rng.choices(PIECES, k=10)) for _ in range(24)]
    texts += [" <a> \n <b> x <c>  <a><b>eth eth_ <a>é", "<a><c> the", " within floats the elements"]
    cases = {}
    for name, change in changes().items():
        file = TINY | change | {"model": TINY["model"] | change.get("model", {})}
        tokenizer = Tokenizer.from_str(json.dumps(file))
        cases[name] = {"change": change, "tokens": [tokenizer.encode(text).ids for text in texts]}
    jinja = ImmutableSandboxedEnvironment(trim_blocks=True, lstrip_blocks=True)
    variables = {"add_generation_prompt": True, "tools": None, "bos_token": "<|endoftext|>", "eos_token": "<|im_end|>"}
    messages = [{"role": "user", "content": " Why <b>? "}]
    chats = {source: jinja.from_string(source).render(messages=messages, **variables) for source in TEMPLATES}
    print(json.dumps({"texts": texts, "cases": cases, "chats": chats}, ensure_ascii=False, separators=(",", ":")))


if __name__ == "__main__":
    main()
