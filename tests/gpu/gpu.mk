# The tier for real hardware. It builds and downloads nothing, so a built tree can be copied to a
# machine with no network. It fills the GPUs that it can see: give it idle ones.

# A Python with a CUDA build of PyTorch.
GPU_PYTHON ?= $(firstword $(wildcard $(TORCH_PYTHON)) python3)
# Names of checks, such as `default train.py`; all by default.
GPU_CHECKS ?=

.PHONY: test-gpu
test-gpu: ## on a real GPU: the examples, and our figures against PyTorch's and NVML's
	@PYTHONPATH=tests$${PYTHONPATH:+:$$PYTHONPATH} $(GPU_PYTHON) -B tests/gpu/check.py \
		--build $(BUILD) $(GPU_CHECKS)
