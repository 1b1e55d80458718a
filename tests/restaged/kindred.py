"""More failures of the same and neighbouring kinds, and what a verdict must say of each.

The answers are model-labelled, from the programs alone, before the tracer had seen them.
A job with no source follows no single report.
"""

# ruff: noqa: E501
from answers import Answer

# fmt: off
FOURTH_ROUND = [
    # Training
    Answer("classifier_under_accelerate.py", "", "capacity", "smaller_batch"),
    Answer("summaries_not_truncated.py", "", "capacity", "shorter_input"),
    Answer("tagger_first_update.py", "", "capacity", "fused_optimizer"),
    Answer("packed_conversations.py", "", "capacity", "chunk shorter_input", "151936|lm_head|logits"),
    Answer("teacher_with_grad.py", "", "capacity", "no_grad", r"\bteacher\b"),
    Answer("replay_keeps_states.py", "Metta-AI/metta#1139", "leak", "detach", r"\breplay\b"),
    # Evaluation
    Answer("accuracy_with_grad.py", "", "capacity", "no_grad"),
    Answer("calibration_inputs.py", "", "leak", "release", r"\.samples\b"),
    Answer("precision_of_every_pixel.py", "", "leak", "release", r"\.(preds|target)\b|\baverage_precision\b"),
    # Generation and serving
    Answer("many_samples_per_problem.py", "", "capacity", "shrink_cache smaller_batch", r"(?i:key-value)|\bKV\b|\bpast\.|DynamicCache"),
    Answer("chat_model_in_float32.py", "", "capacity", "lower_precision", r"\b(self|chat)\.model\b"),
    Answer("decode_a_grid.py", "huggingface/diffusers#1150", "capacity", "chunk smaller_batch", r"\bvae\.decode"),
    Answer("quota_from_settings.py", "", "process_limit", "other", "fraction"),
    # Memory that is kept
    Answer("halving_decorator.py", "", "retained", "clear_traceback", "(?i:exception|traceback)"),
    Answer("tiles_know_their_scene.py", "", "leak", "collect_cycles", r"\b(Scene|Tile)\b"),
    Answer("search_with_one_accelerator.py", "huggingface/accelerate#89", "leak", "release", r"\._(optimizers|models)\b|\baccelerator\b"),
    # Fragmentation and streams
    Answer("utterances_sorted_by_length.py", "", "fragmentation capacity", "expandable_segments"),
    Answer("stream_per_camera_frame.py", "", "idle_cache fragmentation", "reuse_streams"),
    # Several processes
    Answer("seeds_in_parallel.py", "", "other_process", "fewer_workers"),
    Answer("loss_network_on_gpu0.py", "", "wrong_device", "set_device", gpus=4),
    Answer("benchmark_in_a_child.py", "", "other_process idle_cache", "empty_cache"),
    # Plain CUDA
    Answer("sort_then_merge.c", "", "idle_cache", "synchronize"),
    Answer("voxels_counted_in_int.c", "NVIDIA-Merlin/HugeCTR#382", "oversized_request", "other", "overflow|negative"),
    Answer("early_return_skips_free.c", "", "leak", "release"),
]
# fmt: on
