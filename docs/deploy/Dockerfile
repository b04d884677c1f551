# From the top of the repository: docker build -f docs/deploy/Dockerfile -t punt .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags '-s -w' -o /out/punt ./cmd/punt && mkdir /out/data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/punt /usr/bin/punt
# A new volume takes its owner from this directory.
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
# Client commands in the container find the admin key through this too.
ENV PUNT_DATA=/data
VOLUME /data
EXPOSE 8080 8081 7420
ENTRYPOINT ["/usr/bin/punt"]
CMD ["serve", "--name=punt", "--http=:8080", "--visits=:8081"]
