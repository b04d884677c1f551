export CGO_ENABLED ?= 0

MODULE := github.com/punt/punt

.PHONY: build run test lint generate

build:
	go build -o bin/punt ./cmd/punt

run: build
	bin/punt demo

test:
	go test ./...

lint:
	go vet ./...
	golangci-lint run

# Needs protoc, protoc-gen-go v1.36.12 and protoc-gen-go-grpc v1.6.2 on PATH.
generate:
	protoc --go_out=. --go_opt=module=$(MODULE) --go-grpc_out=. --go-grpc_opt=module=$(MODULE) fsm/pb/*.proto rpc/peerpb/*.proto
