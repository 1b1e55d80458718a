"""Memory is owned by the library that took it, though each embeds a runtime of its own."""

import pytest
from harness import MiB

LIBRARIES = {
    "libnccl.so.2": "NCCL",
    "libcublasLt.so.13": "cuBLAS",
    "libcudnn_graph.so.9": "cuDNN",
    "libcufft.so.12": "cuFFT",
    "__triton_launcher.so": "Triton",
    "libggml-cuda.so": "ggml",
    "libhomemade.so": "libhomemade.so",
}
ARENAS = {
    "xla_cuda_plugin.so": "XLA",
    "libtensorflow_framework.so.2": "TensorFlow",
    "libphi_gpu.so": "Paddle",
    "site-packages/cupy_backends/cuda/api/runtime.cpython-312.so": "CuPy",
    "libonnxruntime_providers_cuda.so": "ONNX Runtime",
}


def load_as(gpu, names):
    plugin = gpu.compile("routes", shared=True, flags=["-DLINKED_RUNTIME"], link=["cudart_static"])
    for name in names:
        (gpu.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (gpu.folder / name).write_bytes(plugin.read_bytes())
    return gpu.trace("local_plugins", *(gpu.folder / name for name in names)).report.process


@pytest.mark.parametrize(("names", "are_opaque"), [(LIBRARIES, False), (ARENAS, True)])
def test_owners_are_named_by_library(gpu, names, are_opaque):
    process = load_as(gpu, names)
    notes = [note for note in process.notes if "inside" in note]

    assert {owner.library: owner.bytes for owner in process.owners} == dict.fromkeys(
        names.values(), 5 * MiB
    )
    for library in names.values():
        assert any(library in note for note in notes) == are_opaque, process.notes
