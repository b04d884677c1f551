// Package gossip runs memberlist over the peer port. It tells which nodes seem alive, and passes their addresses around.
// Both are hints: only Raft decides who belongs.
package gossip

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/punt/punt/rpc/peerpb"
)

const (
	// With these timings, gossip declares a node dead three or four seconds after it has died.
	probeInterval = 500 * time.Millisecond
	probeTimeout  = 300 * time.Millisecond
	// memberlist does not reconnect by itself after a long partition, so nodes that seem dead are joined again this
	// often.
	rejoinEvery  = time.Second
	leaveTimeout = 250 * time.Millisecond
)

// Network is the peer port.
type Network interface {
	Dial(ctx context.Context, node string, kind peerpb.Hello_Kind) (net.Conn, error)
	Listen(kind peerpb.Hello_Kind) net.Listener
	Hint(node, address string)
}

// Config describes a member.
type Config struct {
	ID        string
	Boot      uint64
	Advertise string
	Network   Network
	// Nodes returns the IDs of the nodes that should be alive.
	Nodes func() []string
	// TimeScale multiplies the probe's timings. Zero means 1.
	TimeScale float64
	Logger    *slog.Logger
}

// Gossip is a node's view of who is alive.
type Gossip struct {
	config    Config
	list      *memberlist.Memberlist
	transport *transport
	running   sync.WaitGroup

	mu    sync.Mutex
	boots map[string]map[uint64]bool // for each node, the boots that seem alive
	// closed silences memberlist, whose probes and suspicion timers outlast its Shutdown.
	closed bool
}

// Start joins the other nodes, in the background.
func Start(config Config) (*Gossip, error) {
	g := &Gossip{config: config, boots: map[string]map[uint64]bool{}}
	scale := cmp.Or(config.TimeScale, 1)

	c := memberlist.DefaultLANConfig()
	// memberlist rejects a known name that comes back with other details, so each boot of a node has a name of its own.
	c.Name = config.ID + "-" + strconv.FormatUint(config.Boot, 10)
	g.transport = newTransport(config.ID, config.Network, &g.running)
	c.Transport = g.transport
	c.Delegate, c.Events = delegate{g}, delegate{g}
	c.Logger = log.New(delegate{g}, "", 0)
	c.ProbeInterval = time.Duration(scale * float64(probeInterval))
	c.ProbeTimeout = time.Duration(scale * float64(probeTimeout))
	c.TCPTimeout = streamTimeout
	c.SuspicionMaxTimeoutMult = 2
	c.AwarenessMaxMultiplier = 2
	c.DisableTcpPings = true // Packets go by TCP already.
	c.EnableCompression = false

	var err error
	if g.list, err = memberlist.Create(c); err != nil {
		_ = g.transport.Shutdown()
		g.running.Wait()
		return nil, fmt.Errorf("start gossip: %w", err)
	}
	g.running.Go(func() { g.rejoin(g.transport.ctx) })
	return g, nil
}

// Alive reports whether a node seems to be running.
func (g *Gossip) Alive(node string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return node == g.config.ID || len(g.boots[node]) > 0
}

// Close tells the others that this node is going, and stops.
func (g *Gossip) Close() error {
	_ = g.list.Leave(leaveTimeout) // Whoever misses it finds out by probing.
	err := g.list.Shutdown()
	g.running.Wait()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
	return err
}

// rejoin keeps trying to join the nodes that should be alive and do not seem so.
func (g *Gossip) rejoin(ctx context.Context) {
	var joining sync.Map // It holds the joins in progress, which run side by side so that a silent node delays no other.
	for {
		for _, node := range g.config.Nodes() {
			if g.Alive(node) {
				continue
			}
			if _, busy := joining.LoadOrStore(node, true); !busy {
				g.running.Go(func() {
					defer joining.Delete(node)
					_, _ = g.list.Join([]string{addressOf(node).String()}) // The next round tries again.
				})
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(rejoinEvery):
		}
	}
}

// observe takes in memberlist's news of one boot of a node. Only the newest boot's address is passed on.
func (g *Gossip) observe(member *memberlist.Node, alive bool) {
	node, suffix, _ := strings.Cut(member.Name, "-")
	boot, err := strconv.ParseUint(suffix, 10, 64)
	if err != nil || node == g.config.ID {
		return
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed {
		return
	}
	boots := g.boots[node]
	if !alive {
		if delete(boots, boot); boots != nil && len(boots) == 0 {
			delete(g.boots, node)
			g.config.Logger.Info("a node is down", "peer_node", node, "address", string(member.Meta))
		}
		return
	}
	if boots == nil {
		boots = map[uint64]bool{}
		g.boots[node] = boots
		g.config.Logger.Info("a node is up", "peer_node", node, "address", string(member.Meta))
	}
	boots[boot] = true
	for other := range boots {
		if other > boot {
			return
		}
	}
	g.config.Network.Hint(node, string(member.Meta))
}

// delegate receives memberlist's callbacks and its log. A member's metadata is its advertised address.
type delegate struct{ g *Gossip }

func (d delegate) NotifyJoin(n *memberlist.Node)   { d.g.observe(n, true) }
func (d delegate) NotifyUpdate(n *memberlist.Node) { d.g.observe(n, true) }
func (d delegate) NotifyLeave(n *memberlist.Node)  { d.g.observe(n, false) }

func (d delegate) NodeMeta(limit int) []byte {
	address := d.g.config.Advertise
	return []byte(address[:min(len(address), limit)])
}

func (d delegate) Write(line []byte) (int, error) {
	d.g.mu.Lock()
	defer d.g.mu.Unlock()
	if !d.g.closed {
		d.g.config.Logger.Debug(strings.TrimSpace(string(line)))
	}
	return len(line), nil
}

func (delegate) NotifyMsg([]byte)                {}
func (delegate) GetBroadcasts(int, int) [][]byte { return nil }
func (delegate) LocalState(bool) []byte          { return nil }
func (delegate) MergeRemoteState([]byte, bool)   {}
