from pathlib import Path

from setuptools import find_packages, setup

NODES = "pipeline", "upsample", "segment"
SHARE = "share/pc_perception"
SHARED = "config", "launch", "models"

setup(
    name="pc_perception",
    version="0.1.0",
    description="Densifies point clouds and gives every point a class and an object id, on a CPU.",
    license="Apache-2.0",
    python_requires=">=3.10",
    packages=find_packages(include=["pc_perception", "pc_perception.*", "cuda_ext"]),
    install_requires=[
        "charset-normalizer>=3",  # for trimesh, on meshes whose comments are not UTF-8
        "matplotlib>=3.7",
        "mcap>=1.2",
        "numba>=0.60",
        "numpy>=1.26",
        "pypcd4>=1.4",
        "pyyaml>=5.4",
        "rosbags>=0.11",
        "rtree>=1.0",  # for trimesh's distances to a mesh
        "safetensors>=0.4",
        "scipy>=1.13",
        "threadpoolctl>=3.1",
        "torch>=2.11",
        "tqdm>=4.60",
        "trimesh>=4.6",
    ],
    extras_require={"bench": ["fpsample", "open3d", "pykdtree", "pypatchworkpp", "scikit-learn"]},
    data_files=[
        ("share/ament_index/resource_index/packages", ["resource/pc_perception"]),
        (SHARE, ["package.xml"]),
        *((f"{SHARE}/{name}", [str(path) for path in Path(name).glob("*.*")]) for name in SHARED),
    ],
    entry_points={
        "console_scripts": [
            "pc-perception = pc_perception.cli:main",
            "open_rviz = pc_perception.ros.rviz:main",
            *(f"{node} = pc_perception.cli.node:executable" for node in NODES),
        ]
    },
)
