"""A search service embeds with the encoder of a large T5, which nobody asked to be 16-bit."""

import torch
from layers import FIXED
from transformers import T5Config, T5EncoderModel


class Embedder:
    def __init__(self, dtype=torch.float32):
        config = T5Config(
            d_model=4096, d_ff=10240, num_heads=64, num_layers=12, feed_forward_proj="gated-gelu"
        )
        with torch.device("meta"):
            self.encoder = T5EncoderModel(config).to(dtype)
        self.encoder.to_empty(device="cpu").eval()
        self.encoder.cuda()  # culprit

    @torch.inference_mode()
    def __call__(self, tokens):
        return self.encoder(tokens.cuda()).last_hidden_state.mean(1).float().cpu()


embed = Embedder(torch.bfloat16) if FIXED else Embedder()  # culprit
vectors = embed(torch.full((8, 64), 21))
