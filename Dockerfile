FROM --platform=$BUILDPLATFORM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
RUN --mount=type=cache,target=/root/.cache/go-build \
    CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -tags=kustomize_disable_go_plugin_support -trimpath -ldflags='-s -w' -o /out/backflow ./cmd/backflow

# The operator runs no program but itself, and writes no file.
# task dist makes this image without Docker, and a test in release/image compares the two.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/backflow /backflow
COPY LICENSE /
USER 65532:65532
ENTRYPOINT ["/backflow"]
CMD ["operator"]
