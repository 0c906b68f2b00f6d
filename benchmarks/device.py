"""Check and time the encoders, the entailment model and the probe on the selected device.

    python benchmarks/device.py DATA [DATA ...] [--rows N]

The baseline of an encoder is its library's default loop on the same device, that of the entailment model is float32,
and that of the probe is the CPU. Decoding and tokenization are timed; model loading is not, and no result is cached.
The first pass is reported separately, because a GPU prepares kernels for each new input shape.
The exit status is 1 if a result disagrees with its baseline.
"""

import argparse
import time
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image
from sentence_transformers import SentenceTransformer
from synthetic_data import generate_clusters
from transformers import AutoImageProcessor, AutoModel

from bee_audit.arrays import normalize_rows
from bee_audit.data import read_dataset
from bee_audit.language.visual_vocabulary import load_vocabulary
from bee_audit.models.encoders import load_encoder
from bee_audit.models.entailment import EntailmentModel
from bee_audit.models.probe import fit_convex_probe
from bee_audit.models.runtime import choose_backend, run_in_batches

PASS_COUNT = 4
MIN_MEAN_COSINE = MIN_PREDICTION_AGREEMENT = 0.99


def load_text_baseline(directory, device):
    return SentenceTransformer(str(directory), device=device).encode


def load_image_baseline(directory, device):
    model, processor = AutoModel.from_pretrained(directory).to(device), AutoImageProcessor.from_pretrained(directory)

    @torch.inference_mode()
    def encode_batch(images):
        inputs = processor([Image.open(image.path).convert("RGB") for image in images], return_tensors="pt")
        return model.get_image_features(**inputs.to(device)).pooler_output.cpu().numpy()

    return lambda images: run_in_batches(encode_batch, images, 32)


def compare_throughput(baseline, candidate, items):
    """Print the items per second of both functions, and return their results."""
    functions, results, rates = (baseline, candidate), [None, None], np.empty((PASS_COUNT, 2))
    for function in functions:
        function(items[: max(1, len(items) // 50)])  # Loads the model.
    for pass_index, index in np.ndindex(rates.shape):
        start = time.perf_counter()
        results[index] = functions[index](items)
        rates[pass_index, index] = len(items) / (time.perf_counter() - start)
    for name, (before, after) in {"first pass": rates[0], "median of the others": np.median(rates[1:], axis=0)}.items():
        print(f"  {name}: baseline {before:,.1f}/s, bee-audit {after:,.1f}/s, {after / before:.1f}x")
    return results


def check_encoder(source, row_count):
    dataset, device = read_dataset(source), choose_backend().device
    samples = list(dataset.samples)[:row_count]
    network = load_encoder(None, dataset.modality).network
    load_baseline = {"text": load_text_baseline, "image": load_image_baseline}[dataset.modality]
    print(f"{source}: {len(samples):,} samples, {network.numerics} on {device}")
    expected, actual = compare_throughput(
        load_baseline(network.files.directory, device),
        lambda items: run_in_batches(network, items, network.chunk_size),
        samples,
    )
    cosines = (normalize_rows(expected) * normalize_rows(actual)).sum(axis=1)
    print(f"  cosine: mean {cosines.mean():.4f}, minimum {cosines.min():.4f}")
    return cosines.mean() >= MIN_MEAN_COSINE


def check_entailment(row_count):
    pairs = [(concept.name, "This is a photo of an animal.") for concept in load_vocabulary()[::10][:row_count]]
    baseline, network = (EntailmentModel(precision=precision).network for precision in ("fp32", "auto"))
    print(f"Entailment: {len(pairs)} pairs, {network.numerics}")
    error = network.compute_error(*compare_throughput(baseline, network, pairs))
    print(f"  mean absolute difference of logits: {error:.4f}")
    return error <= network.tolerance


def check_probe():
    embeddings, labels, initial_head = generate_clusters(20_000)

    def fit_on_device(rows):
        return fit_convex_probe(embeddings, labels, initial_head, rows)

    def fit_on_cpu(rows):
        with patch("bee_audit.models.probe.loss.select_device", return_value="cpu"):
            return fit_on_device(rows)

    print(f"Probe: {embeddings.shape}, on {choose_backend().device}")
    expected, actual = compare_throughput(fit_on_cpu, fit_on_device, np.arange(len(labels)))
    agreement = (expected.predict(embeddings) == actual.predict(embeddings)).mean()
    print(f"  equal predictions: {agreement:.2%}")
    return agreement >= MIN_PREDICTION_AGREEMENT


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", nargs="+")
    parser.add_argument("--rows", type=int, default=1000)
    arguments = parser.parse_args()
    checks = [check_encoder(source, arguments.rows) for source in arguments.data]
    checks += [check_entailment(arguments.rows), check_probe()]
    raise SystemExit(not all(checks))
