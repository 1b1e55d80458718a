"""A gallery is indexed by each image's class token. The token is a slice of the last layer's
output, so keeping it keeps all 577 tokens."""

import torch
from layers import FIXED
from transformers import ViTConfig, ViTModel

with torch.device("cuda"):
    model = ViTModel(ViTConfig(image_size=384, num_hidden_layers=4), add_pooling_layer=False).eval()


@torch.inference_mode()
def embed(batches):
    embeddings = []
    for images in batches:
        token = model(images).last_hidden_state[:, 0]  # culprit
        embeddings.append(token.clone() if FIXED else token)  # culprit
    return torch.cat(embeddings)


index = embed(torch.rand(64, 3, 384, 384, device="cuda") for _ in range(90))
