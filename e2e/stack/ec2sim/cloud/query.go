package cloud

import (
	"encoding/base64"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// A Filter passes what matches any of its values, in which * and ? are wildcards.
type Filter struct {
	Name   string
	Values []string
}

// A Query holds the parameters that Describe calls share.
type Query struct {
	IDs        []string
	Filters    []Filter
	MaxResults *int
	NextToken  string
}

// A Page is part of a listing. The last one has no NextToken.
type Page[T any] struct {
	Items     []T
	NextToken string
}

// A listing says how one kind of resource is named, filtered and paged.
type listing[T any] struct {
	kind     string
	id       func(T) string
	notFound string // the code for an unknown ID
	fields   map[string]func(T) string
	tags     func(T) Tags // nil if the kind has none

	minPage, maxPage int
	defaultPage      int  // zero for everything at once
	pagesIDs         bool // MaxResults may accompany IDs
	// filtersLate filters after paging, so short and even empty pages have successors.
	filtersLate bool
}

func (l listing[T]) page(items []T, q Query) (Page[T], error) {
	size, after, err := l.window(q)
	if err != nil {
		return Page[T]{}, err
	}
	passes, err := l.compile(q.Filters)
	if err != nil {
		return Page[T]{}, err
	}
	if items, err = l.named(items, q.IDs); err != nil {
		return Page[T]{}, err
	}
	items = slices.SortedFunc(slices.Values(items), func(a, b T) int { return strings.Compare(l.id(a), l.id(b)) })

	var page Page[T]
	counted := 0
	for _, item := range items {
		id := l.id(item)
		if id <= after {
			continue
		}
		passed := passes(item)
		if !passed && !l.filtersLate {
			continue
		}
		if size > 0 && counted == size {
			page.NextToken = base64.StdEncoding.EncodeToString([]byte(l.kind + ":" + after))
			break
		}
		if passed {
			page.Items = append(page.Items, item)
		}
		counted++
		after = id
	}
	return page, nil
}

// window returns the page's size and the ID that it starts after.
func (l listing[T]) window(q Query) (size int, after string, err error) {
	size = l.defaultPage
	if q.MaxResults != nil {
		if size = *q.MaxResults; size < l.minPage || size > l.maxPage {
			return 0, "", Errorf(InvalidValue, "MaxResults must be from %d to %d, not %d.", l.minPage, l.maxPage, size)
		}
		if len(q.IDs) > 0 && !l.pagesIDs {
			return 0, "", Errorf(InvalidCombination, "MaxResults cannot be used with a list of %s IDs.", l.kind)
		}
	}
	if q.NextToken == "" {
		return size, "", nil
	}
	token, err := base64.StdEncoding.DecodeString(q.NextToken)
	after, ours := strings.CutPrefix(string(token), l.kind+":")
	if err != nil || !ours {
		return 0, "", Errorf("InvalidPaginationToken", "NextToken did not come from this call.")
	}
	return size, after, nil
}

func (l listing[T]) named(items []T, ids []string) ([]T, error) {
	if len(ids) == 0 {
		return items, nil
	}
	missing := map[string]bool{}
	for _, id := range ids {
		missing[id] = true
	}
	var found []T
	for _, item := range items {
		if missing[l.id(item)] {
			delete(missing, l.id(item))
			found = append(found, item)
		}
	}
	if len(missing) > 0 {
		return nil, Errorf(l.notFound, "The %s ID '%s' does not exist", l.kind, strings.Join(slices.Sorted(maps.Keys(missing)), ", "))
	}
	return found, nil
}

func (l listing[T]) compile(filters []Filter) (func(T) bool, error) {
	var tests []func(T) bool
	values := 0
	for _, f := range filters {
		values += len(f.Values)
		if values > 200 || slices.ContainsFunc(f.Values, func(v string) bool { return len(v) > 255 }) {
			return nil, Errorf("FilterLimitExceeded", "A call takes at most 200 filter values, of 255 characters each.")
		}
		if len(f.Values) == 0 {
			return nil, Errorf(InvalidValue, "The filter '%s' has no value", f.Name)
		}
		test := l.test(f.Name, wildcards(f.Values))
		if test == nil {
			return nil, Errorf(InvalidValue, "The filter '%s' is invalid, or ec2sim does not simulate it", f.Name)
		}
		tests = append(tests, test)
	}
	return func(item T) bool {
		return !slices.ContainsFunc(tests, func(test func(T) bool) bool { return !test(item) })
	}, nil
}

func (l listing[T]) test(name string, pattern *regexp.Regexp) func(T) bool {
	key, isTag := strings.CutPrefix(name, "tag:")
	switch field := l.fields[name]; {
	case field != nil:
		return func(item T) bool { return pattern.MatchString(field(item)) }
	case l.tags != nil && isTag:
		return func(item T) bool {
			value, ok := l.tags(item)[key]
			return ok && pattern.MatchString(value)
		}
	case l.tags != nil && name == "tag-key":
		return func(item T) bool {
			return slices.ContainsFunc(slices.Collect(maps.Keys(l.tags(item))), pattern.MatchString)
		}
	}
	return nil
}

func wildcards(values []string) *regexp.Regexp {
	// After quoting, a backslash that escaped a wildcard is itself doubled.
	expand := strings.NewReplacer(`\\\*`, `\*`, `\\\?`, `\?`, `\\\\`, `\\`, `\\`, `\\`, `\*`, `.*`, `\?`, `.`)
	patterns := make([]string, len(values))
	for i, v := range values {
		patterns[i] = expand.Replace(regexp.QuoteMeta(strings.ToValidUTF8(v, "\ufffd")))
	}
	return regexp.MustCompile(`(?s)^(?:` + strings.Join(patterns, "|") + `)$`)
}

// always is a field that has one value for every resource.
func always[T any](value string) func(T) string { return func(T) string { return value } }
