# Every target sets up what it needs in a local virtual environment.
PYTHON ?= python3
VENV ?= .venv
RUN = $(VENV)/bin/python
SANITIZED = build/sanitized
export PATH := $(abspath $(VENV))/bin:$(PATH)
# An editable install, without pip's second compilation of the kernels.
DEPENDENCIES = import tomllib; print(*tomllib.load(open('pyproject.toml', 'rb'))['project']['dependencies'])
LINK = import os, sysconfig; open(sysconfig.get_path('purelib') + '/fastpet.pth', 'w').write(os.getcwd())
INCLUDES = import numpy, sysconfig; print('-Ifastpet/_engine/vectors', '-I' + numpy.get_include(), '-I' + sysconfig.get_path('include'))

.PHONY: demo test test-arm test-windows lint clang docs sanitize bench build

demo: build
	$(RUN) examples/demo.py

test: build $(VENV)/.test
	$(RUN) -m pytest -q -n auto --maxprocesses 4

test-arm test-windows: build
	tests/other_platform.sh $(subst test-,,$@)

lint: $(VENV)/.lint
	$(RUN) -m ruff check .
	$(RUN) -m ruff format --check .
	$(VENV)/bin/cython-lint $$(find fastpet -name '*.pyx' -o -name '*.px[di]')
	$(RUN) -m mypy

# macOS builds with clang and libc++, which refuse some code that GCC takes.
clang: build
	find build/cython -name '*.cpp' | xargs -P 4 -I FILE sh -c 'clang++ -std=c++17 -stdlib=libc++ -w \
	-fsyntax-only $$(case FILE in *avx2*) echo -march=haswell;; esac) $$0 FILE' "$$($(RUN) -c "$(INCLUDES)")"

docs: build $(VENV)/.docs
	$(RUN) -m sphinx -q -W --keep-going -j auto -c docs -d build/doctrees . build/site
	cp build/site/README.html build/site/index.html

# The tests again, on a separate build with bounds checks and GCC's sanitizers.
sanitize: $(VENV)/.test
	FASTPET_SANITIZE=1 $(RUN) setup.py -q build --build-base $(SANITIZED) --build-lib $(SANITIZED)/lib
	PYTHONPATH=$(CURDIR)/$(SANITIZED)/lib PYTHONSAFEPATH=1 PYTHONMALLOC=malloc \
	LD_PRELOAD="$$(gcc -print-file-name=libasan.so) $$(gcc -print-file-name=libstdc++.so)" \
	ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 \
	$(RUN) -m pytest -q -n auto --maxprocesses 4 --capture=sys

# Adds the peers that the scripts in bench/ compare with.
bench: build $(VENV)/.bench

build: $(VENV)/.installed
	$(RUN) setup.py -q build_ext --inplace

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(RUN) -m pip install -q "pip>=25.1"
	$(RUN) -m pip install -q --group build $$($(RUN) -c "$(DEPENDENCIES)")
	$(RUN) -c "$(LINK)"
	touch $@

$(VENV)/.test $(VENV)/.lint $(VENV)/.docs $(VENV)/.bench: $(VENV)/.installed
	$(RUN) -m pip install -q --group $(subst .,,$(@F))
	touch $@
