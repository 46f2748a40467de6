import os
from pathlib import Path

import pytest
import torch

from pc_perception import Cloud, Pipeline, Segmenter, Upsampler
from pc_perception.training.simulator.lidar import simulated_drive

# Before rclpy starts, and inherited by every node that a test runs.
os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"
os.environ["ROS_DOMAIN_ID"] = str(50 + os.getpid() % 50)
os.environ["MPLBACKEND"] = "agg"
if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(scope="session")
def data():
    if "PC_PERCEPTION_DATA" not in os.environ:
        pytest.skip("set PC_PERCEPTION_DATA to a folder with the real data: see docs/training.md")
    return Path(os.environ["PC_PERCEPTION_DATA"])


@pytest.fixture(scope="session")
def truth():
    return next(simulated_drive(frames=1, seed=7))


@pytest.fixture(scope="session")
def scan(truth):
    return Cloud(truth.xyz, truth.intensity)


@pytest.fixture(scope="session")
def upsampler():
    return Upsampler.load("pugan-scan")


@pytest.fixture(scope="session")
def segmenter():
    return Segmenter.load("jsnet-lidar")


@pytest.fixture(scope="session")
def pipeline():
    return Pipeline.load("lidar")
