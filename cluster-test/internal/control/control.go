// Package control is a test node's control port, through which a test breaks the node's disk and clocks.
package control

import (
	"net"
	"net/rpc"
	"time"

	"github.com/punt/punt/cluster-test/internal/disk"
)

// callTimeout bounds a call, since the node may be paused.
const callTimeout = 20 * time.Second

// Serve starts to answer calls, until the listener is closed.
func Serve(listener net.Listener, d *disk.Disk, c *Clock) error {
	server := rpc.NewServer()
	if err := server.RegisterName("Node", &service{d, c}); err != nil {
		return err
	}
	go server.Accept(listener)
	return nil
}

type service struct {
	disk  *disk.Disk
	clock *Clock
}

// PowerCut has the arguments of disk.Disk.CutPower.
type PowerCut struct {
	Survival int
	Seed     uint64
}

func (s *service) SetDisk(condition disk.Condition, _ *bool) error {
	s.disk.Set(condition)
	return nil
}

func (s *service) DiskBites(_ bool, bites *uint64) error {
	*bites = s.disk.Bites()
	return nil
}

func (s *service) CutPower(cut PowerCut, damage *disk.Damage) (err error) {
	*damage, err = s.disk.CutPower(cut.Survival, cut.Seed)
	return err
}

func (s *service) SetClock(skew Skew, _ *bool) error {
	s.clock.Set(skew)
	return nil
}

func (s *service) ClockBites(_ bool, bites *uint64) error {
	*bites = s.clock.bites.Load()
	return nil
}

// Port is the address of a control port. What is set through it lasts until the process ends.
type Port string

// SetDisk changes the condition of the node's disk.
func (p Port) SetDisk(condition disk.Condition) error {
	_, err := call[bool](p, "SetDisk", condition)
	return err
}

// DiskBites counts the times that the node has met a fault of its disk.
func (p Port) DiskBites() (uint64, error) { return call[uint64](p, "DiskBites", true) }

// CutPower stops the node's disk for good. The caller kills the node, and then applies the damage.
func (p Port) CutPower(cut PowerCut) (disk.Damage, error) {
	return call[disk.Damage](p, "CutPower", cut)
}

// SetClock changes how wrong the node's clocks are.
func (p Port) SetClock(skew Skew) error {
	_, err := call[bool](p, "SetClock", skew)
	return err
}

// ClockBites counts the times that the node has read a wrong clock.
func (p Port) ClockBites() (uint64, error) { return call[uint64](p, "ClockBites", true) }

func call[Reply any](p Port, method string, argument any) (reply Reply, err error) {
	conn, err := net.DialTimeout("tcp", string(p), callTimeout)
	if err != nil {
		return reply, err
	}
	client := rpc.NewClient(conn)
	defer client.Close()
	if err := conn.SetDeadline(time.Now().Add(callTimeout)); err != nil {
		return reply, err
	}
	err = client.Call("Node."+method, argument, &reply)
	return reply, err
}
