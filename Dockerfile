# Compiles on the build platform for each target, so no emulation is needed. See `make image`.
FROM --platform=$BUILDPLATFORM golang:1.26-bookworm AS build
ARG BUILDARCH
ARG TARGETARCH
RUN apt-get update && apt-get install -y --no-install-recommends libssl-dev
RUN if [ "$TARGETARCH" != "$BUILDARCH" ]; then \
      case "$TARGETARCH" in \
        amd64) compiler=gcc-x86-64-linux-gnu ;; \
        arm64) compiler=gcc-aarch64-linux-gnu ;; \
        *) echo "unsupported architecture $TARGETARCH: use amd64 or arm64" >&2; exit 1 ;; \
      esac; \
      apt-get update && apt-get install -y --no-install-recommends "$compiler" "libc6-dev-$TARGETARCH-cross"; \
    fi
WORKDIR /src
COPY . .
# Empty for the chart's appVersion.
ARG VERSION
RUN --mount=type=cache,target=/go/pkg/mod --mount=type=cache,target=/root/.cache/go-build \
    tools/dist/product.sh /out "$TARGETARCH"

# The kubelet plugin loads the node's NVIDIA libraries, which need glibc.
# e2e/cmd/packimage does the same as this stage, for `make dist`.
FROM debian:bookworm-slim
# The operator calls clouds and external scalers over HTTPS.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/ /
