package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/rpc/api"
	"github.com/punt/punt/rpc/client"
)

func (c *cli) undoCommand() *cobra.Command {
	var undo api.Undo
	const short = "Take back the edits and deletes that were made with one key"
	cmd := c.clientCommand("undo", short, func(ctx context.Context, cluster *client.Client, _ []string) error {
		if undo.KeyID == "" || undo.Since.IsZero() {
			return usagef("'punt undo' needs --key and --since")
		}
		all := &api.UndoReply{Results: []api.UndoResult{}, Next: new("")}
		var failure error
		for all.Next != nil && failure == nil {
			var page *api.UndoReply
			undo.Cursor = *all.Next
			if page, failure = cluster.Undo(ctx, undo); failure == nil {
				all.Results, all.Next = append(all.Results, page.Results...), page.Next
			}
		}
		if failure != nil && len(all.Results) == 0 {
			return failure
		}
		return cmp.Or(failure, c.showUndone(all, undo.DryRun))
	})
	cmd.Long = short + ".\nEach link goes back to its last version before those changes. A link that has been changed with another key since\n" +
		"is listed and left as it is, and the exit status is then 1. Links that the key created stay. It is safe to run again."
	cmd.Example = "  punt undo --key ID --since 2h --dry-run\n  punt undo --key ID --since 2030-01-31T18:00:00Z"
	cmd.Flags().StringVar(&undo.KeyID, "key", "", "the key's `ID`, as 'punt link history' shows it; the key may have been revoked")
	cmd.Flags().Func("since", "take back the changes from this `TIME` on, or those of the last 90m or 2d", func(text string) (err error) {
		if ago, notLength := link.ParseDuration(text); notLength == nil {
			undo.Since = time.Now().Add(-ago)
		} else {
			undo.Since, err = parseTime(text)
		}
		return err
	})
	cmd.Flags().BoolVar(&undo.DryRun, "dry-run", false, "list the links, and change none")
	return cmd
}

// showUndone prints the results of an undo, and fails if any link was left as it is.
func (c *cli) showUndone(all *api.UndoReply, dryRun bool) error {
	left, verb := 0, "Reverted"
	if dryRun {
		verb = "Would revert"
	}
	for _, result := range all.Results {
		if result.Error != nil {
			left++
		}
	}
	err := c.show(all, func(t *table) {
		if len(all.Results) > 0 {
			t.row("CODE", "DOMAIN", "RESULT")
		}
		for _, result := range all.Results {
			outcome := fmt.Sprintf("%s to version %d", strings.ToLower(verb), result.Version)
			if result.Error != nil {
				outcome = result.Status + ": " + result.Error.Detail
			}
			t.row(result.ShortCode, result.Domain, outcome)
		}
	})
	if len(all.Results) == 0 {
		c.note("That key has no edit or delete since then to take back.")
	} else {
		c.note("%s %d of the %d links that the key changed.", verb, len(all.Results)-left, len(all.Results))
	}
	if err == nil && left > 0 {
		return errReported
	}
	return err
}
