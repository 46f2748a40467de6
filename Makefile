IN_VENV := . .venv/bin/activate &&

.PHONY: setup demo test lint docs
setup: .venv/.ready

.venv/.ready: scripts/setup.sh setup.py $(wildcard requirements/* pc_perception_msgs/msg/*)
	scripts/setup.sh
	touch $@

demo: setup
	$(IN_VENV) ROS_AUTOMATIC_DISCOVERY_RANGE=LOCALHOST pc-perception demo

test: setup
	$(IN_VENV) pytest

lint: setup
	$(IN_VENV) ruff check && ruff format --check && mypy

docs: setup
	$(IN_VENV) python scripts/parameters_page.py > docs/parameters.md
