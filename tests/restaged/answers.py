"""Failures of the kinds that users report, and what a verdict must say of each.

The answers are model-labelled. They were written down before the tracer had seen the jobs of
their round, and the rules were mended after each round.
A job finishes when given the argument `fixed`, which applies its fix.
"""

# ruff: noqa: E501
import dataclasses
import re
from pathlib import Path

PROGRAMS = Path(__file__).with_name("programs")


@dataclasses.dataclass(frozen=True)
class Answer:
    file: str
    source: str  # an issue or pull request on GitHub; "" if it follows no single report
    causes: str  # any of these words
    fixes: str  # any of these words, as the code of the first fix
    names: str = ""  # a pattern for the culprit; the lines marked "culprit" count too
    gpus: int = 1

    @property
    def path(self):
        return PROGRAMS / self.file

    @property
    def culprit(self):
        lines = enumerate(self.path.read_text().splitlines(), 1)
        marked = [
            rf"{re.escape(self.file)}:{n}\b" for n, text in lines if text.endswith(" culprit")
        ]
        return "|".join(filter(None, [*marked, self.names]))


# fmt: off
FIRST_ROUND = [
    # Training
    Answer("planned_batch.py", "MIC-DKFZ/nnUNet#337", "capacity", "smaller_batch"),
    Answer("adam_state.py", "huggingface/diffusers#696", "capacity", "smaller_optimizer", r"optimizer\.state"),
    Answer("frozen_in_eval_mode.py", "victorchall/EveryDream2trainer#246", "capacity", "checkpointing"),
    Answer("meters_keep_losses.py", "microsoft/SpareNet#12", "leak", "detach", r"\bmeters\[|\.total\b"),
    Answer("index_after_training.py", "isl-org/Open3D#3677", "idle_cache", "empty_cache", "PyTorch"),
    # Evaluation
    Answer("trainer_predictions.py", "huggingface/transformers#8476", "leak", "release", "all_preds|eval_accumulation_steps|preprocess_logits"),
    Answer("token_views.py", "flairNLP/flair#1089", "leak", "clone_view", r"\.embeddings\b"),
    Answer("demo_with_grad.py", "clovaai/CRAFT-pytorch#15", "capacity", "no_grad"),
    Answer("cached_method.py", "facebookresearch/ParlAI#2487", "retained", "release", "count_examples|lru_cache"),
    Answer("long_recording.py", "jonatasgrosman/huggingsound#13", "capacity", "shorter_input chunk"),
    Answer("all_distances.py", "subhadarship/kmeans_pytorch#13", "oversized_request", "chunk"),
    # Generation and serving
    Answer("decode_all_frames.py", "jeanne-wang/svd_keyframe_interpolation#4", "capacity", "chunk"),
    Answer("sampler_in_float32.py", "jquesnelle/txt2imghd#2", "capacity", "lower_precision", r"\bmodel\.\*"),
    Answer("split_segments.py", "OpenTalker/SadTalker#229", "fragmentation", "expandable_segments", r"\bframes\["),
    Answer("switch_model.py", "Sanster/IOPaint#165", "retained", "release", r"\b(service|self)\.model\b"),
    # A notebook
    Answer("notebook_after_error.py", "ipython/ipython#11572", "retained", "clear_traceback", "(?i:exception|sys.last_)"),
    # Several processes
    Answer("loader_contexts.py", "ai2cm/ace#1396", "other_process", "fewer_workers set_device", "(?i:worker|child)"),
    Answer("busy_gpu.c", "apache/mxnet#6798", "other_process", "stop_process", r"\b4242\b"),
    # Plain CUDA
    Answer("decoder_forgets_frame.c", "UsingNet/nvcodec-python#5", "leak", "release"),
    Answer("long_context.c", "ollama/ollama#1952", "capacity", "shrink_cache offload", "init_kv_cache"),
]
SECOND_ROUND = [
    # Training
    Answer("longest_sentence.py", "stickeritis/sticker#55", "capacity", "shorter_input", r"\b234\b"),
    Answer("policy_log_probabilities.py", "NovaSky-AI/SkyRL#1610", "capacity", "chunk", "248320"),
    Answer("actor_update.py", "verl-project/verl#2556", "capacity", "fused_optimizer", "(?i:optimizer|adam)"),
    Answer("resume_two_networks.py", "rosinality/stylegan2-pytorch#31", "retained", "release", r"\bckpt\["),
    Answer("function_in_cycle.py", "pytorch/pytorch#599", "leak", "collect_cycles", r"\bCall\b"),
    Answer("draft_of_any_length.py", "sgl-project/SpecForge#739", "fragmentation", "expandable_segments", "idle|holes"),
    # Evaluation
    Answer("all_texts_at_once.py", "NPC-Worldwide/npcpy#271", "capacity", "smaller_batch"),
    Answer("hooks_in_validation.py", "meta-pytorch/opacus#176", "leak", "release", r"\.activations\b"),
    Answer("cache_for_longest_context.py", "meta-pytorch/torchtune#1428", "capacity", "shrink_cache", "kv_cache"),
    # Generation and serving
    Answer("policy_in_float32.py", "NVIDIA/Isaac-GR00T#38", "capacity", "lower_precision"),
    Answer("decode_beside_idle_models.py", "baaivision/NOVA#2", "capacity", "offload expandable_segments", r"\.(text_encoder|transformer)\b"),
    Answer("grad_in_thread.py", "kyutai-labs/pocket-tts#16", "leak", "no_grad"),
    Answer("worker_keeps_error.py", "vllm-project/vllm-omni#6385", "retained", "clear_traceback", r"(?i:exception|traceback)|\.failure\b"),
    # Several processes
    Answer("pool_of_segmenters.py", "clemsgrs/hs2p#119", "other_process", "fewer_workers", "(?i:worker|copies)"),
    Answer("ranks_resume_on_gpu0.py", "rwth-i6/returnn#1345", "wrong_device", "set_device", gpus=4),
    # Plain CUDA
    Answer("pool_keeps_last_stage.c", "jaemolihm/ElectronPhonon.jl#37", "idle_cache", "empty_cache", r"\bpool\b"),
]
THIRD_ROUND = [
    # Training
    Answer("lora_keeps_every_layer.py", "yafo-ai/y-trainer#11", "capacity", "checkpointing"),
    Answer("base_not_frozen.py", "TUDB-Labs/mLoRA#90", "capacity", "smaller_optimizer", r"\.grad\b"),
    Answer("random_rescaling.py", "SwinTransformer/Swin-Transformer-Semantic-Segmentation#65", "capacity", "shorter_input"),
    Answer("folds_with_scheduler.py", "dbiir/UER-py#167", "leak retained", "collect_cycles release", r"\bWarmup\b"),
    Answer("graphs_of_any_size.py", "facebookresearch/fairchem#775", "fragmentation", "expandable_segments", "idle|holes"),
    Answer("perceptual_metric.py", "Lightning-AI/torchmetrics#2093", "leak", "detach", r"\.sum_scores\b"),
    # Evaluation
    Answer("default_evaluation_batch.py", "unslothai/unsloth#5168", "capacity", "smaller_batch", "per_device_eval_batch_size"),
    Answer("validation_outputs.py", "Lightning-AI/pytorch-lightning#8453", "leak", "release", r"\.outputs\["),
    Answer("attack_tracks_best.py", "BorealisAI/advertorch#73", "leak", "no_grad", r"\bbest\b"),
    Answer("upscale_whole_image.py", "zhengchen1999/RGT#11", "capacity", "chunk shorter_input"),
    # Generation and serving
    Answer("second_denoiser.py", "vllm-project/vllm-omni#3224", "capacity retained", "offload", r"\.high_noise\b"),
    Answer("pipeline_in_float32.py", "huggingface/diffusers#2755", "capacity", "lower_precision", r"\bdenoiser\."),
    # A notebook
    Answer("notebook_second_learner.py", "microsoft/computervision-recipes#444", "retained", "release", r"\bdetector\b"),
    # Several processes
    Answer("translators_on_gpu0.py", "NVIDIA-NeMo/Speech#2312", "wrong_device other_process", "set_device", gpus=4),
    # Plain CUDA
    Answer("detector_subdivisions.c", "AlexeyAB/Yolo_mark#19", "capacity", "smaller_batch", "make_convolution"),
    Answer("plan_forgets_buffer.c", "flatironinstitute/cufinufft#74", "leak", "release"),
]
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
FIFTH_ROUND = [
    # Training
    Answer("next_item_over_catalogue.py", "", "capacity", "smaller_batch chunk", r"\baffinity\b"),
    Answer("protein_not_cropped.py", "", "capacity", "shorter_input"),
    Answer("trainer_with_plain_adamw.py", "", "capacity", "fused_optimizer"),
    Answer("one_clip_at_a_time.py", "", "capacity", "checkpointing"),
    Answer("adam_for_every_entity.py", "", "capacity", "smaller_optimizer"),
    Answer("hidden_state_never_cut.py", "pytorch/pytorch#2198", "leak", "detach", r"\.hidden\b"),
    # Evaluation
    Answer("previews_with_grad.py", "", "capacity leak", "no_grad", r"\bcanvas\b"),
    Answer("first_token_of_each_passage.py", "", "leak", "clone_view", r"\bvectors\b"),
    Answer("error_of_column_and_row.py", "", "oversized_request", "other"),
    # Generation and serving
    Answer("guard_reads_two_logits.py", "", "capacity", "chunk", "lm_head|256000"),
    Answer("dubbing_loads_three_models.py", "", "capacity", "offload", r"\.stages\b"),
    Answer("pages_sized_by_short_profile.py", "", "capacity", "shrink_cache", r"\bkv_pages\b"),
    Answer("sessions_never_expire.py", "", "leak", "release shrink_cache", r"\bconversations\b"),
    # Memory that is kept
    Answer("warm_start_stays_on_gpu.py", "", "retained", "release", r"\bpretrained\["),
    Answer("fallback_in_the_handler.py", "", "retained", "clear_traceback", "(?i:exception|traceback)"),
    Answer("notebook_output_history.py", "", "retained", "release", r"\bOut\[|\b_oh\b|\b_3\b|\b_{1,3}[.\[`]|\._{1,3}\b|(?i:output (history|cache))"),
    # Fragmentation and streams
    Answer("buckets_of_many_shapes.py", "", "fragmentation capacity", "expandable_segments"),
    Answer("prefetcher_for_each_epoch.py", "", "idle_cache fragmentation", "reuse_streams"),
    # Several processes
    Answer("one_reader_for_each_core.py", "", "other_process", "fewer_workers"),
    Answer("timer_waits_on_gpu0.py", "", "wrong_device", "set_device", gpus=8),
    Answer("server_left_running.py", "", "other_process", "stop_process"),
    # Plain CUDA
    Answer("join_after_partitions.c", "", "idle_cache", "synchronize"),
    Answer("module_for_each_formula.c", "", "driver_overhead leak", "release", "cuModuleLoadData"),
    Answer("resize_forgets_old_list.c", "", "leak", "release"),
]
SIXTH_ROUND = [
    # Training
    Answer("captions_under_trainer.py", "", "capacity", "smaller_batch checkpointing"),
    Answer("preference_pair.py", "hiyouga/LlamaFactory#10720", "capacity", "chunk shorter_input", "256000|lm_head|logits"),
    Answer("scan_of_a_hall.py", "", "capacity", "shorter_input"),
    Answer("dictionary_of_features.py", "", "capacity", "fused_optimizer"),
    Answer("projectors_keep_history.py", "beijixiong3510/OWM#3", "leak", "detach no_grad", r"\bprojectors\b"),
    Answer("every_ray_preloaded.py", "yenchenlin/nerf-pytorch#23", "capacity retained", "release offload", r"\brays_rgb\b"),
    # Evaluation
    Answer("flips_and_scales.py", "", "capacity", "no_grad", r"\b(segmenter|votes)\b"),
    Answer("validation_draws_whole_view.py", "kwea123/ngp_pl#44", "capacity", "chunk smaller_batch", r"\bvalidate\b"),
    Answer("tracker_remembers_every_frame.py", "facebookresearch/sam2#196", "leak", "release", r"\bframe_outputs\b|\boutputs\["),
    # Generation and serving
    Answer("adapter_for_each_customer.py", "huggingface/peft#738", "leak", "release", r"\.tuned\b|\blora_[AB]\b|\badd_adapter\b"),
    Answer("beams_of_long_reports.py", "", "capacity", "smaller_batch shrink_cache", r"(?i:key-value)|\bKV\b|past_key_values|DynamicCache"),
    Answer("experts_all_resident.py", "", "capacity", "offload", r"\bweights\["),
    Answer("completion_of_a_repository.py", "", "capacity", "chunk", r"\bunembed\b|100352"),
    # Notebooks and memory that is kept
    Answer("retry_after_gather.py", "", "retained", "clear_traceback", r"(?i:exception|traceback)|\boutcomes?\b"),
    Answer("notebook_forgets_optimizer.py", "", "retained", "release", r"\badamw\b"),
    Answer("recursive_helper.py", "", "leak", "collect_cycles", r"\b(bisect|spectrogram)\b"),
    # Fragmentation and streams
    Answer("aspect_ratio_buckets.py", "", "fragmentation capacity", "expandable_segments"),
    Answer("thread_and_stream_per_call.py", "", "idle_cache fragmentation", "reuse_streams"),
    # Several processes
    Answer("policy_sent_as_a_pickle.py", "leggedrobotics/rsl_rl#231", "wrong_device", "set_device", gpus=4),
    Answer("self_play_actors.py", "", "other_process", "fewer_workers"),
    Answer("rollout_engine_takes_most.py", "", "other_process idle_cache", "shrink_cache", r"\b(kv_blocks|serve)\b|(?i:child)"),
    # Plain CUDA
    Answer("renderer_uploads_scene.c", "ThomasKroes/exposure-render#23", "leak", "release"),
    Answer("context_for_each_clip.c", "", "leak driver_overhead", "release", "cuCtxCreate|cuCtxDestroy"),
    Answer("factors_after_assembly.c", "", "idle_cache", "synchronize"),
]
SEVENTH_ROUND = [
    # Training
    Answer("whisper_for_a_dialect.py", "", "capacity", "smaller_batch checkpointing"),
    Answer("upcast_before_adapters.py", "huggingface/peft#1149", "capacity", "lower_precision", "prepare_model_for_kbit_training"),
    Answer("reward_through_the_sampler.py", "", "capacity", "checkpointing"),
    Answer("clicks_with_adagrad.py", "", "capacity", "fused_optimizer"),
    Answer("anchors_of_a_crowd.py", "", "capacity", "chunk shorter_input"),
    # Evaluation
    Answer("explainer_for_each_picture.py", "jacobgil/pytorch-grad-cam#132", "leak", "release", r"\.(activations|gradients)\b|\bGradCam\b"),
    Answer("perplexity_of_a_book.py", "", "leak", "no_grad detach", r"\blikelihoods\b"),
    Answer("masks_at_full_size.py", "ultralytics/ultralytics#24988", "oversized_request", "chunk"),
    Answer("flow_of_sharp_video.py", "princeton-vl/RAFT#39", "capacity", "shorter_input chunk"),
    # Generation and serving
    Answer("batcher_takes_whole_queue.py", "", "capacity", "smaller_batch chunk"),
    Answer("seven_billion_in_half.py", "", "capacity", "offload", r"\bassistant\."),
    Answer("confidence_of_each_word.py", "", "leak", "clone_view", r"\bstep_scores\b"),
    Answer("agent_reads_every_result.py", "", "capacity leak", "shrink_cache shorter_input release", r"(?i:key-value)|\bKV\b|\b(agent|self)\.context\b|DynamicCache"),
    # Notebooks and memory that is kept
    Answer("notebook_interrupted.py", "", "retained", "clear_traceback", r"(?i:exception|traceback)|sys\.last_|KeyboardInterrupt"),
    Answer("probe_hooks_itself.py", "pytorch/pytorch#46386", "leak", "collect_cycles", r"\bProbe\b"),
    Answer("gradients_outlive_the_epoch.py", "speechbrain/speechbrain#1739", "retained capacity", "release chunk shorter_input", r"\.grad\b|zero_grad"),
    # Fragmentation and streams
    Answer("splats_grow_denser.py", "", "fragmentation", "expandable_segments"),
    Answer("stream_for_each_shard.py", "", "fragmentation idle_cache", "reuse_streams expandable_segments"),
    # Several processes
    Answer("loader_thread_on_gpu0.py", "", "wrong_device", "set_device", gpus=4),
    Answer("restart_beside_an_orphan.py", "", "other_process", "stop_process", r"\bpid \d+"),
    Answer("queue_workers_load_lazily.py", "", "other_process", "fewer_workers", "(?i:worker|copies)"),
    # Plain CUDA
    Answer("scene_flow_forgets_images.c", "MarianoJT88/PD-Flow#7", "leak", "release"),
    Answer("pool_for_each_stage.c", "", "idle_cache fragmentation", "empty_cache", r"\bpools?\b"),
    Answer("arena_from_total_memory.c", "", "capacity", "shrink_cache other", "reserve_arena"),
]
EIGHTH_ROUND = [
    # Training
    Answer("parcels_under_trainer.py", "", "capacity", "smaller_batch"),
    Answer("forecast_on_a_mesh.py", "", "capacity", "checkpointing"),
    Answer("slide_of_a_whole_organ.py", "", "capacity", "shorter_input"),
    Answer("diffusion_transformer_steps.py", "", "capacity", "fused_optimizer"),
    Answer("prototypes_of_another_domain.py", "", "leak", "detach no_grad", r"\bprototypes\b(?!_)"),
    # Evaluation
    Answer("ten_crops_of_each_radiograph.py", "arnoweng/CheXNet#39", "capacity", "no_grad"),
    Answer("top_twenty_of_a_ranking.py", "", "leak", "clone_view", r"\bshortlists\b"),
    Answer("voices_of_a_meeting.py", "pyannote/pyannote-audio#1109", "capacity", "smaller_batch"),
    Answer("every_gene_in_every_cell.py", "", "oversized_request", "chunk"),
    # Generation and serving
    Answer("two_controlnets_in_float32.py", "", "capacity", "lower_precision", r"\bunet\.\*|\bguides\["),
    Answer("prompt_encoder_stays.py", "", "capacity", "offload", r"\btext_encoder\b"),
    Answer("song_decoded_whole.py", "", "capacity", "chunk shorter_input"),
    Answer("grid_for_each_size.py", "", "leak", "release", r"\bgrids\["),
    # Notebooks and memory that is kept
    Answer("future_of_a_failed_scan.py", "", "retained", "clear_traceback", r"(?i:exception|traceback)|\battempt\."),
    Answer("shots_of_a_survey.py", "", "leak", "collect_cycles", r"\b(Solver|Recorder)\b"),
    Answer("notebook_explored_the_features.py", "", "retained", "release", r"\bpatch_features\b"),
    # Fragmentation and streams
    Answer("sweeps_of_many_sizes.py", "", "fragmentation capacity", "expandable_segments"),
    Answer("stream_for_each_antenna.py", "", "idle_cache fragmentation", "reuse_streams empty_cache"),
    # Several processes
    Answer("node_features_on_gpu0.py", "", "wrong_device", "set_device", gpus=4),
    Answer("pitch_in_each_loader.py", "", "other_process", "fewer_workers", "(?i:worker|child)"),
    Answer("suspended_run_holds_on.py", "", "other_process", "stop_process", r"\bpid \d+"),
    # Plain CUDA
    Answer("stereo_allocates_costs_twice.c", "GhiXu/ACMMP#14", "leak", "release"),
    Answer("lattice_in_doubles.c", "", "capacity", "lower_precision shorter_input offload", "make_field"),
    Answer("ranks_after_edge_lists.c", "", "idle_cache", "synchronize"),
]
NINTH_ROUND = [
    # Training
    Answer("drift_for_the_dashboard.py", "", "leak", "detach no_grad", r"\.pending\b"),
    Answer("entropy_of_every_token.py", "huggingface/trl#4013", "capacity", "chunk shorter_input", "151936"),
    Answer("retriever_ignores_its_flag.py", "huggingface/sentence-transformers#2717", "capacity", "checkpointing smaller_batch"),
    Answer("new_tokens_train_both_tables.py", "", "capacity", "smaller_optimizer", r"optimizer\.state|modules_to_save"),
    Answer("translator_under_fabric.py", "", "capacity", "fused_optimizer"),
    Answer("reward_of_a_rambling_answer.py", "", "capacity", "shorter_input"),
    # Evaluation
    Answer("experience_keeps_logits.py", "huggingface/trl#234", "leak", "release", r"\bkept_logits\b"),
    Answer("exam_after_each_epoch.py", "", "capacity", "no_grad"),
    Answer("steering_from_last_tokens.py", "", "leak", "clone_view", r"\bexamples\["),
    # Generation and serving
    Answer("static_cache_for_every_slot.py", "", "capacity", "shrink_cache", r"\bkv_cache\b|StaticCache|(?i:key-value)"),
    Answer("instructed_embedder_in_float32.py", "", "capacity", "lower_precision", r"\bself\.encoder\b"),
    Answer("reranker_asks_yes_or_no.py", "", "capacity", "chunk smaller_batch", "lm_head|151936"),
    Answer("prefix_cache_by_whole_prompt.py", "", "leak", "release shrink_cache", r"\.prefixes\b"),
    # Notebooks and memory that is kept
    Answer("notebook_trainer_outlives_model.py", "", "retained", "release", r"\btrainer\.(?!py\b|train\b)\w|`trainer`"),
    Answer("batch_finder_lists_its_errors.py", "", "retained", "clear_traceback", r"\bfailures\[|(?i:exception|traceback)"),
    Answer("patched_forward_of_each_snapshot.py", "", "leak retained", "collect_cycles", "LlamaForCausalLM"),
    # Fragmentation and streams
    Answer("completions_grow_with_training.py", "", "fragmentation capacity", "expandable_segments"),
    Answer("learner_exports_on_new_streams.py", "", "idle_cache fragmentation", "reuse_streams"),
    # Several processes
    Answer("adapter_read_onto_gpu0.py", "huggingface/peft#1631", "wrong_device", "set_device", gpus=6),
    Answer("dataset_map_embeds_in_parallel.py", "", "other_process", "fewer_workers", "(?i:worker|copies)"),
    Answer("judge_starts_after_tuning.py", "", "other_process idle_cache", "empty_cache", r"(?i:parent)|\bpid \d+"),
    # Plain CUDA
    Answer("unload_leaves_offloaded_layers.c", "", "leak", "release"),
    Answer("quantiser_pool_never_trimmed.c", "", "idle_cache", "empty_cache", r"(?i:release.threshold)"),
    Answer("activations_of_a_small_gpt.c", "", "capacity", "smaller_batch"),
]
TENTH_ROUND = [
    # Training
    Answer("butterfly_ddpm_batch.py", "", "capacity", "smaller_batch checkpointing"),
    Answer("dit_xl_full_finetune.py", "", "capacity", "smaller_optimizer", r"optimizer\.state"),
    Answer("crowd_anchor_overlaps.py", "", "capacity", "chunk shorter_input"),
    Answer("voxel_colours_adam_step.py", "", "capacity", "fused_optimizer"),
    Answer("codec_codebook_average.py", "", "leak", "detach no_grad", r"\bsums\b"),
    Answer("dino_backbone_depth_head.py", "", "capacity", "no_grad"),
    # Evaluation
    Answer("scene_parsing_gathered_logits.py", "huggingface/transformers#8476", "leak capacity", "release", r"\ball_preds\b|nested_concat|eval_accumulation_steps"),
    Answer("gallery_class_tokens.py", "ViCCo-Group/thingsvision#150", "leak", "clone_view", r"\bembeddings\["),
    Answer("lecture_in_one_pass.py", "jonatasgrosman/huggingsound#13", "capacity", "shorter_input chunk"),
    Answer("flow_between_4k_frames.py", "princeton-vl/RAFT#39", "oversized_request", "shorter_input chunk"),
    # Generation and serving
    Answer("novel_view_ray_chunk.py", "dunbar12138/DSNeRF#72", "capacity", "smaller_batch chunk"),
    Answer("contact_sheet_decode.py", "", "capacity", "chunk smaller_batch"),
    Answer("mask_tracker_history.py", "facebookresearch/sam2#196", "leak", "release", r"\bsession\[|\boutputs\["),
    Answer("sdxl_unet_default_dtype.py", "", "capacity", "lower_precision"),
    # Notebooks and kept memory
    Answer("spectrogram_cell_rerun.py", "", "retained", "clear_traceback", r"sys\.last_|(?i:traceback|exception)"),
    Answer("demo_switches_checkpoint.py", "", "retained", "release", r"\.denoiser\b"),
    Answer("restyle_each_photo.py", "", "leak retained", "collect_cycles", r"\bStylist\b"),
    # Fragmentation and streams
    Answer("multiscale_convnext.py", "", "fragmentation capacity", "expandable_segments"),
    Answer("clip_stream_then_encoder.py", "", "idle_cache fragmentation", "reuse_streams empty_cache"),
    # Several processes
    Answer("speech_features_per_shard.py", "", "other_process", "fewer_workers"),
    Answer("mae_ranks_load_pretrained.py", "", "wrong_device", "set_device", gpus=4),
    # CUDA C
    Answer("camera_nv12_surface.c", "UsingNet/nvcodec-python#5", "leak", "release"),
    Answer("tomogram_bytes_in_int.c", "", "oversized_request", "other"),
    Answer("panorama_pool_threshold.c", "", "idle_cache", "empty_cache", "(?i:release threshold)"),
]
ELEVENTH_ROUND = [
    # Training
    Answer("qwen_full_tuning.py", "", "capacity", "smaller_optimizer lower_precision", r"optimizer\.state"),
    Answer("t5_lora_summaries.py", "", "capacity", "checkpointing smaller_batch"),
    Answer("review_classifier.py", "", "capacity", "smaller_batch checkpointing"),
    Answer("distilling_trainer.py", "", "capacity", "no_grad"),
    Answer("untruncated_ticket.py", "", "capacity", "shorter_input"),
    Answer("preference_log_probs.py", "", "capacity", "chunk shorter_input", r"lm_head"),
    Answer("fabric_first_update.py", "", "capacity", "fused_optimizer"),
    # Evaluation and embedding
    Answer("token_accuracy_metric.py", "huggingface/transformers#15466", "leak capacity", "release chunk", r"all_preds|nested_concat|torch_pad_and_concatenate"),
    Answer("strided_perplexity.py", "", "leak", "no_grad detach", r"\bsurprises\b"),
    Answer("passage_vectors.py", "", "leak", "clone_view", r"\bvectors\["),
    Answer("duplicate_questions.py", "", "oversized_request", "chunk"),
    # Generation and serving
    Answer("chat_session_store.py", "", "leak", "release", r"\bconversations\b"),
    Answer("news_beam_summaries.py", "", "capacity", "smaller_batch shrink_cache"),
    Answer("full_context_slots.py", "", "capacity", "shrink_cache"),
    Answer("seven_billion_assistant.py", "", "capacity", "offload"),
    # Notebooks and kept memory
    Answer("displayed_model_cell.py", "", "retained", "release", r"\bOut\[|\b_oh\b|\b_2\b|output history"),
    Answer("folds_share_accelerator.py", "", "leak retained", "release", r"\._models\b|\._optimizers\b"),
    Answer("filler_epoch_outputs.py", "", "leak", "release", r"\bvalidation_outputs\b"),
    # Fragmentation
    Answer("instruction_batches.py", "", "fragmentation capacity", "expandable_segments"),
    # Several processes
    Answer("ranks_resume_moments.py", "huggingface/accelerate#299", "wrong_device", "set_device", gpus=2),
    Answer("reranking_process_pool.py", "", "other_process", "fewer_workers", r"(?:copies|copy) of this"),
    # CUDA C
    Answer("cancelled_requests.c", "", "leak", "release"),
    Answer("trained_context_default.c", "", "capacity", "shrink_cache"),
    Answer("embedding_table_bytes.c", "", "oversized_request", "other"),
]
# fmt: on
ANSWERS = FIRST_ROUND + SECOND_ROUND + THIRD_ROUND + FOURTH_ROUND + FIFTH_ROUND + SIXTH_ROUND + SEVENTH_ROUND + EIGHTH_ROUND + NINTH_ROUND + TENTH_ROUND + ELEVENTH_ROUND

# The parts of a verdict that still differ from the answer. docs/causes.md says why.
STILL_WRONG = {
    "attack_tracks_best.py": ["fix"],
    "detector_subdivisions.c": ["fix"],
}
