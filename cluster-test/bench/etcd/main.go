// Command etcd loads an etcd cluster with put-if-absent writes through etcd's own client, and prints the result as the
// benchmark's wrk scripts do. It is a module of its own so that etcd stays out of punt's dependencies.
package main

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"flag"
	"log"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

func main() {
	writers := flag.Int("writers", 1, "concurrent writers, spread over the endpoints")
	duration := flag.Duration("time", time.Second, "how long to write")
	value := flag.String("value", "", "what each key holds")
	flag.Parse()

	var clients []*clientv3.Client
	for _, endpoint := range flag.Args() {
		client, err := clientv3.New(clientv3.Config{Endpoints: []string{endpoint}})
		if err != nil {
			log.Fatal(err)
		}
		clients = append(clients, client)
	}
	took := make([][]time.Duration, *writers)
	var running sync.WaitGroup
	start := time.Now()
	for i := range *writers {
		running.Go(func() {
			for time.Since(start) < *duration {
				took[i] = append(took[i], put(clients[i%len(clients)], *value))
			}
		})
	}
	running.Wait()
	elapsed := time.Since(start)
	all := slices.Sorted(slices.Values(slices.Concat(took...)))
	result := map[string]float64{"rate": float64(len(all)) / elapsed.Seconds(), "median_ms": all[len(all)/2].Seconds() * 1000}
	if err := json.NewEncoder(os.Stdout).Encode(result); err != nil {
		log.Fatal(err)
	}
}

func put(client *clientv3.Client, value string) time.Duration {
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	key, start := strings.ToLower(rand.Text()[:10]), time.Now()
	_, err := client.Txn(ctx).If(clientv3.Compare(clientv3.CreateRevision(key), "=", 0)).Then(clientv3.OpPut(key, value)).Commit()
	if err != nil {
		log.Fatal(err)
	}
	return time.Since(start)
}
