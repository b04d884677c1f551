package clustertest

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/punt/punt/cluster-test/internal/faults"
	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/cluster-test/internal/jepsen"
	"github.com/punt/punt/cluster-test/internal/report"
	"github.com/punt/punt/fsm/store"
)

var (
	seedFlag       = flag.Uint64("seed", 0, "the first seed; 0 for a random one")
	seedsFlag      = flag.Uint64("seeds", 1, "how many seeds TestRandom runs")
	timeFlag       = flag.Duration("time", 0, "how long TestRandom plays faults for each seed; 0 skips it")
	rateFlag       = flag.Int("rate", 1000, "the operations that TestRandom sends a second")
	visitsFlag     = flag.Int("visits", 0, "the further visits that TestRandom sends a second, to the nodes' --visits ports")
	jobsFlag       = flag.Int("jobs", 1, "how many clusters TestRandom runs at once")
	operationsFlag = flag.Int("operations", 0, "makes TestRandom a soak, which adds seeds until it has checked this many operations")
)

const (
	scenarioRate = 150
	// A random run must check this share of the operations that it meant to send, and this share of its faults must bite.
	minCheckedShare = 0.05
	minBitShare     = 0.5
	// maxSoakSeeds ends a soak that cannot get what it lacks, as in a copy whose history has no first release.
	maxSoakSeeds = 100
)

func firstSeed() uint64 {
	if *seedFlag != 0 {
		return *seedFlag
	}
	return 1 + rand.Uint64N(1e9)
}

// scenario plays each step in turn on one cluster, and lets it settle in between. A step is faults that are up together.
func scenario(t *testing.T, name string, cluster harness.Options, steps ...[]string) {
	t.Run(name, func(t *testing.T) {
		t.Parallel()
		run := jepsen.Start(t, jepsen.Options{Cluster: cluster, Seed: firstSeed(), Rate: scenarioRate, Feed: true})
		for _, step := range steps {
			var list []faults.Fault
			for _, name := range step {
				list = append(list, faults.Named(name))
			}
			run.Play(list...)
			run.Settle()
		}
		run.Finish()
	})
}

// TestFault plays each fault by itself. Snapshots are so frequent that a node which falls behind needs one.
func TestFault(t *testing.T) {
	slow(t)
	for _, fault := range faults.All() {
		scenario(t, fault.Name, harness.Options{Groups: 2, SnapshotEvery: 32}, []string{fault.Name})
	}
}

// TestFiveNodes has two nodes with no replica of each shard group.
func TestFiveNodes(t *testing.T) {
	slow(t)
	five := harness.Options{Nodes: 5, Groups: 2, SnapshotEvery: 64}
	scenario(t, "network", five, []string{"split"}, []string{"bridge"}, []string{"isolate-lease-holder"})
	scenario(t, "process", five, []string{"pause-leader"}, []string{"kill-majority"})
}

func TestChanges(t *testing.T) {
	slow(t)
	three := harness.Options{Groups: 2, SnapshotEvery: 64}
	scenario(t, "join-and-remove", three, []string{"join", "flap"}, []string{"remove-live", "delay"})
	scenario(t, "remove-dead-and-replace", harness.Options{Nodes: 4, Groups: 2, SnapshotEvery: 64}, []string{"remove-dead"}, []string{"replace"})
	scenario(t, "slots-there-and-back", three, []string{"add-group", "isolate-lease-holder"}, []string{"remove-group", "crash-loop"})
}

func TestDamage(t *testing.T) {
	slow(t)
	three := harness.Options{Groups: 2, SnapshotEvery: 64}
	scenario(t, "running", three, []string{"damage-running"})
	scenario(t, "torn-logs", three, []string{"torn-log-one"}, []string{"torn-log-all"})
}

// TestRandom is `make jepsen` and `make soak`.
func TestRandom(t *testing.T) {
	if *timeFlag == 0 {
		t.Skip("`make jepsen` runs it")
	}
	var mu sync.Mutex
	var totals report.Totals
	var started uint64
	first, began := firstSeed(), time.Now()
	nextSeed := func() (seed uint64, needed bool) {
		mu.Lock()
		defer mu.Unlock()
		// A seed that -run has left out adds nothing to the totals, and must not keep a soak going for ever.
		needed = started < *seedsFlag || totals.Seeds > 0 && started < maxSoakSeeds && !t.Failed() && soakLacks(totals, *operationsFlag) != nil
		if needed {
			started++
		}
		return first + started - 1, needed
	}
	var jobs sync.WaitGroup
	for range *jobsFlag {
		jobs.Go(func() {
			for seed, needed := nextSeed(); needed; seed, needed = nextSeed() {
				t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
					result := randomRun(t, seed, *timeFlag)
					mu.Lock()
					defer mu.Unlock()
					totals.Add(result)
				})
			}
		})
	}
	jobs.Wait()
	t.Logf("the faults by kind:\n%s", totals.FaultTable())
	t.Logf("total after %v from SEED=%d: %v", time.Since(began).Round(time.Second), first, totals)
	if lacks := soakLacks(totals, *operationsFlag); lacks != nil {
		t.Errorf("the soak lacks %s", strings.Join(lacks, ", "))
	}
}

// soakLacks returns what some runs still need to be a soak of so many operations. With 0, they are not meant to be one.
func soakLacks(totals report.Totals, operations int) (lacks []string) {
	if operations == 0 {
		return nil
	}
	if totals.Checked < operations {
		lacks = append(lacks, fmt.Sprint(operations-totals.Checked, " operations"))
	}
	for _, fault := range []string{"damage-running", "torn-log-one", "torn-log-all", "swap-release", "upgrade"} {
		if totals.ByFault[fault].Bit == 0 {
			lacks = append(lacks, "the fault "+fault)
		}
	}
	return lacks
}

func TestASoakNeedsItsOperationsAndFaults(t *testing.T) {
	var totals report.Totals
	play := func(checked int, windows ...report.Window) []string {
		totals.Add(report.Run{Checked: checked, Windows: windows}.Totals())
		return soakLacks(totals, 100)
	}
	lacks := play(60, report.Window{Fault: "swap-release", Bit: true}, report.Window{Fault: "upgrade", Bit: true},
		report.Window{Fault: "torn-log-one", Bit: true}, report.Window{Fault: "torn-log-all", Bit: true}, report.Window{Fault: "damage-running"})
	if want := []string{"40 operations", "the fault damage-running"}; !slices.Equal(lacks, want) {
		t.Errorf("it lacks %q, want %q", lacks, want)
	}
	if lacks := play(40, report.Window{Fault: "damage-running", Bit: true}); lacks != nil || totals.Faults != 6 || totals.Bit != 5 {
		t.Errorf("it lacks %q, after %v", lacks, totals)
	}
}

func randomRun(t *testing.T, seed uint64, length time.Duration) report.Totals {
	random := rand.New(rand.NewPCG(seed, 0))
	cluster := harness.Options{Nodes: 3 + 2*int(seed%2), Groups: 1 + random.IntN(3), SnapshotEvery: 16 << (2 * random.IntN(4))}
	switch mixed := seed%3 == 0; {
	case mixed && harness.HasFirstRelease():
		cluster.Release = harness.FirstRelease
	case mixed:
		t.Log("the releases are not mixed, since this copy's history lacks the first one")
	}
	t.Logf("%d nodes of %v, %d shard groups, a snapshot every %d entries", cluster.Nodes, cluster.Release, cluster.Groups, cluster.SnapshotEvery)
	run := jepsen.Start(t, jepsen.Options{
		Cluster: cluster, Seed: seed, Rate: *rateFlag, MoreVisits: *visitsFlag, Feed: cluster.Release == harness.ThisRelease,
		Keep: true, Brief: *operationsFlag > 0,
	})
	run.PlayRandom(length)
	run.Settle()
	run.Await("the cluster has the newest format", func() error { return run.AtFormat(store.Format) })
	totals := run.Finish()
	tooFew := func(checked, rate int) bool {
		return float64(checked) < minCheckedShare*float64(rate)*totals.Time.Seconds()
	}
	if tooFew(totals.Checked-totals.PortVisits, *rateFlag) || tooFew(totals.PortVisits, *visitsFlag) {
		t.Errorf("too few operations were answered to prove anything")
	}
	if float64(totals.Bit) < minBitShare*float64(totals.Faults) {
		t.Errorf("too few faults bit to prove anything")
	}
	return totals
}
