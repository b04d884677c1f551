package shlink

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/punt/punt/fsm/link"
	"github.com/punt/punt/node/internal/front/strictjson"
	"github.com/punt/punt/rpc/api"
)

// rule holds if all of its conditions do.
type rule struct {
	LongURL    string      `json:"longUrl"`
	Priority   int         `json:"priority"`
	Conditions []condition `json:"conditions"`
}

type condition struct {
	Type  string  `json:"type"`
	Key   *string `json:"matchKey"`
	Value *string `json:"matchValue"`
}

func (c *call) rules() (any, error) {
	l, err := c.link()
	if err != nil {
		return nil, err
	}
	return showRules(l)
}

func (c *call) setRules() (any, error) {
	var in struct {
		Rules []rule `json:"redirectRules"`
	}
	if err := c.readBody(&in); err != nil {
		return nil, err
	}
	rules := make([]api.Rule, len(in.Rules))
	for i, r := range in.Rules {
		if len(r.Conditions) == 0 {
			return nil, invalid("redirectRules", "rule %d has no condition", i+1)
		}
		rules[i].LongURL = r.LongURL
		for _, condition := range r.Conditions {
			if err := condition.addTo(&rules[i].If); err != nil {
				return nil, invalid("redirectRules", "in rule %d, the condition %.40q %v", i+1, condition.Type, err)
			}
		}
	}
	l, err := c.apply(api.LinkPatch{Rules: api.Some(rules)})
	if err != nil {
		return nil, err
	}
	return showRules(l)
}

var errTwice = errors.New("is of a kind that the rule has already, and punt takes one of each")

// addTo narrows punt's conditions by one of Shlink's. The link service checks the values.
func (c condition) addTo(when *api.Conditions) error {
	var value string
	if c.Value != nil {
		value = strings.TrimSpace(*c.Value)
	}
	switch c.Type {
	case "device":
		return addDevice(when, value)
	case "browser":
		return setList(&when.Browser, strings.ReplaceAll(value, "_", " "))
	case "language":
		return setList(&when.Language, strings.ReplaceAll(value, "_", "-"))
	case "geolocation-country-code":
		return setList(&when.Country, value)
	case "ip-address":
		return setList(&when.IP, withoutWildcards(value))
	case "after-date":
		return setTime(&when.From, value)
	case "before-date":
		return setTime(&when.Until, value)
	case "query-param":
		return addParameter(when, c.Key, &value)
	case "valueless-query-param":
		return addParameter(when, c.Key, new(""))
	case "any-value-query-param":
		return addParameter(when, c.Key, nil)
	case "geolocation-city-name":
		return errors.New("is not supported, since punt knows only a visitor's country")
	}
	return errors.New("is unknown")
}

// addDevice takes what Shlink calls a device, which is a system unless it is "desktop" or "mobile".
func addDevice(when *api.Conditions, value string) error {
	switch value {
	case "mobile":
		return setList(&when.Device, "mobile", "tablet")
	case "desktop":
		return setList(&when.Device, value)
	}
	return setList(&when.OS, value)
}

func setList(list *[]string, values ...string) error {
	if *list != nil {
		return errTwice
	}
	*list = values
	return nil
}

func setTime(into **time.Time, value string) error {
	if *into != nil {
		return errTwice
	}
	t, err := strictjson.Time("matchValue", value)
	if *into = &t; err != nil || value == "" {
		return errors.New("needs a time such as 2030-01-31T12:00:00+00:00")
	}
	return nil
}

func addParameter(when *api.Conditions, name, value *string) error {
	if name == nil {
		return errors.New("needs a matchKey")
	}
	if _, has := when.Query[*name]; has {
		return errTwice
	}
	if when.Query == nil {
		when.Query = map[string]*string{}
	}
	when.Query[*name] = value
	return nil
}

// withoutWildcards turns 10.1.*.* into 10.1.0.0/16. It leaves a wildcard that no range can stand for, which is refused later.
func withoutWildcards(address string) string {
	fixed, wildcards := address, 0
	for ; strings.HasSuffix(fixed, ".*"); wildcards++ {
		fixed = strings.TrimSuffix(fixed, ".*")
	}
	if wildcards == 0 {
		return address
	}
	return fmt.Sprintf("%s%s/%d", fixed, strings.Repeat(".0", wildcards), 32-8*wildcards)
}

// showRules refuses rules that Shlink cannot express. If it showed an approximation, a client that saved the rules again
// would change the link.
func showRules(l *api.Link) (any, error) {
	shown := []rule{}
	for i, r := range l.Rules {
		alternatives, ok := alternativesOf(r.If)
		if !ok || r.Share != nil || len(shown)+len(alternatives) > link.MaxRules {
			return nil, newRefusal(http.StatusNotImplemented, "not-supported", "Not supported",
				fmt.Sprintf("Rule %d of this link cannot be put in Shlink's terms; use punt's own pages or API.", i+1))
		}
		for _, conditions := range alternatives {
			shown = append(shown, rule{LongURL: r.LongURL, Priority: len(shown) + 1, Conditions: conditions})
		}
	}
	return map[string]any{"defaultLongUrl": l.LongURL, "redirectRules": shown}, nil
}

// alternativesOf returns the conditions of the rules that together take the same visitors. A condition of Shlink's has one
// value, so each item of a list needs a rule of its own.
func alternativesOf(when api.Conditions) (alternatives [][]condition, ok bool) {
	devices := slices.DeleteFunc(slices.Clone(when.Device), func(device string) bool { return device == "tablet" })
	if slices.Contains(when.Device, "mobile") != slices.Contains(when.Device, "tablet") {
		return nil, false
	}
	var browsers []string
	for _, browser := range when.Browser {
		browsers = append(browsers, strings.ReplaceAll(browser, " ", "_"))
	}
	alternatives = [][]condition{singleConditions(when)}
	for _, list := range []struct {
		kind   string
		values []string
	}{
		{"device", devices}, {"device", when.OS}, {"browser", browsers}, {"language", when.Language},
		{"geolocation-country-code", when.Country}, {"ip-address", when.IP},
	} {
		if len(alternatives)*len(list.values) > link.MaxRules {
			return nil, false
		}
		var longer [][]condition
		for _, conditions := range alternatives {
			for _, value := range list.values {
				longer = append(longer, append(slices.Clip(conditions), condition{Type: list.kind, Value: &value}))
			}
		}
		if longer != nil {
			alternatives = longer
		}
	}
	return alternatives, len(alternatives[0]) > 0
}

// singleConditions returns the conditions that are not lists.
func singleConditions(when api.Conditions) (all []condition) {
	for _, name := range slices.Sorted(maps.Keys(when.Query)) {
		switch value := when.Query[name]; {
		case value == nil:
			all = append(all, condition{Type: "any-value-query-param", Key: &name})
		case *value == "":
			all = append(all, condition{Type: "valueless-query-param", Key: &name})
		default:
			all = append(all, condition{Type: "query-param", Key: &name, Value: value})
		}
	}
	if when.From != nil {
		all = append(all, condition{Type: "after-date", Value: showTime(when.From)})
	}
	if when.Until != nil {
		all = append(all, condition{Type: "before-date", Value: showTime(when.Until)})
	}
	return all
}
