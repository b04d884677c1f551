// Package backup writes and reads backup files, a record at a time. A file is one Zstandard stream. Inside it are a line
// that names the kind of file, and then pb.BackupFrames, each with its length in front as a varint. The last frame is a
// checksum of all before it, so a reader knows that a file is whole only on reaching its end.
package backup

import (
	"errors"
	"strings"

	"github.com/punt/punt/fsm/pb"
)

// MediaType is a backup's Content-Type.
const MediaType = "application/zstd"

// ErrInvalid is wrapped by every error that a file's own bytes cause.
var ErrInvalid = errors.New("the backup cannot be used")

const (
	magic = "punt backup\n"
	// format is the version that this build writes, and the newest that it reads.
	format = 1

	// These bound a reader's memory. Each is above what a cluster can hold.
	window           = 4 << 20
	maxFrame         = 4 << 20
	maxAccounts      = 100_000
	maxAccountsBytes = 512 << 20
)

// Head is what comes before the records.
type Head struct {
	*pb.BackupHeader
	Users   []*pb.User
	Keys    []*pb.Key
	Domains []*pb.Domain
}

// isLink says that a record counts as a link, which a tombstone does not.
func isLink(r *pb.Record) bool { return r.Link != nil && !r.Link.Deleted }

// restorable says that a record has what a group needs to store it.
func restorable(r *pb.Record) bool {
	if l := r.Link; l != nil {
		return l.Code != "" && l.Origin != 0 && !strings.ContainsAny(l.Domain, "/\x00")
	}
	return len(r.Claim.GetKey()) > 0 && r.Claim.Token != 0
}
