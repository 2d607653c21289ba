"""An agent of one turn: a small open model on the CPU, prompted in ChatML.

It needs ctranslate2 and tokenizers, and not lorepipe. To make the model's folder:

    pip install ctranslate2 transformers torch
    ct2-transformers-converter --model HuggingFaceTB/SmolLM2-1.7B-Instruct \\
        --quantization int8 --copy_files tokenizer.json --output_dir FOLDER
"""

import argparse
import json
import os
import sys
from pathlib import Path

import ctranslate2
from tokenizers import Tokenizer

CHAT = (
    "<|im_start|>system\nYou are a careful programmer.<|im_end|>\n"
    "<|im_start|>user\n{prompt}<|im_end|>\n<|im_start|>assistant\n{opening}"
)
FENCE = "```"
TEMPERATURE = 0.3
TOP_K = 40


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="a model converted for CTranslate2")
    parser.add_argument("--max-tokens", type=int, default=96, help="the longest answer")
    parser.add_argument("--language", default="python", help="of the block that opens the answer")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()

    # The answer starts inside a code block and ends with it, so that no time goes on prose.
    opening = f"{FENCE}{args.language}\n"
    tokenizer = Tokenizer.from_file(str(args.folder / "tokenizer.json"))
    prompt = tokenizer.encode(CHAT.format(prompt=sys.stdin.read(), opening=opening)).tokens
    ctranslate2.set_random_seed(int(os.environ.get("EXPERIMENT_SEED", "1")))
    generator = ctranslate2.Generator(str(args.folder), intra_threads=args.threads)
    [result] = generator.generate_batch(
        [prompt],
        max_length=args.max_tokens,
        include_prompt_in_result=False,
        sampling_temperature=TEMPERATURE,
        sampling_topk=TOP_K,
        end_token=["<|im_end|>", FENCE],
    )
    [answer] = result.sequences_ids
    print(f"{opening}{tokenizer.decode(answer).rstrip()}\n{FENCE}")
    if usage_file := os.environ.get("EXPERIMENT_USAGE"):
        usage = {"input_tokens": len(prompt), "output_tokens": len(answer)}
        Path(usage_file).write_text(
            json.dumps(usage | {"truncated": len(answer) >= args.max_tokens})
        )


if __name__ == "__main__":
    main()
