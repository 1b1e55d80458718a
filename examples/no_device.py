"""CUDA_VISIBLE_DEVICES names a GPU that this machine does not have."""

import os

os.environ["CUDA_VISIBLE_DEVICES"] = "99"

from driver import use_device

use_device(0)
