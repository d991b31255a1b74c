#!/bin/sh
# Cross-compile the kernels, and run their tests under emulation: other_platform.sh arm|windows.
# Run it through make, from the project's root. docs/contributing.md lists what it needs.
set -eu
VERSION=3.11 # later ones call parts of Windows that Wine 8 lacks
ROOT=$PWD/build/$1
TESTS=${TESTS:-splits default_search ranks kernels routing estimates outputs boosting causal survival released_formats}
export FASTPET_EXAMPLES=4 # emulation is slow
FLAGS="-shared -std=c++17 -O2 -ffp-contract=off -fno-math-errno -fno-strict-aliasing -w"
FLAGS="$FLAGS -DNPY_NO_DEPRECATED_API=NPY_1_7_API_VERSION -Ifastpet/_engine/vectors"

case $1 in
arm)
    CONDA=linux-aarch64 SUFFIX=so EXTRA= AVX2=
    WHEELS="--platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64"
    COMPILE="aarch64-linux-gnu-g++ -fPIC -I$ROOT/python/include/python$VERSION" LINK=
    # With SVE, which is the default, NumPy's matrix products come out wrong under QEMU 7.
    RUN="qemu-aarch64 -cpu neoverse-n1 -L /usr/aarch64-linux-gnu $ROOT/python/bin/python"
    ;;
windows)
    # MinGW's GCC does not align the stack for AVX2, so the assembler must not count on that.
    AVX2="-mavx2 -mbmi -mbmi2 -mpopcnt -Wa,-muse-unaligned-vector-move"
    CONDA=win-64 SUFFIX=pyd EXTRA="colorama tzdata" WHEELS="--platform win_amd64"
    COMPILE="x86_64-w64-mingw32-g++ -DMS_WIN64 -I$ROOT/python/include"
    LINK="$ROOT/python/python$(echo $VERSION | tr -d .).dll -static"
    RUN="wine $ROOT/python/python.exe"
    export WINEPREFIX="$ROOT/wine" WINEDEBUG=-all
    export WINEDLLOVERRIDES="ucrtbase=n,b" # NumPy calls functions that Wine's own C library lacks
    mkdir -p "$ROOT" && winecfg -v win10
    ;;
esac

if [ ! -d "$ROOT/lib" ]; then
    micromamba create -qy -p "$ROOT/python" --platform $CONDA -c conda-forge python=$VERSION
    python -m pip install -q --target "$ROOT/lib" --python-version $VERSION $WHEELS \
        --only-binary :all: scikit-learn narwhals tqdm pytest hypothesis pandas pyarrow $EXTRA
fi

find fastpet tests -type f ! -name '*.so' ! -name '*.pyc' | xargs cp --parents -t "$ROOT/lib"
cp pyproject.toml "$ROOT/lib"
for source in $(find fastpet -name '*.pyx'); do
    module=${source%.pyx}
    OWN=
    case $module in *avx2) [ -n "$AVX2" ] && OWN=$AVX2 || continue ;; esac
    case $module in */wide_*) OWN="$OWN -DFASTPET_WIDE" ;; esac
    [ "$ROOT/lib/$module.$SUFFIX" -nt "$(ls "$module".*.so | head -1)" ] ||
        $COMPILE $FLAGS $OWN -I"$ROOT/lib/numpy/_core/include" "build/cython/$module.cpp" $LINK \
            -o "$ROOT/lib/$module.$SUFFIX"
done

# Wine needs pipes for its input and output, and the log keeps pytest's verdict.
cd "$ROOT/lib"
true | { $RUN -m pytest -q -o addopts= $(printf 'tests/test_%s.py ' $TESTS) 2>&1 && echo PASSED; } |
    tee ../log
tail -1 ../log | grep -qx PASSED
