export CGO_ENABLED ?= 0

MODULE := github.com/punt/punt

.PHONY: build run test jepsen soak bench lint lint-js generate

build:
	go build -o bin/punt ./cmd/punt

run: build
	bin/punt demo

test:
	go test ./...
	@command -v chromium >/dev/null || echo "The browser tests were skipped: there is no chromium on PATH."

# BENCH chooses among the benchmarks, and BENCHFLAGS is for them: docs/performance.md lists both.
bench:
	go test ./cluster-test/bench -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 0 $(BENCHFLAGS)

# Random faults for TIME, on each of SEEDS clusters, JOBS at a time. SEED is the first seed; 0 picks one.
SEED ?= 0
SEEDS ?= 1
TIME ?= 30s
RATE ?= 2000
JOBS ?= 1
jepsen:
	go test ./cluster-test -run '^TestRandom$$' -v -count=1 -timeout=0 -parallel=$(JOBS) -seed=$(SEED) -seeds=$(SEEDS) -time=$(TIME) -rate=$(RATE)

soak:
	$(MAKE) jepsen SEEDS=20 TIME=90s

lint:
	go vet ./...
	golangci-lint run

lint-js:
	npm ci --prefix .ci/js --no-audit --no-fund --loglevel=error
	.ci/js/node_modules/.bin/eslint --config .ci/js/eslint.config.js --no-error-on-unmatched-pattern node cluster-test
	.ci/js/node_modules/.bin/tsc --project .ci/js

# Needs protoc, protoc-gen-go v1.36.12 and protoc-gen-go-grpc v1.6.2 on PATH.
generate:
	protoc --go_out=. --go_opt=module=$(MODULE) --go-grpc_out=. --go-grpc_opt=module=$(MODULE) fsm/pb/*.proto rpc/peerpb/*.proto
