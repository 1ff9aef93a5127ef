# shellcheck shell=bash
# The one environment in which everything is built, so that no command makes another rebuild.
# `source scripts/env.sh` gives it to a plain `cargo` too, once `make` has run.

WEIR_CACHE=$HOME/.cache/weir
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$WEIR_CACHE/target}

if [[ -e $WEIR_CACHE/rocksdb/installed ]]; then
  export ROCKSDB_LIB_DIR=$WEIR_CACHE/rocksdb/lib
  if [[ ${RUSTFLAGS:-} != *"-rpath,$ROCKSDB_LIB_DIR"* ]]; then
    export RUSTFLAGS="${RUSTFLAGS:+$RUSTFLAGS }-Clink-arg=-Wl,-rpath,$ROCKSDB_LIB_DIR"
  fi
fi
