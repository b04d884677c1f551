package operations

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/punt/punt/cluster-test/internal/harness"
	"github.com/punt/punt/rpc/api"
)

func TestAdminRequests(t *testing.T) {
	c := start(t, harness.Options{})
	n := c.Node(0)
	lead := func(group int, node string) harness.Request {
		return harness.Request{Method: http.MethodPost, Path: fmt.Sprint(groupsPath, "/", group, "/leader"), Body: api.NewLeader{Node: node}}
	}

	t.Run("unknown names", func(t *testing.T) {
		refuses(t, n, deletion(nodesPath+"nobody"), api.CodeNotFound, "nobody")
		refuses(t, n, deletion(groupsPath+"/9"), api.CodeNotFound, "no group 9")
		refuses(t, n, deletion(groupsPath+"/0"), api.CodeConflict, "cannot be removed")
		refuses(t, n, lead(1, "nobody"), api.CodeNotFound, "nobody")
	})

	t.Run("status", func(t *testing.T) {
		expectOutput(t, n, 0, "status --wait 1m", `: healthy, settled`, `(?m)^n2 .* alive +4 `, `(?m)^0 +meta +n\d`, `(?m)^3 +shard +n\d +13\d\d +0 +n0, n1, n2`)
		expectOutput(t, n, 0, "node can-stop n1", `n1 can be stopped`)
	})

	t.Run("only for admins", func(t *testing.T) {
		var key api.Key
		check(t, n.Call(http.MethodPost, "/api/v1/users", `{"name": "editor", "role": "editor"}`, nil))
		check(t, n.Call(http.MethodPost, "/api/v1/keys", `{"user": "editor"}`, &key))
		for _, request := range []harness.Request{
			{Method: http.MethodGet, Path: "/api/v1/cluster"}, {Method: http.MethodGet, Path: nodesPath + "n1/can-stop"},
			{Method: http.MethodPost, Path: groupsPath}, deletion(groupsPath + "/1"), deletion(nodesPath + "n1"), lead(1, "n1"),
		} {
			request.Header = map[string]string{"Authorization": "Bearer " + key.Key}
			refuses(t, n, request, api.CodeForbidden, "admin")
		}
	})

	t.Run("a chosen leader stays", func(t *testing.T) {
		for group := range 4 {
			request := lead(group, n.Name)
			c.Await("leadership is handed over", func() error { return n.Call(request.Method, request.Path, request.Body, nil) })
		}
		status := c.AwaitSettled()
		for _, g := range status.Groups {
			if leader := c.LeaderIn(status, g.ID); leader != n {
				t.Errorf("%v leads group %d", leader, g.ID)
			}
		}
	})

	t.Run("gauges", func(t *testing.T) {
		for name, want := range map[string]float64{"healthy": 1, "nodes ": 3, "nodes_down": 0, "slots_to_move": 0} {
			if got, err := n.Metric("punt_cluster_" + name); err != nil || got != want {
				t.Errorf("%s is %v, want %v: %v", name, got, want, err)
			}
		}
		_, err := n.Metric("punt_cluster_lag_entries")
		check(t, err)
	})
}
