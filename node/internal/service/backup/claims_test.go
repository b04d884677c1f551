package backup

import (
	"bytes"
	"testing"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/fsm/topology"
	file "github.com/punt/punt/rpc/backup"
)

func (n *oneNode) claim(key string) *pb.Claim {
	answer, err := n.shard.Query(&pb.Query{Kind: &pb.Query_GetClaim{GetClaim: &pb.GetClaim{Key: []byte(key)}}})
	check(n.t, err)
	return answer.Claim
}

func doneClaim(key string, l *pb.Link) *pb.Record {
	return &pb.Record{Claim: &pb.Claim{Key: []byte(key), Token: 1, Link: l, Done: true}}
}

func TestARestoredClaimIsDoneOnlyIfItsLinkIsThere(t *testing.T) {
	before, after, rival, tombstone := linkRecord("before", "url"), linkRecord("after", "url"), linkRecord("taken", "other"), linkRecord("deleted", "")
	rival.Link.Origin, tombstone.Link.Deleted = 2, true
	var backup bytes.Buffer
	w, err := file.NewWriter(&backup, file.Head{BackupHeader: &pb.BackupHeader{Settings: &pb.Settings{}}})
	check(t, err)
	check(t, w.Write(before))
	want := map[string]bool{"before": true, "after": true, "deleted": true, "missing": false, "taken": false}
	for code := range want {
		check(t, w.Write(doneClaim(code, linkRecord(code, "url").Link)))
	}
	// The claim of a reuse request stays done, since reopening it would bring back a code that may have been freed.
	check(t, w.Write(doneClaim("reuse", linkRecord("freed", "").Link)))
	want["reuse"] = true
	for _, record := range []*pb.Record{after, rival, tombstone} {
		check(t, w.Write(record))
	}
	check(t, w.Finish())

	n := newOneNode(t)
	_, err = n.restore(backup.Bytes())
	check(t, err)
	for key, done := range want {
		if claim := n.claim(key); claim == nil || claim.Done != done {
			t.Errorf("the claim %q is {%v}, want done to be %t", key, claim, done)
		}
	}
}

// The survivor's log has the done claim, but the link was in a group of which only an older copy is left.
func TestARescuedClaimWithoutItsLinkIsReopened(t *testing.T) {
	lost := doneClaim("key", linkRecord("lost", "url").Link)
	var backup bytes.Buffer
	_, err := Rescue(t.Context(), []string{crashedNode(t, "c1", 1, logs{1: {seedAll(), commandFor(lost)}})}, t.TempDir(), &backup)
	check(t, err)
	n := newOneNode(t)
	_, err = n.restore(backup.Bytes())
	check(t, err)
	if claim := n.claim("key"); claim == nil || claim.Done {
		t.Errorf("the claim is {%v}", claim)
	}
}

func TestARescueLeavesOutTheClaimsOfErasedLinks(t *testing.T) {
	commands := []*pb.Command{seedAll()}
	for i, code := range []string{"erased", "released", "kept"} {
		made := linkRecord(code, "target-of-"+code)
		made.Link.Origin = uint64(i + 1)
		claim := doneClaim(code, made.Link)
		// An admin has asked to release the last two, but one release did not go through.
		note := &pb.Record{Claim: &pb.Claim{Key: link.ReleaseKey(made.Link.Origin), Token: 1}}
		switch commands = append(commands, commandFor(claim)); code {
		case "erased":
			tombstone := link.Bare(made.Link)
			tombstone.Erased = true
			commands = append(commands, commandFor(&pb.Record{Link: tombstone}))
		case "released":
			commands = append(commands, commandFor(note))
		case "kept":
			commands = append(commands, commandFor(note), commandFor(made))
		}
	}
	t.Run("at rest", func(t *testing.T) { checkRescuedClaims(t, commands) })
	for _, slot := range []uint32{topology.LinkSlot("", "erased"), topology.LinkSlot("", "kept"), topology.ClaimSlot(link.ReleaseKey(2))} {
		commands = append(commands, moveStep(1, pb.MoveStep_FREEZE, slot), moveStep(1, pb.MoveStep_RELEASE, slot), commitAll())
	}
	t.Run("in slots that are moving", func(t *testing.T) { checkRescuedClaims(t, commands) })
}

func checkRescuedClaims(t *testing.T, commands []*pb.Command) {
	var backup bytes.Buffer
	_, err := Rescue(t.Context(), []string{crashedNode(t, "c1", 1, logs{1: commands})}, t.TempDir(), &backup)
	check(t, err)
	n := newOneNode(t)
	_, err = n.restore(backup.Bytes())
	check(t, err)
	for code, url := range map[string]string{"erased": "", "released": "", "kept": "target-of-kept"} {
		if claim := n.claim(code); !claim.GetDone() || claim.Link.Url != url {
			t.Errorf("the claim of %s is {%v}", code, claim)
		}
	}
}
