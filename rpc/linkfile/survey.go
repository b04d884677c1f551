package linkfile

import (
	"errors"
	"fmt"
	"strings"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/rpc/api"
)

// survey is what the first pass learns about a file as a whole. The second pass needs it to prepare each row.
type survey struct {
	options ImportOptions
	links   int
	// domains has each of the file's domains, and says whether the import needs a domain of the cluster for it. It needs
	// none if the domain's rows have their links from a result, or name neither a domain nor a code.
	domains map[string]bool
	// mapped is what each of those becomes, once the survey is finished.
	mapped map[string]string
	// otherOwners says that the file gives some link to somebody other than the caller.
	otherOwners bool
	ranker      *ranker
	// former has one in every stride of the rows that have no code, with the keys that the first release gave them.
	former          []api.Record
	keyless, stride int
}

func newSurvey(o ImportOptions) *survey {
	return &survey{options: o, domains: map[string]bool{}, ranker: newRanker(), stride: 1}
}

func (s *survey) add(e *entry) error {
	if s.links++; e.Err != nil {
		return nil
	}
	r := &e.Record
	s.otherOwners = s.otherOwners || r.User != "" && r.User != s.options.Caller.Name
	s.addDomain(e.own.domain, !e.fromResult && e.own != linkName{})
	if _, placed := s.placed(e); e.fromResult && !placed {
		s.addDomain(r.Domain, true)
	}
	if len(s.domains) > maxDomains {
		return fmt.Errorf("%s: the file has over %d domains; is that column the targets' domains? Then ignore it with %s",
			e.Place, maxDomains, s.options.OptionNames.of("--column"))
	}

	if s.options.Update && r.ShortCode != "" {
		s.ranker.note(hashOf(r.Domain, r.ShortCode))
	}
	if e.own.code != "" || r.Key != "" {
		return nil
	}
	// A row of one cell can differ from another only in its target.
	ranked := len(e.row.names) > 1 || e.row.stored != nil
	if ranked {
		s.ranker.note(hashOf(e.key()))
	}
	if ranked && !e.fromResult {
		s.ranker.note(hashOf(e.firstReleaseKey()))
	}
	if !e.fromResult && len(r.LongURL) <= link.MaxURLBytes {
		s.sample(e)
	}
	return nil
}

func (s *survey) addDomain(domain string, needed bool) {
	if was, known := s.domains[domain]; !known || needed && !was {
		s.domains[strings.Clone(domain)] = needed
	}
}

// placed returns the domain of a link that a result of this cluster's has named. Such a domain is not mapped again.
func (s *survey) placed(e *entry) (string, bool) {
	if !e.fromResult {
		return "", false
	}
	return s.options.resolve(canonical(e.Record.Domain))
}

// finish maps the file's domains, and returns notices of what it has decided.
func (s *survey) finish() (notices []string, err error) {
	if s.mapped, notices, err = mapDomains(s.domains, s.options); err != nil {
		return nil, err
	}
	for i := range s.former {
		s.former[i].Domain, s.former[i].User = s.mapped[s.former[i].Domain], s.owner(s.former[i].User)
	}
	if s.links == 0 {
		notices = append(notices, "the file has no links")
	}
	if o := s.options; s.otherOwners && o.User == "" && o.Caller.Role != api.RoleAdmin {
		notices = append(notices, fmt.Sprintf("every link goes to %s; only an admin's import keeps the file's owners", o.Caller.Name))
	}
	return notices, nil
}

func (s *survey) owner(inFile string) string {
	if o := s.options; o.User != "" || o.Caller.Role != api.RoleAdmin {
		return o.User
	}
	return inFile
}

var errTwoUpdates = errors.New("an earlier row has the same short link, with another target, title or tags; remove one of them")

// prepare makes an entry of the second pass ready to be sent. With former, it adds the first release's key.
func (s *survey) prepare(e *entry, former bool) error {
	if e.Err != nil {
		return nil
	}
	r := &e.Record
	if s.options.Update {
		e.update = e.row.updatable()
	}
	if s.options.Update && r.ShortCode != "" {
		// Of two rows that give one link different values, the second is refused. Otherwise each import would edit the link
		// twice.
		values := func() uint64 { return hashOf(append([]string{r.LongURL, r.Title}, r.Tags...)...) }
		if rank, _ := s.ranker.rank(hashOf(r.Domain, r.ShortCode), values); rank > 0 {
			e.Err = errTwoUpdates
			return nil
		}
	}
	if e.own.code == "" && r.Key == "" {
		s.giveKeys(e, former)
	}
	domain, mapped := s.placed(e)
	if !mapped {
		if domain, mapped = s.mapped[r.Domain]; !mapped {
			return fmt.Errorf("%s: the file changed while it was being read", e.Place)
		}
	}
	r.Domain, r.User = domain, s.owner(r.User)
	return nil
}

// giveKeys gives a row its keys. A row that has its link from a result needs none, but keeps its rank, so that a row
// which was added below it does not get the same link.
func (s *survey) giveKeys(e *entry, former bool) {
	key := e.key()
	rank, known := s.ranker.rank(hashOf(key), e.content)
	if e.fromResult {
		return
	}
	if former {
		// The first release made one link of rows that differed only in columns that it ignored. The first row keeps it.
		old := e.firstReleaseKey()
		if rank, _ := s.ranker.rank(hashOf(old), e.content); rank == 0 {
			e.formerKey = old
		}
	}
	switch {
	case !known:
		key = fmt.Sprintf("%s.x%x", key, e.content())
	case rank > 0:
		key = fmt.Sprintf("%s.%d", key, rank)
	}
	e.Record.Key = key
}
