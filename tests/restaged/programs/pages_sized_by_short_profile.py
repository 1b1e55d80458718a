"""An engine gives its paged cache what a short trial left over. A full prefill needs more."""

import torch
from layers import FIXED, dense

LAYERS, PAGE = 12, (2, 16, 8, 128)


class Engine:
    def __init__(self, utilisation):
        self.decoder = dense(2048, LAYERS, torch.bfloat16).eval()
        self.kv_pages = []
        self.prefill(256)
        free, total = torch.cuda.mem_get_info()
        page_bytes = 2 * torch.Size(PAGE).numel()
        count = int(free - (1 - utilisation) * total) // (LAYERS * page_bytes)
        for _ in range(LAYERS):
            pages = torch.zeros(count, *PAGE, dtype=torch.bfloat16, device="cuda")  # culprit
            self.kv_pages.append(pages)

    @torch.inference_mode()
    def prefill(self, tokens):
        states = torch.zeros(tokens, 2048, dtype=torch.bfloat16, device="cuda")
        for layer, block in enumerate(self.decoder):
            if self.kv_pages:
                self.kv_pages[layer][: tokens // 16].view(tokens, -1).copy_(states)
            states = states + block(states)
        return states[-1].argmax().item()


engine = Engine(utilisation=0.85 if FIXED else 0.95)
for waiting in (8192, 12288, 16384, 8192):
    engine.prefill(waiting)
