// Package api holds the JSON that punt's HTTP API reads and writes. The server, the Go client and the command line
// share these types; the rules about their values live in the server.
package api

// Limits that a client has to plan around.
const (
	// MaxBody is the largest request body, in bytes, other than a batch or an import.
	MaxBody = 1 << 20
	// MaxBatchBody is the largest body of a batch or an import, in bytes.
	MaxBatchBody = 16 << 20
	// MaxBatch is the most links in one batch or one import request.
	MaxBatch = 1000
	// DefaultPage and MaxPage are the usual and the largest number of links in a page of a list.
	DefaultPage = 50
	MaxPage     = 1000
)
