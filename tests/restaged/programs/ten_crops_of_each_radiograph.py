"""A test script scores ten crops of each chest radiograph, in eval mode but with autograd on."""

import torch
from layers import FIXED
from transformers import ConvNextConfig, ConvNextForImageClassification

FINDINGS = 14
with torch.device("cuda"):
    model = ConvNextForImageClassification(ConvNextConfig(num_labels=FINDINGS)).eval()
loader = torch.utils.data.DataLoader([torch.zeros(10, 3, 224, 224)] * 36, batch_size=12)

predictions = torch.empty(0, FINDINGS, device="cuda")
with torch.set_grad_enabled(not FIXED):
    for crops in loader:
        scores = model(crops.flatten(0, 1).cuda()).logits.sigmoid()  # culprit
        predictions = torch.cat([predictions, scores.view(len(crops), 10, -1).mean(1).data])
print(predictions.shape)
