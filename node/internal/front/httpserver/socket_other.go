//go:build !linux || race

package httpserver

import "net"

// transfersOf returns the functions that read from and write to a connection.
func transfersOf(conn net.Conn) (read, write func([]byte) (int, error)) { return conn.Read, conn.Write }
