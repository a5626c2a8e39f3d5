package cloud

import (
	"maps"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// Tags are a resource's tags. A stored set is replaced, never edited, so copies may share it.
type Tags map[string]string

// A Tag is a tag as a request lists it.
type Tag struct{ Key, Value string }

// A TagSpecification tags one kind of resource that a call creates.
type TagSpecification struct {
	ResourceType string
	Tags         []Tag
}

// with returns t and more together, if EC2 would allow that.
func (t Tags) with(more []Tag) (Tags, error) {
	merged := Tags{}
	for _, tag := range more {
		_, repeated := merged[tag.Key]
		switch {
		case tag.Key == "" || utf8.RuneCountInString(tag.Key) > 128:
			return nil, Errorf(InvalidValue, "Tag key '%s' must have 1 to 128 characters.", tag.Key)
		case utf8.RuneCountInString(tag.Value) > 256:
			return nil, Errorf(InvalidValue, "The value of tag '%s' has over 256 characters.", tag.Key)
		case reservedTag(tag.Key):
			return nil, Errorf(InvalidValue, "Tag key '%s' starts with 'aws:', which is reserved.", tag.Key)
		case repeated:
			return nil, Errorf(InvalidValue, "Tag key '%s' is given twice.", tag.Key)
		}
		merged[tag.Key] = tag.Value
	}
	return t.merge(merged)
}

func (t Tags) merge(more Tags) (Tags, error) {
	merged := Tags{}
	maps.Copy(merged, t)
	maps.Copy(merged, more)
	if own := slices.DeleteFunc(slices.Collect(maps.Keys(merged)), reservedTag); len(own) > 50 {
		return nil, Errorf("TagLimitExceeded", "A resource takes at most 50 tags, not %d.", len(own))
	}
	return merged, nil
}

func reservedTag(key string) bool { return strings.HasPrefix(strings.ToLower(key), "aws:") }

func tagsByResource(specs []TagSpecification, allowed ...string) (map[string]Tags, error) {
	result := map[string]Tags{}
	for _, spec := range specs {
		switch {
		case !slices.Contains(allowed, spec.ResourceType):
			return nil, Errorf(InvalidValue, "'%s' cannot be tagged here; use %s.", spec.ResourceType, strings.Join(allowed, ", "))
		case result[spec.ResourceType] != nil:
			return nil, Errorf(InvalidValue, "Resource type '%s' has two tag specifications.", spec.ResourceType)
		case len(spec.Tags) == 0:
			return nil, Errorf(InvalidValue, "The tag specification for '%s' has no tags.", spec.ResourceType)
		}
		tags, err := Tags{}.with(spec.Tags)
		if err != nil {
			return nil, err
		}
		result[spec.ResourceType] = tags
	}
	return result, nil
}

// CreateTags tags instances and launch templates: all of them, or none.
func (c *Cloud) CreateTags(now time.Time, ids []string, tags []Tag, dryRun bool) error {
	if len(ids) == 0 || len(tags) == 0 {
		return Errorf(MissingParameter, "CreateTags needs ResourceId and Tag.")
	}
	return c.retag(now, ids, dryRun, func(old Tags) (Tags, error) { return old.with(tags) })
}

// DeleteTags removes tags by key, or by key and value. With none named it removes all but AWS's own, as EC2 does.
func (c *Cloud) DeleteTags(now time.Time, ids []string, tags []Tag, dryRun bool) error {
	if len(ids) == 0 {
		return Errorf(MissingParameter, "DeleteTags needs ResourceId.")
	}
	return c.retag(now, ids, dryRun, func(old Tags) (Tags, error) {
		left := maps.Clone(old)
		maps.DeleteFunc(left, func(key, value string) bool {
			return !reservedTag(key) && (len(tags) == 0 || slices.Contains(tags, Tag{Key: key}) || slices.Contains(tags, Tag{key, value}))
		})
		return left, nil
	})
}

func (c *Cloud) retag(now time.Time, ids []string, dryRun bool, edit func(Tags) (Tags, error)) error {
	if len(ids) > maxIDs {
		return Errorf(InvalidValue, "A call takes at most %d IDs.", maxIDs)
	}
	updates := map[*Tags]Tags{}
	for _, id := range ids {
		target, err := c.tagsOf(now, id)
		if err != nil {
			return err
		}
		if updates[target], err = edit(*target); err != nil {
			return err
		}
	}
	if dryRun {
		return ErrDryRun
	}
	for target, updated := range updates {
		*target = updated
	}
	return nil
}

func (c *Cloud) tagsOf(now time.Time, id string) (*Tags, error) {
	if strings.HasPrefix(id, "lt-") {
		t, err := c.template(TemplateRef{ID: id})
		if err != nil {
			return nil, err
		}
		return &t.Tags, nil
	}
	i, err := c.visibleInstance(now, id)
	if err != nil {
		return nil, err
	}
	return &i.Tags, nil
}
