// Package pause lets a test hold a node at a named point. The points are added to the node by an overlay, the same in the
// sound node as in a broken one. They only delay, as a slow disk or scheduler might.
package pause

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// Variable names the directory of a node's points. Files hold their state, so that it outlasts a restart.
const Variable = "CLUSTER_TEST_PAUSES"

// Point is a place in the work of one group.
type Point string

// Each point comes just before what it names.
const (
	// Apply is giving committed entries to the state machine.
	Apply Point = "apply"
	// Store is writing entries to the log.
	Store Point = "store"
	// Sync is the disk's part of that.
	Sync Point = "sync"
	// Replicate is a leader's sending of entries. Heartbeats go on.
	Replicate Point = "replicate"
	// Campaign is asking for a pre-vote.
	Campaign Point = "campaign"
	// Confirm is asking the voters for their terms, in a read round whose index has been noted.
	Confirm Point = "confirm"
	// Intent is a leader's proposing of an edit.
	Intent Point = "intent"
	// Remove is a leader's proposing to remove a member.
	Remove Point = "remove"
	// Release is telling a move's source to give up its slots.
	Release Point = "release"
)

// Gate is one point of one group on one node.
type Gate struct {
	Dir   string
	Point Point
	Group uint32
}

func (g Gate) file() string { return filepath.Join(g.Dir, fmt.Sprint(g.Point, "-", g.Group)) }

// Shut holds whoever comes to the gate from now on.
func (g Gate) Shut() error { return os.WriteFile(g.file(), nil, 0o644) }

// Open lets them go on.
func (g Gate) Open() error { return os.Remove(g.file()) }

// Reached returns an error unless somebody has been held since Shut.
func (g Gate) Reached() error {
	info, err := os.Stat(g.file())
	if err == nil && info.Size() == 0 {
		err = errors.New("nobody has come to it")
	}
	return err
}

// At is the node's side. It returns once the gate is open, or with the error of ctx.
func At(ctx context.Context, point Point, group uint32) error {
	gate := Gate{os.Getenv(Variable), point, group}
	// Growing the file marks the gate as reached, and fails once the file is gone.
	for os.Truncate(gate.file(), 1) == nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}
