SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.PHONY: demo test lint unit e2e up down build bench chaos evals image dist generate
.NOTPARALLEL:
# An error's message says enough.
export RUST_LIB_BACKTRACE := 0

TARGET := $(or $(CARGO_TARGET_DIR),target)
E2E := $(TARGET)/debug/e2e
# For `image` and `dist`.
PROFILE := release
SHIPPED := $(TARGET)/$(PROFILE:dev=debug)
# `$(call with,TOOL...) COMMAND` fetches the tools that are missing first.
with = tools=$$(e2e/scripts/tools.sh $(1)); export PATH="$$tools:$$PATH";

demo: build
	@$(E2E) demo

# Everything that CI runs.
test: lint unit e2e

lint:
	cargo fmt --all --check
	$(call with,helm) helm lint --quiet --strict charts/countersign
	$(call with,helm) deploy/render.sh | cmp -s - deploy/install.yaml || { echo 'deploy/install.yaml is out of date; run `make generate`'; false; }
	$(call with,shellcheck) shellcheck .ci/run operator/diagnose/tests/corpus/*.sh deploy/*.sh e2e/scripts/*.sh
	$(call with,actionlint) actionlint .github/workflows/*.yaml
	$(call with,promtool) promtool test rules e2e/alerts.yaml
	$(call with,cargo-deny) cargo deny --log-level error check bans licenses sources
	cargo clippy --locked --workspace --all-targets -- --deny warnings
	cargo clippy --locked --workspace --test scenarios -- --deny warnings

unit:
	cargo test --locked --workspace

# The scenarios whose names contain a word of ONLY, on the cluster that is up or else on a temporary one.
e2e: build
	$(call with,jq tmux) $(E2E) test $(ONLY)

# Starts a cluster that stays until `make down`, or puts the current build into it.
up: build
	$(E2E) up

down:
	$(E2E) down

# The same packages and features as `cargo test --workspace`, so that the dependencies are built once.
build:
	@scenarios=$$(cargo build --workspace --bins --test scenarios --message-format json-render-diagnostics | \
	  sed -n 's|.*"executable":"\([^"]*/scenarios-[^"]*\)".*|\1|p'); ln -sf "$$scenarios" $(TARGET)/debug/scenarios

chaos: build
	$(TARGET)/debug/chaos faults $(ARGS)
	$(TARGET)/debug/chaos soak

evals: build
	$(TARGET)/debug/evals $(ARGS)

# For example ARGS='--pods 1000 --wide'; ARGS=--help lists the options.
bench:
	cargo build --locked --profile $(PROFILE) --workspace --bin countersign-operator --bin kubectl-countersign --bin e2e
	$(call with,jq) $(SHIPPED)/e2e bench $(ARGS)

image:
	cargo build --locked --profile $(PROFILE) --workspace --bin countersign-operator --bin e2e
	$(SHIPPED)/e2e image $(SHIPPED)/countersign-operator $(TARGET)/countersign-image.tar

dist:
	cargo build --locked --profile $(PROFILE) --workspace --bin countersign-operator --bin kubectl-countersign --bin e2e
	rm -rf $(TARGET)/dist
	deploy/dist.sh platform $(SHIPPED) $(TARGET)/dist
	$(call with,helm) deploy/dist.sh finish $(TARGET)/dist

generate: build
	$(TARGET)/debug/crdgen
	$(TARGET)/debug/findings-page >docs/findings.md
	$(call with,helm) deploy/render.sh >deploy/install.yaml
