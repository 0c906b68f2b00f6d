"""BEE as published, written plainly with the libraries' defaults, to time against. It leaves out the 8B filter."""

import time

import numpy as np
import torch
import yake
from PIL import Image
from sentence_transformers import SentenceTransformer
from torch.nn.functional import cross_entropy, normalize
from transformers import AutoModel, AutoModelForImageTextToText, AutoProcessor

from bee_audit.models.encoders.loading import DEFAULT_IMAGE_ENCODER, DEFAULT_TEXT_ENCODER
from bee_audit.models.runtime import locate_model
from bee_audit.scanning.knee import find_knee

CAPTIONER = "HuggingFaceTB/SmolVLM-256M-Instruct"


class Stopwatch(dict):
    """Seconds by stage."""

    def time_stage(self, stage, function, scale=1.0):
        start = time.perf_counter()
        result = function()
        self[stage] = self.get(stage, 0) + scale * (time.perf_counter() - start)
        return result


def extract_keywords(texts, labels):
    documents = ["\n".join(texts[row] for row in np.flatnonzero(labels == label)) for label in np.unique(labels)]
    found = (yake.KeywordExtractor(n=n, top=256).extract_keywords(document) for document in documents for n in (3, 5))
    return sorted({keyword.lower() for pairs in found for keyword, _ in pairs})


def fit_probe(embeddings, labels, anchors):
    embeddings, labels = normalize(torch.as_tensor(embeddings)), torch.as_tensor(labels)
    validation, train = torch.randperm(len(labels)).tensor_split([len(labels) // 5])
    weight = torch.nn.Parameter(normalize(torch.as_tensor(anchors)))
    optimizer, balance = torch.optim.AdamW([weight], lr=1e-4, weight_decay=1e-5), 1 / labels.bincount()
    best, best_accuracy, stale = None, -1, 0
    while stale < 5:
        for rows in train[torch.randperm(len(train))].split(1024):
            optimizer.zero_grad()
            cross_entropy(100 * embeddings[rows] @ weight.T, labels[rows], balance).backward()
            optimizer.step()
            weight.data = normalize(weight.data)
        is_correct = (embeddings[validation] @ weight.T).argmax(1) == labels[validation]
        accuracy = (is_correct * balance[labels[validation]]).sum()
        best, best_accuracy, stale = (
            (weight.data.clone(), accuracy, 0) if accuracy > best_accuracy else (best, best_accuracy, stale + 1)
        )
    return best


def rank_concepts(weight, concepts):
    cosines = weight @ normalize(torch.as_tensor(concepts)).T
    ordered = (cosines - cosines.min(0).values).sort(descending=True)
    return [order[: find_knee(scores[scores > 0].numpy())] for scores, order in zip(*ordered, strict=True)]


def time_shared_stages(watch, embeddings, texts, dataset, embed_phrases):
    concepts = watch.time_stage("mining", lambda: extract_keywords(texts, dataset.labels))
    anchors, vectors = watch.time_stage(
        "concepts", lambda: (embed_phrases(list(dataset.classes)), embed_phrases(concepts))
    )
    watch.time_stage("probe", lambda: rank_concepts(fit_probe(embeddings, dataset.labels, anchors), vectors))
    return watch


def time_text_recipe(dataset):
    watch, texts = Stopwatch(), list(dataset.samples)
    model = watch.time_stage("loading", lambda: SentenceTransformer(str(locate_model(DEFAULT_TEXT_ENCODER).directory)))
    return time_shared_stages(
        watch, watch.time_stage("encoding", lambda: model.encode(texts)), texts, dataset, model.encode
    )


@torch.no_grad()
def time_image_recipe(dataset, encoded=96, captioned=4):
    """Encoding and captioning are timed on the first few images, and scaled to all."""
    watch, paths = Stopwatch(), [image.path for image in dataset.samples]

    def load_model(kind, name):
        directory = locate_model(name).directory
        return kind.from_pretrained(directory, dtype=torch.float32), AutoProcessor.from_pretrained(directory)

    model, processor = watch.time_stage("loading", lambda: load_model(AutoModel, DEFAULT_IMAGE_ENCODER))
    captioner, caption_processor = watch.time_stage(
        "loading", lambda: load_model(AutoModelForImageTextToText, CAPTIONER)
    )

    def embed_images(batch):
        inputs = processor(images=[Image.open(path).convert("RGB") for path in batch], return_tensors="pt")
        return model.get_image_features(**inputs).pooler_output

    def embed_phrases(phrases):
        inputs = processor(text=phrases, padding="max_length", max_length=64, return_tensors="pt")
        return model.get_text_features(**inputs).pooler_output

    def caption_image(path):
        chat = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": "Describe in a sentence."}]}]
        prompt, image = (
            caption_processor.apply_chat_template(chat, add_generation_prompt=True),
            Image.open(path).convert("RGB"),
        )
        # One tile, as GIT takes. SmolVLM's default of 17 would make the recipe look many times slower.
        inputs = caption_processor(text=prompt, images=[image], do_image_splitting=False, return_tensors="pt")
        tokens = captioner.generate(**inputs, max_new_tokens=20)[0, inputs["input_ids"].shape[1] :]
        return caption_processor.decode(tokens, skip_special_tokens=True)

    batches = np.array_split(paths[:encoded], -(-encoded // 32))
    embeddings = watch.time_stage(
        "encoding", lambda: torch.cat([embed_images(batch) for batch in batches]), len(paths) / encoded
    )
    captions = watch.time_stage(
        "captions", lambda: [caption_image(path) for path in paths[:captioned]], len(paths) / captioned
    )
    repeated = np.arange(len(paths))
    with torch.enable_grad():
        texts = [captions[row % captioned] for row in repeated]
        return time_shared_stages(watch, embeddings[repeated % encoded], texts, dataset, torch.no_grad()(embed_phrases))
