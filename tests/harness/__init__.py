"""Runs programs on the simulated GPU, traced or not. tests/README.md is the guide."""

from machine import GiB, KiB, MiB, Neighbour

from .accounting import assert_accounted, assert_adds_up
from .compiler import compile_program
from .gpu import Gpu, Run, reader, wait_until
from .paths import BUILD, CACHE, READER, ROOT, SIM, TORCH_PYTHON, TORCH_VERSION, TRACER
from .results import Books, Record, Report

__all__ = [
    "BUILD",
    "CACHE",
    "READER",
    "ROOT",
    "SIM",
    "TORCH_PYTHON",
    "TORCH_VERSION",
    "TRACER",
    "Books",
    "GiB",
    "Gpu",
    "KiB",
    "MiB",
    "Neighbour",
    "Record",
    "Report",
    "Run",
    "assert_accounted",
    "assert_adds_up",
    "compile_program",
    "reader",
    "wait_until",
]
