# The tier that runs NVIDIA's real driver, runtime and compiler, on a machine with no device.

MICROMAMBA ?= micromamba
NVCC_STAMP := $(call stamp,nvcc)
# conda-forge's cuda-compat is the driver's user-space library, with no kernel module.
REAL_DRIVER := $(CACHE)/driver/cuda-compat/libcuda.so.595.45.04

$(NVCC_STAMP):
	@tests/env/install-pip venv $(PYTHON) tests/env/nvcc.txt $@

$(REAL_DRIVER):
	@command -v $(MICROMAMBA) > /dev/null || \
		{ echo "test-nvidia needs micromamba, to install NVIDIA's driver library" >&2; exit 1; }
	$(MICROMAMBA) create -q -y -p $(CACHE)/driver -c conda-forge cuda-compat=13.2.0

.PHONY: test-nvidia
test-nvidia: test-build $(NVCC_STAMP) $(REAL_DRIVER) ## NVIDIA's real driver, runtime and compiler, with no device
	@$(PYTEST) tests/nvidia
