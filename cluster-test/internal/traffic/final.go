package traffic

import (
	"errors"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/cluster-test/internal/model"
)

const finalReaders = 16

// Insist sends op until it has a definite answer.
func (c *Client) Insist(n *harness.Node, op model.Op) (answered model.Op, err error) {
	err = harness.Eventually(func() error {
		if answered = c.Do(n, op); !answered.Outcome.Definite() {
			return errors.New(answered.String())
		}
		return nil
	})
	return answered, err
}

// ReadBack reads every code in the history once more, spread over the nodes, so that a lost write shows.
func (c *Client) ReadBack(nodes []*harness.Node) error {
	reads := map[string]model.Kind{}
	for _, op := range c.History() {
		switch {
		case op.MaxVisits > 0:
			reads[op.Name] = model.Get
		case op.URL != "" && op.Name != "":
			reads[op.Name] = model.Visit
		}
	}
	codes := slices.Sorted(maps.Keys(reads))
	var readers errgroup.Group
	for first := range finalReaders {
		readers.Go(func() (err error) {
			for i := first; i < len(codes) && err == nil; i += finalReaders {
				_, err = c.Insist(nodes[i%len(nodes)], model.Op{Kind: reads[codes[i]], Name: codes[i]})
			}
			return err
		})
	}
	return readers.Wait()
}
