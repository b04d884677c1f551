package webhooks

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/fsm/pb"
	"github.com/punt/punt/node/internal/base/clock"
	"github.com/punt/punt/node/internal/service/events"
	"github.com/punt/punt/node/internal/service/problem"
	"github.com/punt/punt/rpc/api"
)

const (
	maxURLBytes = 2048
	// progressTimeout is how long a reply waits to learn how far its webhooks have got.
	progressTimeout = 2 * time.Second
)

// patched returns a copy of a webhook with a patch applied, but for its secret.
func patched(old *pb.Webhook, patch api.WebhookPatch) (_ *pb.Webhook, err error) {
	hook := proto.CloneOf(old)
	if hook.Url, err = link.NormalizeURL(patch.URL.Or(old.Url)); err != nil {
		return nil, api.FieldProblem(api.CodeInvalidURL, "url", "%v", err)
	}
	if len(hook.Url) > maxURLBytes {
		return nil, api.FieldProblem(api.CodeInvalidURL, "url", "is %d bytes, and the limit is %d", len(hook.Url), maxURLBytes)
	}
	if _, err := url.Parse(hook.Url); err != nil {
		return nil, api.FieldProblem(api.CodeInvalidURL, "url", "cannot be requested; percent-encode any %% or other unusual character in it")
	}
	hook.Types = slices.Clone(patch.Types.Or(old.Types))
	if err := events.CheckTypes("types", hook.Types); err != nil {
		return nil, err
	}
	hook.Tag = link.NormalizeTag(patch.Tag.Or(old.Tag))
	if _, err := link.NormalizeTags([]string{hook.Tag}); err != nil {
		return nil, problem.Invalid("tag", "%v", err)
	}
	hook.Format = cmp.Or(patch.Format.Or(old.Format), api.WebhookJSON)
	if hook.Format != api.WebhookJSON && hook.Format != api.WebhookNDJSON {
		return nil, problem.Invalid("format", "is %.20q; use json or ndjson", hook.Format)
	}
	hook.Paused = patch.Paused.Or(isPaused(old))
	return hook, nil
}

func isPaused(hook *pb.Webhook) bool { return hook.Paused || lacksSecret(hook) }

// show returns webhooks as the API shows them. It leaves out their progress if that cannot be read, so that an admin can
// still find and pause a webhook while a group is down.
func (s *Service) show(ctx context.Context, hooks ...*pb.Webhook) []api.Webhook {
	shown := make([]api.Webhook, len(hooks))
	if len(hooks) == 0 {
		return shown
	}
	ctx, cancel := context.WithTimeout(ctx, clock.Stretch(progressTimeout, s.Metadata.Local().Cluster.TimeScale))
	defer cancel()
	heads, headsErr := s.Feed.Heads(ctx)
	var reads sync.WaitGroup
	for i, hook := range hooks {
		shown[i] = api.Webhook{
			ID: hook.Id, URL: hook.Url, Types: append([]string{}, hook.Types...), Tag: hook.Tag, Format: hook.Format,
			Paused: isPaused(hook), CreatedAt: time.UnixMicro(hook.CreatedAt).UTC(),
		}
		reads.Go(func() {
			if claim, err := readProgress(ctx, s.Router, hook); err == nil && headsErr == nil {
				w, d := &shown[i], claim.Delivery
				w.Backlog, w.Skipped = new(backlog(heads, hook, d)), d.Skipped
				w.LastDeliveryAt, w.LastError, w.LastErrorAt = shownTime(d.DeliveredAt), d.Error, shownTime(d.FailedAt)
			}
		})
	}
	reads.Wait()
	return shown
}

func (s *Service) showWithSecret(ctx context.Context, hook *pb.Webhook) *api.Webhook {
	shown := &s.show(ctx, hook)[0]
	shown.Secret = secretText(hook.Secret)
	return shown
}

// backlog is 0 for a webhook that came from a backup, since it starts at the present when it gets a secret.
func backlog(heads events.Heads, hook *pb.Webhook, d *pb.Delivery) uint64 {
	if lacksSecret(hook) {
		return 0
	}
	return heads.Backlog(hook, d.Cursor)
}

func shownTime(micros int64) *time.Time {
	if micros == 0 {
		return nil
	}
	return new(time.UnixMicro(micros).UTC())
}
