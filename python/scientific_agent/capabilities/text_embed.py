"""Writes the direction of each text's meaning to `outputs/vectors`, in signed bytes."""

from pathlib import Path

import numpy as np
import onnxruntime
from tokenizers import Tokenizer, Truncation

from scientific_agent import read_arguments

MODEL = Path("inputs/model")
MOST_TOKENS = 256


def main() -> None:
    tokenizer = Tokenizer.from_file(str(MODEL / "tokenizer.json"))
    tokenizer.padding = None
    tokenizer.truncation = Truncation(max_length=MOST_TOKENS)
    encoder = tokenizer.compile()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(str(MODEL / "model.onnx"), options, providers=["CPUExecutionProvider"])
    with Path("outputs/vectors").open("wb") as vectors:
        # One at a time: the model quantises by batch, so a text's vector would depend on its neighbours.
        for text in read_arguments()["texts"]:
            ids = np.array([encoder.encode(text).ids], dtype=np.int64)
            given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
            mean = session.run(None, given)[0][0].mean(axis=0)
            vectors.write(np.round(127 * mean / np.abs(mean).max()).astype(np.int8).tobytes())


if __name__ == "__main__":
    main()
