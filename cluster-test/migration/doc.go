// Package migration measures `punt import` into three real processes. It needs Linux:
//
//	go test ./cluster-test/migration -run '^$' -bench . -benchtime 1x -timeout 0 -rows 1000000
package migration
