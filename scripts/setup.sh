#!/usr/bin/env bash
# Builds .venv and both ROS packages: on the sourced ROS if there is one, and on wheels if not.
set -eo pipefail
cd "$(dirname "$0")/.."
venv=$PWD/.venv
newest=$(cat .python-version) # that rclpy has wheels for

if [ -x "$venv/bin/python" ]; then
  python=$(realpath "$venv/bin/python")
elif [ -n "$PYTHON" ]; then
  python=$PYTHON
elif [ -z "$ROS_DISTRO" ] && "python$newest" -V &>/dev/null; then
  python=python$newest
else
  # A sourced ROS is built for the machine's own Python, which pyenv hides inside this folder.
  python=$(cd / && python3 -c 'import sys; print(sys.executable)')
fi
if [ -z "$ROS_DISTRO" ]; then
  "$python" -c "
import sys
if sys.version_info[:2] > (${newest/./, }):
    sys.exit('rclpy has no wheels for this Python. Install python$newest, and delete any .venv.')"
fi

has_build_tools() {
  command -v g++ && command -v cmake && "$python" -c '
import ensurepip, pathlib, sysconfig
assert pathlib.Path(sysconfig.get_path("include"), "Python.h").exists()'
}
if ! has_build_tools &>/dev/null; then
  echo "Installing a compiler, CMake and Python's headers."
  sudo=$([ "$(id -u)" = 0 ] || echo sudo)
  $sudo apt-get update
  $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
    build-essential cmake python3-dev python3-venv
fi

# Creating the environment again also rewrites its activate script, which is extended below.
if [ -n "$ROS_DISTRO" ]; then
  "$python" -m venv --system-site-packages "$venv"
  "$venv/bin/pip" install -r requirements/base.txt -e .
else
  "$python" -m venv "$venv"
  "$venv/bin/pip" install -r requirements/base.txt -r requirements/ros-wheels.txt -e .
  # The wheels' CMake files name the include folders of the machine that built them.
  includes=$("$venv/bin/python" -c '
import numpy, sysconfig
print(sysconfig.get_path("include"), numpy.get_include(), sep=";")')
  sed -i "s|\"/opt/python/[^\"]*\"|\"$includes\"|" "$venv"/share/*/cmake/*generator_pyExport.cmake
  echo "export AMENT_PREFIX_PATH=\"$venv\"" >>"$venv/bin/activate"
  export CMAKE_PREFIX_PATH=$venv
fi

source "$venv/bin/activate"
python -m colcon --log-base "$venv/ros/log" build --base-paths . pc_perception_msgs \
  --build-base "$venv/ros/build" --install-base "$venv/ros/install" --symlink-install \
  --cmake-args -DBUILD_TESTING=OFF "-DPython3_EXECUTABLE=$venv/bin/python" --no-warn-unused-cli
echo ". \"$venv/ros/install/setup.sh\"" >>"$venv/bin/activate"
