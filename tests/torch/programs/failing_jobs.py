"""Jobs in plain PyTorch that run out of memory on 4 GiB, and finish with the first fix offered."""

import asyncio
import copy
import ctypes
import gc
import io
import os
import random
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor

import torch
from job_runner import job, main, steps
from torch import nn
from torch.utils.checkpoint import checkpoint

MiB = 1 << 20


def network(depth, width=1024, dtype=None):
    with torch.device("cuda"):
        pairs = [(nn.Linear(width, width, dtype=dtype), nn.ReLU()) for _ in range(depth)]
    return nn.Sequential(*(layer for pair in pairs for layer in pair))


def batch(*sizes, width=1024):
    return torch.zeros(*sizes, width, device="cuda")


def train(model, optimizer, count, *sizes, width=1024):
    for _ in steps(count):
        model(batch(*sizes, width=width)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()


@job
def large_batch(fixed):
    model = network(16)
    train(model, torch.optim.SGD(model.parameters()), 2, 32 if fixed else 128, 512)


@job
def large_batch_in_evaluation(fixed):
    model = network(6).eval()
    with torch.no_grad():
        model(batch(128 if fixed else 768, 512))


@job
def one_long_input(fixed):
    model = network(12)
    optimizer = torch.optim.SGD(model.parameters())
    for step in steps(24):
        length = 12000 if step == 20 else 1000 + 37 * (step % 5)
        model(batch(8, min(length, 2048) if fixed else length)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()


def train_on_lengths(*lengths):
    model = network(12)
    optimizer = torch.optim.SGD(model.parameters())
    for step in steps(len(lengths)):
        model(batch(8, lengths[step])).sum().backward()
        optimizer.step()
        optimizer.zero_grad()


@job
def somewhat_longer_input(fixed):
    train_on_lengths(6000, 6400, 5800, 6200, 6100, 6400 if fixed else 9000)


@job
def long_second_input(fixed):
    train_on_lengths(1000, 2048 if fixed else 12000)


@job
def same_input_beside_new_state(fixed):
    widths = [8192] * 5 + [64] * 20
    layers = (nn.Linear(a, b, device="cuda") for a, b in zip(widths, widths[1:]))
    model = nn.Sequential(*layers)
    optimizer = torch.optim.SGD(model.parameters(), momentum=0.9)
    train(model, optimizer, 3, 8 if fixed else 22, 512, width=8192)


@job
def idle_model_of_any_name(fixed):
    reader, painter = network(60, 4096, torch.float16), network(30, 4096, torch.float16)
    with torch.no_grad():
        prompt = reader(batch(1, 64, width=4096).half()).mean()
        if fixed:
            reader.to_empty(device="meta")
        painter(prompt.expand(2, 36000, 4096))


@job
def deep_model_with_a_batch_of_one(fixed):
    blocks = nn.ModuleList(network(4) for _ in range(8))
    optimizer = torch.optim.SGD(blocks.parameters())
    for _ in steps(2):
        hidden = batch(1, 32768)
        for block in blocks:
            hidden = checkpoint(block, hidden, use_reentrant=False) if fixed else block(hidden)
        hidden.sum().backward()
        optimizer.step()


@job
def all_pairs(fixed):
    points = batch(30000, width=64)
    for rows in points.split(2000 if fixed else len(points)):
        (rows @ points.T).softmax(1).argmax(1)


@job
def copies_in_adam(fixed):
    model = network(12, 4096)
    train(model, torch.optim.Adam(model.parameters(), foreach=not fixed), 2, 8, width=4096)


@job
def state_of_adam(fixed):
    model = network(20, 4096)
    optimizer = (torch.optim.SGD if fixed else torch.optim.Adam)(model.parameters(), fused=True)
    train(model, optimizer, 2, 8, width=4096)


@job
def float32_weights(fixed):
    with torch.device("meta"):
        model = nn.Sequential(*(nn.Linear(4096, 4096) for _ in range(80)))
    model.to(torch.bfloat16 if fixed else torch.float32).to_empty(device="cuda")


@job
def too_many_weights(fixed):
    with torch.device("meta"):
        model = nn.Sequential(*(nn.Linear(4096, 4096, dtype=torch.half) for _ in range(160)))
    (model[:80] if fixed else model).to_empty(device="cuda")


@job
def inference_with_gradients(fixed):
    model = network(16).eval()
    with torch.set_grad_enabled(not fixed):
        for _ in steps(2):
            model(batch(128, 512)).argmax().item()


@job
def validation_with_gradients(fixed):
    model = network(12)
    train(model, torch.optim.SGD(model.parameters()), 4, 80, 512)
    model.eval()
    with torch.set_grad_enabled(not fixed):
        for _ in steps(3):
            scores = model(batch(80, 512))
            scores.argmax().item()


@job
def running_total(fixed):
    model, total = network(4), 0
    for _ in steps(60):
        loss = model(batch(16, 512)).sum()
        total += loss.item() if fixed else loss


@job
def metrics_beside_training(fixed):
    model, head, history = network(4), network(3), []
    optimizer = torch.optim.SGD(model.parameters())
    for _ in steps(60):
        model(batch(16, 512)).sum().backward()
        optimizer.step()
        optimizer.zero_grad()
        score = head(batch(16, 512)).sum()
        history.append(score.detach() if fixed else score)


@job
def first_tokens(fixed):
    model, embeddings = network(2).eval(), []
    with torch.no_grad():
        for _ in steps(80):
            first = model(batch(32, 512))[:, 0]
            embeddings.append(first.clone() if fixed else first)


@job
def all_predictions(fixed):
    model, predictions = network(2).eval(), {"validation": []}
    with torch.no_grad():
        for _ in steps(80):
            predictions["validation"].append(model(batch(32, 512)))
            if fixed:
                del predictions["validation"][:-1]


class Request:
    def __init__(self):
        self.image = batch(256, 256)
        self.callback = self.answer

    def answer(self):
        return self.image.sum().item()


@job
def cycle(fixed):
    gc.disable()
    for _ in steps(30):
        request = Request()
        request.callback()
        if fixed:
            del request.callback


def attempt(model, size):
    for _ in steps(1):
        model(batch(size, 512)).sum().backward()


@job
def retry_inside_except(fixed):
    model = network(16)
    try:
        attempt(model, 128)
    except torch.OutOfMemoryError:
        if not fixed:
            attempt(model, 64)
    attempt(model, 64)


@job
def last_error_of_a_notebook(fixed):
    model = network(16)
    try:
        attempt(model, 128)
    except torch.OutOfMemoryError:
        sys.last_traceback = sys.exc_info()[2]
    if fixed:
        sys.last_traceback.tb_next = None
        gc.collect()
    attempt(model, 64)


@job
def kept_checkpoint(fixed):
    model, file = network(200, 1024), io.BytesIO()
    torch.save({"0.weight": torch.zeros(1024, 1024)}, file)
    state = [torch.load(io.BytesIO(file.getvalue()), "cuda") for _ in range(200)]
    model.load_state_dict(state[0], strict=False)
    if fixed:
        del state
    train(model, torch.optim.Adam(model.parameters(), fused=True), 2, 8)


@job
def copy_of_the_best_weights(fixed):
    model = network(14, 4096)
    optimizer = torch.optim.SGD(model.parameters())
    train(model, optimizer, 3, 12, 512, width=4096)
    # Its name has the letters of "ema", but it is no moving average.
    remaining = {} if fixed else copy.deepcopy(model.state_dict())
    train(model, optimizer, 3, 17, 512, width=4096)
    return remaining


@job
def model_of_the_last_fold(fixed):
    first = network(20, 4096)
    train(first, torch.optim.SGD(first.parameters()), 3, 8, width=4096)
    if fixed:
        del first
    second = network(20, 4096)
    train(second, torch.optim.SGD(second.parameters()), 3, 8, width=4096)


@job
def varying_lengths(fixed):
    if fixed:
        os.environ["PYTORCH_CUDA_ALLOC_CONF"] = "expandable_segments:True"
    model, lengths = network(6), random.Random(0)
    optimizer = torch.optim.Adam(model.parameters())
    for _ in steps(30):
        hidden = model(batch(32, lengths.randint(300, 1150)))
        hidden.repeat(1, 1, 4).square().sum().backward()
        optimizer.step()
        optimizer.zero_grad()


def allocate_directly(size):
    driver, address = ctypes.CDLL("libcuda.so.1"), ctypes.c_uint64()
    if driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size)):
        raise MemoryError
    driver.cuMemFree_v2(address)


@job
def cache_beside_a_library(fixed):
    model = network(8)
    train(model, torch.optim.SGD(model.parameters()), 2, 128, 512)
    if fixed:
        torch.cuda.empty_cache()
    allocate_directly(2048 * MiB)


@job
def stream_for_each_step(fixed):
    reused = torch.cuda.Stream()
    for _ in steps(20):
        with torch.cuda.stream(reused if fixed else torch.cuda.Stream()):
            batch(64, 1024)
        allocate_directly(512 * MiB)


@job
def cache_that_leaves_no_room(fixed):
    model = network(8).eval()
    share = 0.6 if fixed else 0.9
    size = int(share * torch.cuda.mem_get_info()[0]) // 16
    kv_cache = [torch.zeros(size, dtype=torch.uint8, device="cuda") for _ in range(16)]
    with torch.no_grad():
        model(batch(96, 512))
    return kv_cache


@job
def one_long_micro_batch(fixed):
    model = network(8)
    optimizer = torch.optim.SGD(model.parameters())
    for number, length in enumerate([200, 300, 250, 280, 220, 300 if fixed else 3500], 1):
        model(batch(32, length)).sum().backward()
        if number % 4 == 0:
            optimizer.step()


@job
def validation_in_training_mode(fixed):
    model = network(12)
    train(model, torch.optim.SGD(model.parameters()), 4, 32, 512)
    with torch.set_grad_enabled(not fixed):
        model(batch(200, 512)).argmax().item()


@job
def teacher_with_gradients(fixed):
    teacher, student = network(24).eval(), network(1)
    optimizer = torch.optim.SGD(student.parameters())
    with torch.set_grad_enabled(not fixed):
        targets = teacher(batch(128, 512))
    (student(batch(128, 512)) - targets).sum().backward()
    optimizer.step()


@job
def closure_in_a_cycle(fixed):
    def serve():
        scores = model(batch(128, 512))

        def visit(depth):
            return visit(depth - 1) if depth else scores

    model = network(1).eval()
    with torch.no_grad():
        for _ in steps(40):
            serve()
            if fixed:
                gc.collect(0)


@job
def requests_at_once(fixed):
    def serve():
        try:
            with torch.no_grad():
                scores = model(batch(128, 512))
        finally:
            started.release()
        answered.wait()
        return scores.shape

    model, started, answered = network(1).eval(), threading.Semaphore(0), threading.Event()
    with ThreadPoolExecutor(20) as threads:
        requests = []
        for _ in range(4 if fixed else 13):
            requests.append(threads.submit(serve))
            started.acquire()
        answered.set()
    for request in requests:
        request.result()


@job
def loader_that_goes_on(fixed):
    """A thread of the loader fails again, when only the first error still keeps the weights."""

    def layer():
        dtype = torch.bfloat16 if fixed else torch.float32
        return torch.nn.Linear(8192, 8192, device="meta", dtype=dtype).to_empty(device="cpu")

    def load():
        weights = [layer() for _ in range(20)]
        for each in weights:
            threads.submit(each.cuda).result()

    batch(1, 1)
    with ThreadPoolExecutor(1) as threads:
        try:
            load()
        finally:
            threads.submit(layer().cuda).result()


@job
def pool_for_each_graph(fixed):
    model, graphs = network(2).eval(), []
    pool = torch.cuda.graph_pool_handle() if fixed else None
    with torch.no_grad():
        model(batch(1, 512))
        for size in range(100, 70, -2):
            inputs, graph = batch(size, 512), torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, pool):
                model(inputs)
            graphs.append(graph)


@job
def teacher_after_its_student(fixed):
    student, teacher = network(7), network(12).eval()
    optimizer = torch.optim.SGD(student.parameters())
    guesses = student(batch(128, 512))
    with torch.set_grad_enabled(not fixed):
        targets = teacher(batch(128, 512))
    (guesses - targets.detach()).sum().backward()
    optimizer.step()


@job
def frozen_critic(fixed):
    painter, critic = network(2), nn.ModuleList(network(4) for _ in range(4))
    critic.eval().requires_grad_(False)
    optimizer = torch.optim.SGD(painter.parameters())
    hidden = painter(batch(100, 512))
    for block in critic:
        hidden = checkpoint(block, hidden, use_reentrant=False) if fixed else block(hidden)
    hidden.sum().backward()
    optimizer.step()


@job
def retry_on_a_thread(fixed):
    model = network(16)
    with ThreadPoolExecutor(1) as thread:
        error = thread.submit(attempt, model, 128).exception()
        if fixed:
            traceback.clear_frames(error.__traceback__)
        thread.submit(attempt, model, 24).result()


@job
def raised_batch(fixed):
    model = network(12)
    optimizer = torch.optim.SGD(model.parameters())
    for size in 8, 16, 64 if fixed else 192:
        train(model, optimizer, 5, size, 512)


@job
def longer_recurrence(fixed):
    cell = nn.RNNCell(1024, 1024, device="cuda")
    optimizer = torch.optim.SGD(cell.parameters())
    for length in 40, 44, 41, 43, 50 if fixed else 400:
        state = None
        for _ in range(length):
            state = cell(batch(2048), state)
        state.sum().backward()
        optimizer.step()


@job
def state_that_is_never_cut(fixed):
    cell = network(4)
    cell.state = batch(8192)
    for _ in steps(40):
        cell.state = cell(cell.state.detach() if fixed else cell.state)
        guesses = cell.state * 2
        loss = guesses.sum()
        loss.backward(retain_graph=True)


@job
def failure_in_the_backward_pass(fixed):
    model = network(1)
    scores = model(batch(4000 if fixed else 8000)) @ batch(40000).T
    nn.functional.cross_entropy(scores, torch.zeros(len(scores), device="cuda").long()).backward()


@job
def room_set_aside_after_a_trial(fixed):
    model, pages = network(2).eval(), []
    with torch.no_grad():
        for size in 512, 1 << 16:
            model(batch(size))
            pages = pages or [batch(1 << 16) for _ in range(10 if fixed else 13)]


@job
def tasks_at_once(fixed):
    async def serve():
        async with seats:
            with torch.no_grad():
                scores = model(batch(128, 512))
            await asyncio.sleep(0)
            return scores.shape

    async def serve_all():
        await asyncio.gather(*(serve() for _ in range(20)))

    model, seats = network(1).eval(), asyncio.Semaphore(4 if fixed else 20)
    asyncio.run(serve_all())


@job
def cycle_in_an_outer_loop(fixed):
    gc.disable()
    model = network(1).eval()
    for _ in range(12):
        scene = [batch(400, 512)]
        scene.append(scene)
        with torch.no_grad():
            for tile in scene[0].split(50):
                model(tile)
        del scene, tile
        if fixed:
            gc.collect(0)


@job
def losses_before_any_backward(fixed):
    model, total = network(8), 0
    optimizer = torch.optim.SGD(model.parameters())
    for _ in steps(32):
        loss = model(batch(16, 512)).sum()
        if fixed:
            loss.backward()
        total = total + (loss.detach() if fixed else loss)
    optimizer.step()


@job
def gradients_with_graphs(fixed):
    model = network(4)
    for _ in steps(40):
        model(batch(8192)).pow(2).sum().backward(create_graph=True)
        if fixed:
            model.zero_grad()


@job
def pair_before_any_backward(fixed):
    def score():
        return model(batch(32 if fixed else 112, 512)).sum()

    model = network(8)
    optimizer = torch.optim.SGD(model.parameters())
    with torch.no_grad():
        references = [score() for _ in range(2)]
    scores = []
    for reference in references:
        scores.append(score() - reference)
    (scores[0] - scores[1]).backward()
    optimizer.step()


@job
def weights_with_no_module(fixed):
    weights = {}
    for layer in range(40):
        device = "meta" if fixed and layer % 2 else "cuda"
        weights[layer] = torch.empty(8192, 8192, dtype=torch.bfloat16, device=device)


@job
def copy_that_does_not_fit(fixed):
    model = network(36, 4096)
    return {
        name: weight.to("meta") if fixed else weight.clone()
        for name, weight in model.state_dict().items()
    }


@job
def float32_weights_beside_a_small_batch(fixed):
    dtype = torch.bfloat16 if fixed else torch.float32
    model = network(48, 4096, dtype).eval()
    with torch.no_grad():
        model(batch(4, 4096, width=4096).to(dtype))


main()
