# Each target installs what it lacks and says so. Builds go to ~/.cache/weir/target, or to CARGO_TARGET_DIR.
.PHONY: run test cluster release crds

# Runs deploy/examples/orders.yaml in one process.
run:
	@scripts/run

# Every lint and test. `make test PARTS="clippy cargo"` runs some of them.
test:
	@scripts/test $(PARTS)

# Starts the test cluster, builds and loads the image, and installs the chart.
cluster:
	@scripts/deploy

# Optimised binaries, in release/ of the target folder.
release:
	@scripts/cargo build --locked --workspace --release

# Regenerates the CRD from the types in crds/src.
crds:
	@WEIR_WRITE_CRDS=1 scripts/cargo test --locked --workspace --lib the_committed_definitions_match_the_types
