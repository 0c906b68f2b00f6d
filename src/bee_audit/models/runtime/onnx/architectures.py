"""The convertible architectures. Each function builds a graph from a torch module and returns its output names."""

from typing import Any

import numpy as np
import torch

from bee_audit.models.runtime.onnx.layers import LayerBuilder


def build_bert(build: LayerBuilder, model: Any, *, mean_pooling: bool) -> list[str]:
    op, config, embeddings = build.add_node, model.config, model.embeddings
    positions = embeddings.position_embeddings.weight + embeddings.token_type_embeddings.weight[0]
    ids = build.graph.add_input("ids", np.int64)
    table = build.add_embedding_table(embeddings.word_embeddings)
    x, shape = build.flatten_sequences(build.add_embeddings(ids, table, positions))
    x = build.add_layer_norm(x, embeddings.LayerNorm)
    for layer in model.encoder.layer:
        attention = layer.attention.self
        query, key, value = build.add_linear(x, attention.query, attention.key, attention.value)
        attended = build.add_attention(query, key, value, shape, config.num_attention_heads)
        x = _add_output_block(build, x, attended, layer, config.hidden_act)
    return [
        op("ReduceMean", op("Reshape", x, shape), [1], keepdims=0) if mean_pooling else build.select_token(x, shape, 0)
    ]


def build_deberta_classifier(build: LayerBuilder, model: Any, max_tokens: int) -> list[str]:
    """DeBERTa v3, for inputs short enough that every distance between two tokens has a bucket of its own."""
    op, config, encoder = build.add_node, model.config, model.deberta.encoder
    heads, zero = config.num_attention_heads, config.position_buckets
    ids = build.graph.add_input("ids", np.int64)
    table = build.add_embedding_table(model.deberta.embeddings.word_embeddings)
    x, shape = build.flatten_sequences(build.graph.cast_to_float(op("Gather", table, ids)))
    x = build.add_layer_norm(x, model.deberta.embeddings.LayerNorm)

    # Slice out the distances within this batch's sequence length.
    distances = encoder.get_rel_embedding()[zero - max_tokens : zero + max_tokens]
    length = op("Shape", ids, start=1)
    window = op("Sub", [max_tokens], length), op("Add", [max_tokens], length), [2]
    positions = op("Range", 0, op("Squeeze", length), 1)
    offsets = op("Sub", op("Unsqueeze", positions, [1]), positions)
    square = op("Concat", op("Shape", ids, end=1), [heads], length, length, axis=0)
    from_query, from_key = (op("Expand", op(sign, length, offsets), square) for sign in ("Add", "Sub"))
    scale = (3 * config.hidden_size / heads) ** -0.5

    def score_distances(tokens: str, projection: Any, index: str) -> str:
        projected = (scale * projection(distances)).reshape(len(distances), heads, -1).permute(1, 2, 0)
        by_head = op("Transpose", op("Reshape", op("Reshape", tokens, shape), [0, 0, heads, -1]), perm=[0, 2, 1, 3])
        return op("GatherElements", op("MatMul", by_head, op("Slice", projected, *window)), index, axis=3)

    for layer in encoder.layer:
        attention = layer.attention.self
        # The values come first because the other two were also calibrated on the distances.
        value, query, key = build.add_linear(x, attention.value_proj, attention.query_proj, attention.key_proj)
        key_scores = op("Transpose", score_distances(key, attention.query_proj, from_key), perm=[0, 1, 3, 2])
        bias = op("Add", score_distances(query, attention.key_proj, from_query), key_scores)
        attended = build.add_attention(query, key, value, shape, heads, bias=bias, scale=scale)
        if layer is encoder.layer[-1]:
            x, attended = build.select_token(x, shape, 0), build.select_token(attended, shape, 0)
        x = _add_output_block(build, x, attended, layer, config.hidden_act)
    pooled = build.add_gelu(build.add_float_linear(x, model.pooler.dense), config.pooler_hidden_act)
    return [build.add_float_linear(pooled, model.classifier)]


def _add_output_block(build: LayerBuilder, x: str, attended: str, layer: Any, activation: str) -> str:
    output = layer.attention.output
    x = build.add_layer_norm(build.add_node("Add", x, *build.add_linear(attended, output.dense)), output.LayerNorm)
    delta = build.add_feed_forward(x, layer.intermediate.dense, activation, layer.output.dense)
    return build.add_layer_norm(build.add_node("Add", x, delta), layer.output.LayerNorm)


def build_siglip_text(build: LayerBuilder, tower: Any) -> list[str]:
    tables = build.add_embedding_table(tower.embeddings.token_embedding), tower.embeddings.position_embedding.weight
    x, shape = build.flatten_sequences(build.add_embeddings(build.graph.add_input("ids", np.int64), *tables))
    last = _add_siglip_layers(build, tower, x, shape, last_token_only=True)
    return [build.add_float_linear(build.add_layer_norm(last, tower.final_layer_norm), tower.head)]


def build_siglip_vision(build: LayerBuilder, tower: Any, processor: Any) -> list[str]:
    """From uint8 pixels to the embedding, and to the first `patches` tokens each pooled alone."""
    op, head, config = build.add_node, tower.head, tower.config
    pixels = op("Transpose", build.graph.cast_to_float(build.graph.add_input("pixels", np.uint8)), perm=[0, 3, 1, 2])
    mean, deviation = (np.float32(values).reshape(3, 1, 1) for values in (processor.image_mean, processor.image_std))
    pixels = op("Div", op("Sub", op("Mul", pixels, np.float32(processor.rescale_factor)), mean), deviation)
    patching = tower.embeddings.patch_embedding
    grid = op("Conv", pixels, patching.weight, patching.bias, strides=patching.stride)
    patches = op("Transpose", op("Reshape", grid, [0, 0, -1]), perm=[0, 2, 1])
    x, shape = build.flatten_sequences(op("Add", patches, tower.embeddings.position_embedding.weight))
    tokens = op(
        "Reshape", build.add_layer_norm(_add_siglip_layers(build, tower, x, shape), tower.post_layernorm), shape
    )

    # The head's one query is a constant, so it folds into the keys, and values are projected after they are pooled.
    heads, width = config.num_attention_heads, config.hidden_size
    to_query, to_key, to_value = head.attention.in_proj_weight.reshape(3, heads, -1, width)
    query_bias, _, value_bias = head.attention.in_proj_bias.reshape(3, heads, -1)
    query = to_query @ head.probe.flatten() + query_bias
    to_score = torch.einsum("hc,hcw->wh", query, to_key) / (width // heads) ** 0.5
    weights = op("Transpose", op("Softmax", op("MatMul", tokens, to_score), axis=1), perm=[0, 2, 1])
    by_head = op("MatMul", op("Unsqueeze", op("MatMul", weights, tokens), [2]), to_value.transpose(1, 2))
    selected = op("Slice", tokens, [0], build.graph.add_input("patches", np.int64), [1])
    patch_values = op("Gemm", op("Flatten", selected, axis=2), to_value.flatten(0, 1), transB=1)

    def project_values(values: str) -> str:
        x = build.add_float_linear(op("Add", values, value_bias.flatten()), head.attention.out_proj)
        hidden = build.add_float_linear(build.add_layer_norm(x, head.layernorm), head.mlp.fc1)
        return op("Add", x, build.add_float_linear(build.add_gelu(hidden, config.hidden_act), head.mlp.fc2))

    return [
        project_values(op("Flatten", by_head, axis=1)),
        op("Reshape", project_values(patch_values), op("Shape", selected)),
    ]


def _add_siglip_layers(build: LayerBuilder, tower: Any, x: str, shape: str, *, last_token_only: bool = False) -> str:
    for layer in (layers := tower.encoder.layers):
        attention = layer.self_attn
        normed = build.add_layer_norm(x, layer.layer_norm1)
        query, key, value = build.add_linear(normed, attention.q_proj, attention.k_proj, attention.v_proj)
        attended = build.add_attention(query, key, value, shape, attention.num_heads)
        if last_token_only and layer is layers[-1]:
            x, attended = build.select_token(x, shape, -1), build.select_token(attended, shape, -1)
        x = build.add_node("Add", x, *build.add_linear(attended, attention.out_proj))
        normed = build.add_layer_norm(x, layer.layer_norm2)
        delta = build.add_feed_forward(normed, layer.mlp.fc1, tower.config.hidden_act, layer.mlp.fc2)
        x = build.add_node("Add", x, delta)
    return x


def build_dinov2(build: LayerBuilder, model: Any, side: int) -> list[str]:
    """From one normalized image of `side` × `side` pixels to the last hidden states of its patches."""
    op, config, embeddings = build.add_node, model.config, model.embeddings
    projection = embeddings.patch_embeddings.projection
    # The tokens of a zero image are the class token, the projection's bias and the interpolated positions.
    offsets = embeddings(torch.zeros(1, 3, side, side))
    grid = op("Conv", build.graph.add_input("pixels", np.float32), projection.weight, strides=projection.stride)
    patches = op("Transpose", op("Reshape", grid, [0, 0, -1]), perm=[0, 2, 1])
    x, shape = build.flatten_sequences(op("Add", op("Pad", patches, [0, 1, 0, 0, 0, 0]), offsets))
    for layer in model.encoder.layer:
        attention = layer.attention
        normed = build.add_layer_norm(x, layer.norm1)
        query, key, value = build.add_linear(normed, attention.q_proj, attention.k_proj, attention.v_proj)
        attended = build.add_attention(query, key, value, shape, config.num_attention_heads)
        [delta] = build.add_linear(attended, attention.o_proj)
        x = op("Add", x, op("Mul", delta, layer.layer_scale1.lambda1))
        normed = build.add_layer_norm(x, layer.norm2)
        delta = build.add_feed_forward(normed, layer.mlp.fc1, config.hidden_act, layer.mlp.fc2)
        x = op("Add", x, op("Mul", delta, layer.layer_scale2.lambda1))
    return [op("Slice", op("Reshape", x, shape), [1], [offsets.shape[1]], [1])]
