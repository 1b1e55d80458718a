"""The one statement of what it means for a report to agree with the simulator's books."""

from typing import Any

from .results import Books, Report


def assert_adds_up(report: Report) -> None:
    """What must hold of any report, whatever could not be known."""
    for device in report.process.devices:
        owned = [
            owner.bytes
            for owner in report.process.owners
            if (owner.memory, owner.device) == ("device", device.ordinal)
        ]
        assert sum(owned) == device.ledger.in_use_bytes
        if device.total_bytes is not None:
            assert sum(row or 0 for row in device.ledger.values()) == device.total_bytes


def assert_accounted(report: Report, books: Books, *, peaks: bool = True) -> None:
    """For a process with a working NVML and no tensors. Racing threads can disagree on `peaks`."""
    process = report.process
    holding = {gpu for gpu in range(16) if books.physical_bytes(gpu)}
    assert holding <= {device.ordinal for device in process.devices}

    ours: dict[Any, Any] = {"pinned": process.pinned_bytes, "managed": process.managed_bytes}
    truth: dict[Any, Any] = {"pinned": books.pinned_bytes, "managed": books.managed_bytes}
    for device in process.devices:
        gpu, ledger = device.ordinal, device.ledger
        ours[gpu, "in use"], truth[gpu, "in use"] = ledger.in_use_bytes, books.live_bytes(gpu)
        ours[gpu, "cached"], truth[gpu, "cached"] = ledger.cached_bytes, books.cached_bytes(gpu)
        # NVML does not list a process that holds nothing, and then its overhead may be unknown.
        if gpu in holding:
            ours[gpu, "overhead"] = ledger.overhead_bytes
            truth[gpu, "overhead"] = books.overhead_bytes(gpu)
        if peaks:
            ours[gpu, "peak"], truth[gpu, "peak"] = device.peak_bytes, books.peak_bytes(gpu)
    assert ours == truth
    assert_adds_up(report)
