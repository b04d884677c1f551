package links

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/base/admission"
	"github.com/punt/punt/node/internal/db/route"
)

const (
	bulkTimeout = 25 * time.Second
	// bulkReads bounds the reads that one batch has under way.
	bulkReads = 64
)

// bulkContext bounds the writes of a batch, which go on if its client hangs up.
func bulkContext(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, release := outliveClient(ctx)
	ctx, cancel := context.WithTimeout(ctx, bulkTimeout)
	return ctx, func() { cancel(); release() }
}

// inBulk runs n jobs side by side, and waits for them all. A job's code reads and writes through via as if it were
// alone. But the writes go out in rounds: once every job has either asked for a write or ended, all those writes are
// sent together, in the order of the jobs. So a batch of links shares a few log entries.
func (s *Service) inBulk(ctx context.Context, n int, job func(ctx context.Context, i int, via shards)) {
	ctx, cancel := bulkContext(ctx)
	defer cancel()
	reads, bytesRead := semaphore.NewWeighted(bulkReads), new(atomic.Int64)
	running := make([]*bulkJob, n)
	for i := range running {
		via := &bulkJob{
			router: s.router, reads: reads, bytesRead: bytesRead,
			commands: make(chan *pb.Command, 1), outcomes: make(chan route.Outcome, 1),
		}
		running[i] = via
		go func() {
			defer close(via.commands)
			job(ctx, i, via)
		}()
	}
	for {
		var waiting []*bulkJob
		var commands []*pb.Command
		for _, via := range running {
			if command, ok := <-via.commands; ok {
				waiting, commands = append(waiting, via), append(commands, command)
			}
		}
		if len(waiting) == 0 {
			return
		}
		for i, outcome := range s.router.WriteAll(ctx, commands) {
			waiting[i].outcomes <- outcome
		}
		running = waiting
	}
}

// bulkJob is the shards that one job of inBulk is given.
type bulkJob struct {
	router Router
	reads  *semaphore.Weighted
	// bytesRead adds up the links that all the jobs have read, which the request must have the memory for.
	bytesRead *atomic.Int64
	// commands is closed when the job ends.
	commands chan *pb.Command
	outcomes chan route.Outcome
}

func (j *bulkJob) Write(_ context.Context, command *pb.Command) (*pb.Result, error) {
	j.commands <- command
	outcome := <-j.outcomes
	return outcome.Result, outcome.Err
}

func (j *bulkJob) Read(ctx context.Context, q *pb.Query) (*pb.Answer, error) {
	if err := j.reads.Acquire(ctx, 1); err != nil {
		return nil, notWritten(err)
	}
	defer j.reads.Release(1)
	answer, err := j.router.Read(ctx, q)
	if err != nil {
		return nil, err
	}
	if err := admission.Reply(ctx, int(j.bytesRead.Add(int64(proto.Size(answer.Link))))); err != nil {
		return nil, notWritten(err)
	}
	return answer, nil
}
