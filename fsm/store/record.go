package store

import (
	"errors"
	"fmt"

	"github.com/cockroachdb/pebble/v2"
	"google.golang.org/protobuf/proto"
)

// Get decodes the record at key into m, and reports whether there is one.
func Get(r pebble.Reader, key []byte, m proto.Message) (bool, error) {
	value, closer, err := r.Get(key)
	if errors.Is(err, pebble.ErrNotFound) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	defer closer.Close()
	if err := proto.Unmarshal(value, m); err != nil {
		return false, fmt.Errorf("the record at %q is damaged: %w", key, err)
	}
	return true, nil
}

// Has reports whether there is a record at key, and is for keys that are seldom there. It asks the Bloom filters of every
// level, whereas Pebble's Get reads a block of the last level without asking.
func Has(r pebble.Reader, key []byte) (bool, error) {
	it, err := r.NewIter(&pebble.IterOptions{UseL6Filters: true})
	if err != nil {
		return false, err
	}
	// The store's prefixes are whole keys, so this finds no other key.
	found := it.SeekPrefixGE(key)
	return found, it.Close()
}

// Put encodes m as the record at key.
func Put(b *pebble.Batch, key []byte, m proto.Message) error {
	op := b.SetDeferred(len(key), proto.Size(m))
	copy(op.Key, key)
	if _, err := (proto.MarshalOptions{UseCachedSize: true}).MarshalAppend(op.Value[:0], m); err != nil {
		return err
	}
	return op.Finish()
}
