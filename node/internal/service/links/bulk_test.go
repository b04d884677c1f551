package links_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/punt/punt/node/internal/testkit/apitest"
	"github.com/punt/punt/rpc/api"
)

// changeAll sends a bulk change, and checks each result: a problem's code, or the link's version and tags.
func changeAll(t *testing.T, c client, verb, refs, fields, want string) {
	t.Helper()
	var got []string
	for _, r := range apitest.Decode[api.BatchReply](c.Send("POST /api/v1/links:"+verb, `{"links": [`+refs+`]`+fields+`}`).Want(200)).Results {
		if r.Error != nil {
			got = append(got, r.Error.Code)
		} else {
			got = append(got, fmt.Sprint(r.Link.Version, r.Link.Tags))
		}
	}
	if all := strings.Join(got, ", "); all != want {
		t.Errorf("%s%s of %.200s gave %.200s, want %.200s", verb, fields, refs, all, want)
	}
}

func refsOf(codes ...string) string {
	return `{"short_code": "` + strings.Join(codes, `"}, {"short_code": "`) + `"}`
}

func bulkChanges(t *testing.T, admin client) {
	user, _ := admin.User("editor")
	_, heir := admin.User("editor")
	user.Create("bulk1", `"tags": ["old", "kept"]`)
	user.Create("bulk2", `"tags": ["new"]`)
	user.Create("bulk1", `"domain": "other.example"`)
	admin.Create("bulk3")

	const retag = `, "add_tags": ["new"], "remove_tags": [" old "]`
	changeAll(t, user, "update", refsOf("bulk1", "bulk2", "bulk3", "bulk4", "bulk1", ""), retag,
		"2 [kept new], 1 [new], not_found, not_found, invalid_request, invalid_request")
	changeAll(t, user.On(1), "update", refsOf("bulk1"), retag, "2 [kept new]")
	changeAll(t, user, "update", `{"short_code": "bulk1", "version": 1}, {"short_code": "bulk1", "domain": "other.example", "version": 1}`,
		`, "patch": {"tags": ["a", "old"]}`+retag, "version_mismatch, 2 [a new]")
	user.Send("POST /api/v1/links:delete", `{"links": [{"short_code": "bulk1", "version": 1}]}`).
		Mentions(200, `"detail":"version: the link is at version 2; read it again","field":"version"`)
	changeAll(t, user, "update", refsOf("bulk1"), `, "patch": {"user": "`+heir+`"}`, "forbidden")
	changeAll(t, user, "update", refsOf("bulk1"), `, "patch": {"long_url": "https://short.example/abc"}`, "invalid_url")
	user.Send("POST /api/v1/links:update", `{"links": []}`).Mentions(400, "nothing to change")
	user.Send("POST /api/v1/links:update", `{"links": [], "add_tags": ["a\nb"]}`).Mentions(400, "add_tags: ")
	user.Send("POST /api/v1/links:delete", `{}`).Mentions(400, "links: is required")
	changeAll(t, user, "delete", `{"short_code": "bulk1", "version": 1}, `+refsOf("bulk2", "bulk3"), "", "version_mismatch, 1 [new], not_found")
	user.On(2).Send("GET /bulk2", "").Want(404)

	// A full batch has one password to hash, and more long URLs than one user may have waiting for a core.
	codes, requests := make([]string, api.MaxBatch), make([]string, api.MaxBatch)
	for i := range codes {
		codes[i] = fmt.Sprint("many", i)
		requests[i] = request(codes[i])
	}
	each := func(result string) string { return strings.Repeat(result+", ", len(codes)-1) + result }
	user.Send("POST /api/v1/links:batch", `{"links": [`+strings.Join(requests, ",")+`]}`).Want(200)
	long := target(strings.Repeat("x", 1100))
	changeAll(t, user, "update", refsOf(codes...), `, "patch": {"password": "tulip", "long_url": "`+long+`"}`, each("2 []"))
	for node := range 3 {
		user.On(node).Send("GET /many999", "").Mentions(200, "password")
	}
	changeAll(t, user, "delete", refsOf(codes...), "", each("2 []"))
}

func tags(t *testing.T, admin client) {
	user, _ := admin.User("editor")
	user.Create("tagged1", `"tags": ["a/b", "z"]`)
	user.Create("tagged2", `"tags": ["a/b", "c"]`)
	admin.Create("tagged3", `"tags": ["a/b"]`)
	const rename = "POST /api/v1/tags:rename"
	user.Send(rename, `{"from": "a/b", "to": " "}`).Mentions(400, "to: ")
	user.Send(rename, `{"from": "", "to": "c"}`).Mentions(400, "from: ")
	user.Send(rename, `{"from": "a/b", "to": "c"}`).Is(200, `{"links": 2}`)
	user.On(1).Send("GET /api/v1/tags", "").Is(200, `{"tags": [{"name": "c", "links": 2, "visits": 0}, {"name": "z", "links": 1, "visits": 0}], "next": null}`)
	admin.Send("GET /api/v1/links?tag=a/b", "").Lists("short_code", "tagged3")

	admin.Send("PATCH /api/v1/links/tagged1", `{"disabled": "spam"}`).Want(200)
	user.Send(rename, `{"from": "c", "to": "d"}`).Mentions(409, "1 links were changed, and 1 could not be", "tagged1")
}

func handingOver(t *testing.T, admin client) {
	leaver, name := admin.User("editor")
	heir, heirName := admin.User("editor")
	for _, size := range []int{api.MaxBatch, 5} {
		leaver.Send("POST /api/v1/links:batch", `{"links": [`+strings.Repeat(request("")+",", size-1)+request("")+`]}`).Want(200)
	}
	remove := "DELETE /api/v1/users/" + name + "?transfer_to="
	for _, wrong := range []string{"", "nobody", name} {
		admin.Send(remove+wrong, "").Mentions(400, "transfer_to: ")
	}
	admin.Send("DELETE /api/v1/users/me?transfer_to="+heirName, "").Mentions(409, "last admin")
	leaver.Send("GET /api/v1/users/me", "").Want(200)

	admin.Send(remove+heirName, "").Want(204)
	leaver.Send("GET /api/v1/users/me", "").Want(401)
	if got := len(listAll(t, heir, "limit=1000")); got != api.MaxBatch+5 {
		t.Errorf("the heir has %d links", got)
	}
	admin.Send(remove+heirName, "").Want(404)

	// The links of a user who was deleted earlier can still be handed over.
	earlier, name := admin.User("editor")
	earlier.Create("left")
	admin.Send("DELETE /api/v1/users/"+name, "").Want(204)
	admin.Send("DELETE /api/v1/users/"+name+"?transfer_to="+heirName, "").Want(204)
	heir.Send("GET /api/v1/links/left", "").Want(200)
}
