FROM --platform=$BUILDPLATFORM golang:1.26-alpine AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY cmd cmd
COPY internal internal
ARG TARGETOS TARGETARCH
ARG VERSION=dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -ldflags "-s -w -X main.version=$VERSION" -o /out/helmbot ./cmd/bot

FROM alpine:3.22
# The mounted checkout belongs to another user, which git refuses unless told.
RUN apk add --no-cache ca-certificates git openssh-client \
    && adduser -D -u 65532 helmbot \
    && git config --system --add safe.directory '*'
COPY --from=build /out/helmbot /usr/local/bin/helmbot
USER 65532:65532
WORKDIR /workspace
ENTRYPOINT ["helmbot"]
