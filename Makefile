# Needs Python 3.11 or later, make, and a C++ compiler. Everything is installed into .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest -q --numprocesses auto --maxprocesses 4
SOURCES := pyproject.toml setup.py MANIFEST.in \
	$(shell find procab -type f -not -name '*.pyc' -not -name '*.so')
MODEL := build/simulated-town.procab
REPORT := build/simulated-town.html
CHECKED := build/checked/site
KERNEL_TESTS := tests/test_checked_build.py tests/model tests/games/test_equilibria.py \
	tests/core/paths tests/network tests/matching tests/predict tests/traces/test_segment.py \
	tests/analysis/evaluate/test_planning.py tests/analysis/evaluate/test_counting.py \
	--ignore tests/predict/forecast/test_forecast.py

.PHONY: demo test test-checked lint docs bench clean

demo: $(VENV)/installed
	@echo "The town, its drivers and their GPS logs are simulated."
	@mkdir -p $(dir $(MODEL))
	$(BIN)/procab fit data/train.csv --map data/map.osm.pbf -o $(MODEL)
	$(BIN)/procab predict-route $(MODEL) data/queries.csv --format table -q
	$(BIN)/procab predict-destination $(MODEL) data/under-way.csv --format table -q
	$(BIN)/procab predict-turn $(MODEL) data/under-way.csv --format table -q
	$(BIN)/procab explain $(MODEL) --format table
	$(BIN)/procab evaluate $(MODEL) data/test.csv --format table -q
	$(BIN)/procab report $(MODEL) data/test.csv --trips 20 -o $(REPORT) -q
	@echo "Open $(REPORT) in a browser."

# The tests run against the installed package, as users will have it.
test: $(VENV)/installed $(VENV)/test-tools
	$(PYTEST)

# The tests that reach the kernels, against a second build in which every index is checked.
test-checked: $(CHECKED)/installed $(VENV)/test-tools
	PROCAB_BOUNDSCHECK=1 PYTHONPATH=$(abspath $(CHECKED)) $(PYTEST) $(KERNEL_TESTS)

# mypy reads the types of the optional libraries, which come with the test tools.
lint: $(VENV)/linters $(VENV)/test-tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# The manual and the reference from the docstrings, as a site with a search. A broken link fails it.
docs: $(VENV)/doc-tools
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --conf-dir docs . build/site
	cp build/site/README.html build/site/index.html
	@echo "Open build/site/index.html in a browser."

# DATA is a folder with porto/ and san-francisco/; PEERS, if given, a Python with osrm-bindings;
# and RELEASE, if given, the procab command of an earlier release.
bench: $(VENV)/installed $(VENV)/test-tools
	$(if $(DATA),$(BIN)/python benchmarks/speed.py $(DATA) $(if $(PEERS),--peers $(PEERS)))
	$(if $(RELEASE),$(BIN)/python benchmarks/releases.py $(DATA) $(RELEASE))
	$(if $(DATA),$(BIN)/python benchmarks/small_fleet.py $(DATA))
	$(if $(DATA),$(BIN)/python benchmarks/long_routes.py $(DATA))
	$(if $(DATA),$(BIN)/python benchmarks/updates.py $(DATA))
	$(if $(DATA),$(BIN)/python benchmarks/large_fit.py $(DATA) build/large-fleet)
	$(BIN)/python benchmarks/reading.py $(DATA) --tenfold
	$(BIN)/python benchmarks/demo.py
	$(BIN)/python benchmarks/growth.py
	$(BIN)/python benchmarks/growth.py --metropolis build/metropolis

clean:
	rm -rf $(VENV) build dist procab.egg-info

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# What is installed is the wheel built from the sdist, so a file that either lacks is missed here.
$(VENV)/installed: $(SOURCES) | $(BIN)/python
	rm -rf dist procab.egg-info
	$(BIN)/python -m pip install --quiet --upgrade build
	$(BIN)/python -m build --quiet --quiet
	$(BIN)/python -m pip uninstall --quiet --quiet --yes procab
	$(BIN)/python -m pip install --quiet dist/*.whl
	touch $@

$(VENV)/test-tools: pyproject.toml | $(VENV)/installed
	$(BIN)/python -m pip install --quiet "$$(ls dist/*.whl)[test]"
	touch $@

# Setuptools would otherwise ship modules that have since been deleted.
$(CHECKED)/installed: $(SOURCES) | $(VENV)/installed
	rm -rf $(CHECKED) build/checked/lib*
	PROCAB_BOUNDSCHECK=1 $(BIN)/python -m pip install --quiet --no-deps --target $(CHECKED) .
	touch $@

$(VENV)/linters: pyproject.toml | $(VENV)/installed
	$(BIN)/python -m pip install --quiet "$$(ls dist/*.whl)[lint]"
	touch $@

$(VENV)/doc-tools: pyproject.toml | $(VENV)/installed
	$(BIN)/python -m pip install --quiet "$$(ls dist/*.whl)[docs]"
	touch $@
