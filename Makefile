export CGO_ENABLED ?= 0

MODULE := github.com/punt/punt
CLIENTS := cluster-test/clients
# The directories whose npm packages the tests use.
NPM := $(CLIENTS) node/internal/front/web/testdata node/internal/service/visitor/testdata

.PHONY: build run test check race mutants bench jepsen soak damage fuzz fixture apidiff deb dist lint lint-js generate

build:
	go build -o bin/punt ./cmd/punt

run: build
	bin/punt demo --samples

# runtests is `go test`, followed by a list of the tests that were skipped, with their reasons. The browser's
# package starts first, since it is the longest and would otherwise run alone at the end.
test: $(if $(shell command -v npm),$(NPM:=/node_modules))
	go run ./cluster-test/internal/runtests -timeout 20m -p 3 ./node/internal/front/web ./...

# The quick loop. -short leaves out the tests that start processes or a browser. Package join is left out too, because its
# tests spend most of a minute forming clusters. Many tests mostly wait, so more packages run at once than there are cores.
check:
	go test -short -p 4 $$(go list ./... | grep -v /control/join$$)

%/node_modules: %/package-lock.json
	npm ci --prefix $* --ignore-scripts --no-audit --no-fund --loglevel=error

# By default, the packages whose tests run whole nodes or share state between goroutines. RACE=./node/... takes longer.
RACE ?= ./node $(addprefix ./node/internal/,base/admission base/batch control/join db/linkcache db/raftstore front/httpserver front/visit service/counts service/links) ./rpc/peer
race:
	CGO_ENABLED=1 go test -race -short -vet=off $(RACE)

# MUTANT chooses among the broken nodes, which docs/consistency.md lists. A SCALE above 2 suits a slow machine.
mutants:
	go test ./cluster-test/mutants -run 'TestCaught/$(MUTANT)' -count 1 -timeout 0 -v -mutants $(if $(SCALE),-time-scale $(SCALE))

# BENCH chooses among the benchmarks, and BENCHFLAGS is for them: docs/performance.md lists both.
bench:
	go test ./cluster-test/bench -run '^$$' -bench '$(or $(BENCH),.)' -benchtime 1x -timeout 0 $(BENCHFLAGS)

# Random faults for TIME, on each of SEEDS clusters, JOBS at a time. SEED is the first seed; 0 picks one.
SEED ?= 0
SEEDS ?= 1
TIME ?= 30s
RATE ?= 1000
JOBS ?= 1
# VISITS is the visits a second that go to the --visits ports, on top of RATE.
VISITS ?= 0
OPERATIONS ?= 0
jepsen soak:
	go test ./cluster-test -run '^TestRandom$$' -v -count=1 -timeout=0 -jobs=$(JOBS) -seed=$(SEED) -seeds=$(SEEDS) -time=$(TIME) \
		-rate=$(RATE) -visits=$(VISITS) -operations=$(OPERATIONS)

# A soak goes on past SEEDS until it has checked OPERATIONS, and its faults have damaged disks and mixed releases. One
# cluster at these rates keeps two cores busy, so raise JOBS only on a larger machine.
soak: OPERATIONS = 5000000
soak: SEEDS = 12
soak: TIME = 90s
soak: VISITS = 10000

# CASES stopped nodes, each with one damaged file. SEED is the first case's; 0 picks one.
CASES ?= 500
damage: JOBS = 6
damage:
	go test ./cluster-test/damage -run '^TestSweep$$' -v -count=1 -timeout=0 -parallel=$(JOBS) -jobs=$(JOBS) -seed=$(SEED) -cases=$(CASES)

# Runs each fuzz test whose PACKAGE:NAME matches FUZZ for FUZZTIME, one after another. An input that fails is saved in
# its package's testdata/fuzz. Commit it with the fix, and `make test` runs it from then on.
FUZZ ?= .
FUZZTIME ?= 20s
FUZZFLAGS ?=
fuzz:
	@failed=; for found in $$(grep -rEo --include='*_test.go' '^func Fuzz\w+' cmd fsm node rpc | sed 's|/[^/]*:func |:|' | grep -E '$(FUZZ)' | sort); do \
		echo "$$found"; \
		go test ./$${found%:*} -run '^$$' -fuzz "^$${found#*:}\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x $(FUZZFLAGS) || failed="$$failed $$found"; \
	done; \
	test -z "$$failed" || { echo "failed:$$failed"; exit 1; }

# Writes the fixtures of the newest format, in place of those that are there, and tests them. It needs gofakes3 on PATH.
FIXTURES = ./cluster-test/release ./fsm/shard ./node/internal/db/raftstore
fixture:
	go test $(FIXTURES) -run '^TestWriteFixture$$' -count=1 -write
	go test $(FIXTURES) -run '^(TestEveryFormatOpens|TestTheNewestFixture|TestFixture)' -count=1

# A release is named by its tag, such as v1.0.0. Debian needs a version to start with a digit.
VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --match 'v[0-9]*' 2>/dev/null)),0.0.0)
COMMIT ?= $(shell git describe --always --abbrev=40 --exclude '*' --dirty=-modified)
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64
RELEASEFLAGS ?= -trimpath
release = CGO_ENABLED=0 go build $(RELEASEFLAGS) -ldflags '-s -w -X main.version=$(VERSION) -X main.commit=$(COMMIT)'

deb:
	$(release) -o bin/deb/punt ./cmd/punt
	docs/packaging/deb.sh bin/deb/punt $(VERSION) dist

dist: deb $(PLATFORMS:%=archive-%)
	cd dist && sha256sum punt_$(VERSION)_* > SHA256SUMS

archive-%: name = punt_$(VERSION)_$(subst -,_,$*)
archive-%:
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(word 2,$(subst -, ,$*)) $(release) -o bin/$(name)/punt ./cmd/punt
	cp LICENSE README.md bin/$(name)
	mkdir -p dist
	tar -C bin --owner=0 --group=0 --numeric-owner -czf dist/$(name).tar.gz $(name)

lint:
	go vet ./...
	golangci-lint run

# Fails if rpc/api, rpc/client or node would break a program that was written against the first release.
apidiff:
	.ci/apidiff

lint-js: $(CLIENTS)/node_modules
	npm ci --prefix .ci/js --no-audit --no-fund --loglevel=error
	.ci/js/node_modules/.bin/eslint --config .ci/js/eslint.config.js --no-error-on-unmatched-pattern node cluster-test
	.ci/js/node_modules/.bin/tsc --project .ci/js
	.ci/js/node_modules/.bin/tsc --project $(CLIENTS)

# Needs protoc, protoc-gen-go v1.36.12 and protoc-gen-go-grpc v1.6.2 on PATH.
generate:
	protoc --go_out=. --go_opt=module=$(MODULE) --go-grpc_out=. --go-grpc_opt=module=$(MODULE) fsm/pb/*.proto rpc/peerpb/*.proto
