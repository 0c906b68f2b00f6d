"""Compare the hand-built ONNX graph of the default text encoder with the one that the libraries produce.

    python benchmarks/onnx_export.py DATA [--rows N]

The library route is torch.onnx.export, ONNX Runtime's transformer optimiser and its dynamic quantiser. All graphs get
the same unpadded batches on one thread. Times are CPU seconds, the minimum of interleaved rounds.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import onnx
import torch
from transformers import AutoModel, AutoTokenizer

from bee_audit.arrays import normalize_rows
from bee_audit.data import read_dataset
from bee_audit.models.encoders import load_encoder
from bee_audit.models.runtime.onnx.layers import select_weight_limit
from bee_audit.models.runtime.onnx.session import Session

ROUND_COUNT = 3


class MeanPooledModel(torch.nn.Module):
    def __init__(self, directory):
        super().__init__()
        self.model = AutoModel.from_pretrained(directory, attn_implementation="eager")

    def forward(self, ids):
        return self.model(ids).last_hidden_state.mean(dim=1)


class OptimizedSession(Session):
    """Uses ONNX Runtime's default graph optimisations."""

    def __init__(self, graph_path):
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self._session = onnxruntime.InferenceSession(graph_path, options)


def export_graphs(model, output_directory):
    """Yield the name and path of each variant, from the most accurate to the most quantised."""
    from onnxruntime.quantization import quantize_dynamic
    from onnxruntime.transformers.optimizer import optimize_model

    path, config = str(output_directory / "float32.onnx"), model.model.config
    options = {"input_names": ["ids"], "dynamic_axes": {"ids": {0: "batch", 1: "tokens"}}, "dynamo": False}
    torch.onnx.export(model, (torch.ones(2, 8, dtype=torch.long),), path, **options)
    optimized = optimize_model(path, "bert", config.num_attention_heads, config.hidden_size)
    print("Fused:", {name: count for name, count in optimized.get_fused_operator_statistics().items() if count})
    optimized.save_model_to_file(path)
    yield "float32", path
    names = [node.name for node in optimized.model.graph.node]
    variants = {
        "int8 except feed-forward outputs": [name for name in names if re.search(r"\d/output/dense", name)],
        "int8": [],
    }
    for index, (name, excluded_nodes) in enumerate(variants.items()):
        quantize_dynamic(
            path,
            output_directory / f"{index}.onnx",
            op_types_to_quantize=["MatMul", "Attention"],
            nodes_to_exclude=excluded_nodes,
            per_channel=True,
            reduce_range=select_weight_limit() != 127,
            extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT},
        )
        yield name, output_directory / f"{index}.onnx"


def compare_graphs(texts, output_directory):
    network = load_encoder(None, "text").network
    sessions = {"hand-built": network.runner._session}
    model = MeanPooledModel(network.files.directory).eval().requires_grad_(False)
    ids = AutoTokenizer.from_pretrained(network.files.directory)(texts, truncation=True, max_length=256)["input_ids"]
    print(f"{len(ids)} texts, {sum(map(len, ids))} tokens, {network.numerics}")
    sessions |= {f"library, {name}": OptimizedSession(path) for name, path in export_graphs(model, output_directory)}
    expected = normalize_rows(np.concatenate([model(torch.tensor([row])) for row in ids[:32]]))
    seconds, cosines = {name: [] for name in sessions}, {}
    for _ in range(ROUND_COUNT):
        for name, session in sessions.items():
            start = time.process_time()
            actual = session.run_tokens(ids)
            seconds[name].append(time.process_time() - start)
            cosines[name] = (normalize_rows(actual[:32]) * expected).sum(axis=1).mean()
    for name, times in seconds.items():
        print(f"{name}: {min(times):.2f} s (maximum {max(times):.2f}), cosine with float32 {cosines[name]:.4f}")
        short_ids = [row[:16] for row in ids[:24]]
        batched, alone = (normalize_rows(sessions[name].run_tokens(short_ids, token_count)) for token_count in (384, 1))
        print(f"  least cosine of a text alone and in a batch: {(batched * alone).sum(axis=1).min():.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data")
    parser.add_argument("--rows", type=int, default=100)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        compare_graphs(list(read_dataset(arguments.data).samples)[: arguments.rows], Path(directory))
