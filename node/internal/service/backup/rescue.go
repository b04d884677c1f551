package backup

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/punt/punt/fsm/meta"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/shard"
	"github.com/punt/punt/fsm/topology"
	"github.com/punt/punt/node/internal/db/datadir"
)

// rescueCacheBytes is the size of the block cache that all the replicas of a rescue share.
const rescueCacheBytes = 128 << 20

// Rescued says what a backup of stopped nodes was made from.
type Rescued struct {
	// Copies are the replicas that were used, in order of group.
	Copies []Copy `json:"copies"`
	// Notes name the replicas that could not be read, and the slots of which only an earlier copy was left.
	Notes []string `json:"notes,omitempty"`
}

// Rescue writes a backup from the data directories of stopped nodes, and does not change them. It copies their replicas
// into a temporary directory under scratch, brings each copy up to the end of its log, and takes each slot from the
// newest copy that has it. It writes nothing unless every slot is in some copy.
func Rescue(ctx context.Context, dirs []string, scratch string, to io.Writer) (*Rescued, error) {
	scratch, err := os.MkdirTemp(scratch, ".punt-rescue")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	r := &rescue{scratch: scratch, blocks: pebble.NewCache(rescueCacheBytes)}
	defer r.close()
	for i, dir := range dirs {
		if err := r.add(ctx, dir, strconv.Itoa(i)); err != nil {
			return nil, err
		}
	}
	// The meta group has the lowest number, so this puts its newest replica first.
	slices.SortStableFunc(r.survivors, newestFirst)
	if len(r.survivors) == 0 || r.survivors[0].meta == nil || r.survivors[0].meta.State().Revision == 0 {
		return nil, r.lacking("the meta group")
	}
	state := r.survivors[0].meta.State()
	if err := r.choose(state); err != nil {
		return nil, err
	}
	var links uint64
	for i, s := range r.survivors {
		if i == 0 || s.Slots > 0 {
			r.Copies = append(r.Copies, s.Copy)
		}
		if s.Slots > 0 {
			links += s.shard.Summary().Links
		}
	}
	return &r.Rescued, write(ctx, to, headOf(state, time.Now(), links), r, nil)
}

// rescue is the source of a backup of stopped nodes. Where a source names a group, a rescue gives the index of a survivor,
// since different slots of one group may come from different replicas.
type rescue struct {
	Rescued
	scratch string
	blocks  *pebble.Cache
	// cluster is the ID of the cluster that the directories so far belong to.
	cluster   string
	survivors []*survivor
	// chosen holds, for each slot, the index of the survivor with its newest copy.
	chosen [topology.Slots]uint32
}

func (r *rescue) close() {
	for _, s := range r.survivors {
		_ = s.store.Close() // The copy is about to be deleted.
	}
	r.blocks.Unref()
}

// add opens a copy of each replica in a data directory, under a label that no other directory has. A replica that cannot
// be read gets a note, since another node may have a good one.
func (r *rescue) add(ctx context.Context, path, label string) error {
	dir, err := datadir.Inspect(vfs.Default, path)
	if err != nil {
		return err
	}
	defer dir.Close()
	switch {
	case dir.Cluster() == "":
		return fmt.Errorf("the node in %s never joined a cluster; leave it out", path)
	case r.cluster != "" && r.cluster != dir.Cluster():
		return fmt.Errorf("%s belongs to cluster %s, and the directories before it to %s; give those of one cluster", path, dir.Cluster(), r.cluster)
	}
	r.cluster = dir.Cluster()
	replicas, err := os.ReadDir(dir.GroupsDir())
	if err != nil {
		return err
	}
	for _, replica := range replicas {
		group, err := strconv.ParseUint(replica.Name(), 10, 32)
		if err != nil {
			continue
		}
		from, to := filepath.Join(dir.GroupsDir(), replica.Name()), filepath.Join(r.scratch, label, replica.Name())
		switch s, err := revive(ctx, Copy{Group: uint32(group), Dir: path}, dir.Expected(uint32(group)), from, to, r.blocks); {
		case ctx.Err() != nil && s == nil:
			return ctx.Err()
		case datadir.IsFull(err):
			return fmt.Errorf("copying %s: %w; a rescue needs as much free space as the data directories take", from, err)
		case err != nil:
			r.Notes = append(r.Notes, fmt.Sprintf("%s cannot be read, and was left out: %v", from, err))
		case s != nil:
			r.survivors = append(r.survivors, s)
			if s.unreadLog != nil {
				r.Notes = append(r.Notes, fmt.Sprintf("the log of %s cannot be read, so only its store was used, which may lack its last second of writes: %v", from, s.unreadLog))
			}
		}
	}
	return nil
}

// choose decides which survivor each slot is taken from, and fails if some slot is in none.
func (r *rescue) choose(state *meta.State) error {
	// lost has, for each slot that no survivor holds, the group that should own it.
	var lost []uint32
	outdated := 0
	for slot, owner := range state.Cluster.Slots {
		newest, found := r.newestCopy(uint32(slot))
		if !found {
			lost = append(lost, owner)
			continue
		}
		r.chosen[slot] = uint32(newest)
		s := r.survivors[newest]
		s.Slots++
		if s.Group != owner && !movingTo(state.Cluster, uint32(slot), s.Group) {
			outdated++
		}
	}
	if n := len(lost); n > 0 {
		slices.Sort(lost)
		return r.lacking(fmt.Sprintf("%d of the %d slots, of groups %v", n, topology.Slots, slices.Compact(lost)))
	}
	if outdated > 0 {
		r.Notes = append(r.Notes, fmt.Sprintf("%d slots were found in another group than the meta group names, so they may lack what was written after a move", outdated))
	}
	return nil
}

// newestCopy returns the index of the survivor that has the newest whole copy of a slot.
//
// Of one group's replicas, only the newest that has the slot is considered, since an older one may hold entries that a
// later leader overwrote. Of different groups, the one that the slot moved to last wins, which Generation tells. The slot
// table in meta cannot decide that, because it changes only after the slot has changed hands.
func (r *rescue) newestCopy(slot uint32) (index int, found bool) {
	var newest uint64
	// The survivors are sorted by group, and within a group from newest to oldest.
	considered := uint32(topology.Meta)
	for i, s := range r.survivors {
		if s.shard == nil || s.Group == considered {
			continue
		}
		generation := s.shard.Generation(slot)
		if generation > 0 {
			considered = s.Group
		}
		if generation > newest {
			newest, index = generation, i
		}
	}
	return index, newest > 0
}

func movingTo(c *pb.Cluster, slot, group uint32) bool {
	return slices.ContainsFunc(c.Moves, func(m *pb.Move) bool { return m.To == group && slices.Contains(m.Slots, slot) })
}

// lacking returns the error for a rescue that cannot go on. It includes the notes, which may say why something is missing.
func (r *rescue) lacking(what string) error {
	lines := append([]string{"these directories lack " + what + "; add the data directories of more nodes"}, r.Notes...)
	return errors.New(strings.Join(lines, "; "))
}

// GroupOf implements source.
func (r *rescue) GroupOf(slot uint32) uint32 { return r.chosen[slot] }

// ReadGroup implements source.
func (r *rescue) ReadGroup(ctx context.Context, survivor uint32, q *pb.Query) (*pb.Answer, error) {
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	// The nodes may have stopped in the middle of a move, when one group had given a slot up and no other had taken it.
	q.GetExport().Released = true
	page, err := r.survivors[survivor].shard.Query(q)
	// A link that is merely missing may be in a newer copy of its group, so even a done claim needs proof of the erasure.
	for _, record := range page.GetRecords() {
		if err == nil && record.Claim.GetLink().GetUrl() != "" {
			err = scrubIfErased(ctx, r.read, record.Claim)
		}
	}
	return page, err
}

// read answers a query about one link or claim from the newest copy of its slot.
func (r *rescue) read(_ context.Context, q *pb.Query) (*pb.Answer, error) {
	slot, _ := shard.QuerySlot(q)
	return r.survivors[r.chosen[slot]].shard.QueryReleased(q)
}
