# An image of the `pawl` command. docs/guides/team.md shows how to run it.
#   docker build --file Containerfile --tag pawl .

FROM docker.io/library/rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo build --release --locked --bin pawl

FROM docker.io/library/debian:bookworm-slim
# Debian drops a version from its mirrors once it is replaced, so none is pinned.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --no-create-home pawl \
    && install --directory --owner pawl --group pawl --mode 700 /etc/pawl/.pawl
COPY --from=build /source/target/release/pawl /usr/local/bin/pawl

# Mount the folder of pawl.toml here, and a volume at /etc/pawl/.pawl.
WORKDIR /etc/pawl
USER 10001:10001
EXPOSE 7295
ENTRYPOINT ["pawl"]
CMD ["serve", "--listen", "0.0.0.0:7295"]
