"""Tensor names of earlier formats, converted to the current ones."""

import re

_BACKBONE_RENAMES = {r"^body\b": "backbone"}

# For each kind of model, a pattern for part of a format 1 name, and its replacement in format 2.
_FORMAT_1_RENAMES: dict[str, dict[str, str]] = {
    "decoder": {
        "query_key_value": "qkv_proj",
        "merge": "out_proj",
        "expand": "up_proj",
        "contract": "down_proj",
        "taps": "conv_weight",
        "sharpness": "attention_scale",
    },
    "looped": {
        r"^by_(name|sentence)\.embed": r"\1_layer.gate_proj",
        "evidence": "weight",
        "doubt": "bias",
        "forecast": "router",
    },
    "pairwise": {
        r"^(pair|triple)s\.places": r"\1_encoder.slot_projections",
        r"^wording\.places": "question_encoder.slot_projections",
        r"^rules\.sides": "triangle_update.edge_proj",
        r"^rules\.condition": "triangle_update.gate_proj",
        r"^rules\.support": "triangle_update.recurrent_weight",
        r"^weigh\b": "output_proj",
    },
    "spans": {
        **_BACKBONE_RENAMES,
        r"^head\.narrow": "head.down_proj",
        r"^head\.roles": "head.span_proj",
        r"^head\.matchers": "head.similarity_proj",
        r"^head\.word_weights": "head.term_gate",
        r"^head\.combine": "head.feature_proj",
        r"^head\.distance$": "head.distance_embedding",
        r"^head\.steps_left": "head.end_distance_embedding",
        r"^head\.flow": "head.transition_proj",
        r"^head\.revise": "head.update_mlp",
        r"^head\.first_norm": "head.input_norm",
    },
    "seq2seq": _BACKBONE_RENAMES,
    "language": _BACKBONE_RENAMES,
}


def migrate_tensor_name(name: str, kind: str, stored_format: int) -> str:
    if stored_format == 1:
        for pattern, replacement in _FORMAT_1_RENAMES.get(kind, {}).items():
            name = re.sub(pattern, replacement, name)
    return name
