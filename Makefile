# Every target does its own set-up: system packages, the virtual environment, the build.

PYTHON ?= python3
# `make test EXTRA_GROUPS=torch` also runs the tests that need torch, a large download.
EXTRA_GROUPS ?=
CMAKE_FLAGS ?=
SANITIZERS ?= asan tsan
BENCHMARKS ?= pack_images pack_text tokenizer_files pack_chats random_rows huge_table many_shards \
              slice_arrays zarr_slices forecast_windows pack_cgns graphs loaders decode_images \
              cold_reads hub_parquet hub_streaming foreign_tokens whole_packing edits scale_out growth
FUZZ_SECONDS ?= 600
FUZZ_TARGETS ?=

venv := .venv
packages = $(shell $(venv)/bin/python -c 'import site; print(site.getsitepackages()[0])')
groups = $(addprefix $(venv)/group-,$(1))

.PHONY: build wheel demo docs test bench lint format sanitize fuzz clean
.NOTPARALLEL:

# Leaves the package and the command installed in .venv.
build: $(call groups,build) $(venv)/arrow
	cmake --preset release --log-level=WARNING $(CMAKE_FLAGS)
	cmake --build --preset release --target python_package
	cmake --install build/release --component python --prefix "$(packages)" >/dev/null
	ln -sfr "$(packages)/shardsmith/shardsmith" $(venv)/bin/shardsmith

# Leaves the source archive and a wheel in dist/.
wheel: $(call groups,wheel) $(venv)/arrow
	$(venv)/bin/python scripts/build-wheel $(CMAKE_FLAGS:-D%=-C cmake.define.%)

demo: build $(call groups,demo)
	$(venv)/bin/python examples/demo.py build/demo

# Rewrites the references, the output of the examples, and the README's picture of a report.
docs: demo $(call groups,test torch) $(venv)/transformers
	scripts/system-packages chromium
	$(venv)/bin/python scripts/write-references docs
	$(venv)/bin/python examples/sample_files.py build/samples
	for page in README.md docs/*.md; do \
	  PYTHONPATH=$$([ $$page != docs/frameworks.md ] || realpath $(venv)/transformers) \
	    $(venv)/bin/python scripts/run-examples --write build/samples $$page || exit; \
	done
	chromium --headless --no-sandbox --host-resolver-rules="MAP * ~NOTFOUND" --hide-scrollbars \
	  --window-size=1200,930 --screenshot=docs/report.jpg build/demo/dataset.html

test: build $(call groups,test $(EXTRA_GROUPS)) $(venv)/transformers
	scripts/system-packages chromium
	cmake --build --preset release
	ctest --preset release
	$(venv)/bin/python -m pytest --numprocesses auto --maxprocesses 8 --dist worksteal

bench: build $(call groups,bench torch)
	scripts/system-packages fio libavcodec59 libavdevice59 libavfilter8 libavformat59
	for name in $(BENCHMARKS); do \
	  $(venv)/bin/python benchmarks/$$name.py --work build/bench --report docs/performance.md || exit; \
	done
	$(venv)/bin/python benchmarks/chart.py docs/performance.md docs/ratios.svg

lint: build $(call groups,lint)
	scripts/lint

format: $(call groups,lint)
	git ls-files -z '*.cc' '*.h' | xargs -0 $(venv)/bin/clang-format -i
	$(venv)/bin/ruff format

sanitize: $(call groups,build) $(venv)/arrow
	for preset in $(SANITIZERS); do \
	  cmake --preset $$preset --log-level=WARNING && \
	  cmake --build --preset $$preset --target shardsmith_tests && \
	  ctest --preset $$preset --parallel $$(nproc) || exit; \
	done

fuzz: build $(call groups,test)
	scripts/system-packages clang-19 libclang-rt-19-dev llvm-19
	cmake --preset fuzz --log-level=WARNING
	cmake --build --preset fuzz
	$(venv)/bin/python tests/python/helpers/fuzz_inputs.py build/fuzz/inputs
	scripts/fuzz $(FUZZ_SECONDS) $(FUZZ_TARGETS)

clean:
	rm -rf build dist $(venv)

$(venv)/ready: scripts/system-packages
	scripts/system-packages
	$(PYTHON) -m venv $(venv)
	$(venv)/bin/pip install --quiet 'pip>=25.1'
	touch $@

$(venv)/arrow $(venv)/transformers: $(venv)/ready
	$(venv)/bin/pip install --quiet --upgrade --target $@ --group $(@F)
	touch $@

$(venv)/group-%: $(venv)/ready pyproject.toml
	$(venv)/bin/pip install --quiet --group build --group $*
	touch $@
