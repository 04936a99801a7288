# docker build --file deploy/Dockerfile --tag countersign:dev .
FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --locked --release --package countersign-operator && cp target/release/countersign-operator /

FROM gcr.io/distroless/cc-debian12
COPY --from=build /countersign-operator /
USER 65532:65532
ENTRYPOINT ["/countersign-operator"]
