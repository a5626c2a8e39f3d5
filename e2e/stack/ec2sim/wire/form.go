package wire

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strconv"
	"strings"

	"joiner.sh/joiner/e2e/stack/ec2sim/cloud"
)

// A form is a place in the tree of EC2's dotted parameters, such as Filter.1.Value.2.
// Reading what is absent gives zero values. The first malformed value is kept for err.
type form struct {
	node *node
	*request
}

type node struct {
	value    string
	children map[string]*node
}

type request struct {
	digest string
	err    error
}

func parseForm(body string) (form, error) {
	values := url.Values{}
	// url.ParseQuery stops at 10,000 parameters, fewer than a large fleet has.
	for pair := range strings.SplitSeq(body, "&") {
		parsed, err := url.ParseQuery(pair)
		if err != nil {
			return form{}, cloud.Errorf("MalformedQueryString", "%v.", err)
		}
		for key := range parsed {
			values.Set(key, strings.Clone(parsed.Get(key))) // Or a kept value would pin the whole body.
		}
	}
	root := &node{}
	for key := range values {
		at := root
		for name := range strings.SplitSeq(key, ".") {
			if at.children == nil {
				at.children = map[string]*node{}
			}
			if at.children[name] == nil {
				at.children[name] = &node{}
			}
			at = at.children[name]
		}
		at.value = values.Get(key)
	}
	values.Del("DryRun")
	digest := sha256.Sum256([]byte(values.Encode()))
	return form{root, &request{digest: hex.EncodeToString(digest[:])}}, nil
}

func (f form) at(path string) form {
	for name := range strings.SplitSeq(path, ".") {
		if f.node != nil {
			f.node = f.node.children[name]
		}
	}
	return f
}

func (f form) has(path string) bool { return f.at(path).node != nil }

func (f form) value() string {
	if f.node == nil {
		return ""
	}
	return f.node.value
}

func (f form) text(path string) string { return f.at(path).value() }

func (f form) texts(path string) []string { return list(f, path, form.value) }

func (f form) flag(path string) bool { return orZero(optional(f, path, strconv.ParseBool)) }

func (f form) integer(path string) *int { return optional(f, path, strconv.Atoi) }

func (f form) decimal(path string) *float64 {
	return optional(f, path, func(text string) (float64, error) { return strconv.ParseFloat(text, 64) })
}

// unsupported fails the call if it has a parameter that would change what EC2 does, but not what ec2sim does.
func (f form) unsupported(paths ...string) {
	for _, path := range paths {
		if f.has(path) {
			f.fail(cloud.Errorf(cloud.InvalidValue, "ec2sim does not simulate %s.", path))
		}
	}
}

func (f form) fail(err error) { f.err = cmp.Or(f.err, err) }

func optional[T any](f form, path string, parse func(string) (T, error)) *T {
	if !f.has(path) {
		return nil
	}
	value, err := parse(f.text(path))
	if err != nil {
		f.fail(cloud.Errorf(cloud.InvalidValue, "Invalid value '%s' for %s.", f.text(path), path))
	}
	return &value
}

func orZero[T any](p *T) (value T) {
	if p != nil {
		value = *p
	}
	return value
}

// list reads path.1, path.2 and so on.
func list[T any](f form, path string, read func(form) T) []T {
	var items []T
	for f = f.at(path); f.has(strconv.Itoa(len(items) + 1)); {
		items = append(items, read(f.at(strconv.Itoa(len(items)+1))))
	}
	return items
}

func (f form) idempotency() cloud.Idempotency {
	return cloud.Idempotency{Token: f.text("ClientToken"), Digest: f.digest}
}

// query reads the parameters of a Describe call, whose IDs are under the given name.
func (f form) query(ids string) cloud.Query {
	return cloud.Query{
		IDs: f.texts(ids), MaxResults: f.integer("MaxResults"), NextToken: f.text("NextToken"),
		Filters: list(f, "Filter", func(f form) cloud.Filter { return cloud.Filter{Name: f.text("Name"), Values: f.texts("Value")} }),
	}
}

func (f form) tag() cloud.Tag { return cloud.Tag{Key: f.text("Key"), Value: f.text("Value")} }

func (f form) tags() []cloud.Tag { return list(f, "Tag", form.tag) }

func (f form) tagSpecifications() []cloud.TagSpecification {
	return list(f, "TagSpecification", func(f form) cloud.TagSpecification {
		return cloud.TagSpecification{ResourceType: f.text("ResourceType"), Tags: f.tags()}
	})
}

func (f form) templateRef() cloud.TemplateRef {
	return cloud.TemplateRef{ID: f.text("LaunchTemplateId"), Name: f.text("LaunchTemplateName")}
}

func (f form) instanceProfile() string {
	return cmp.Or(f.text("IamInstanceProfile.Name"), f.text("IamInstanceProfile.Arn"))
}

func (f form) disks() map[string]int64 {
	sizes := map[string]int64{}
	for _, mapping := range list(f, "BlockDeviceMapping", func(f form) form { return f }) {
		if size := mapping.integer("Ebs.VolumeSize"); size != nil {
			sizes[mapping.text("DeviceName")] = int64(*size)
		}
	}
	return sizes
}

func (f form) metadata() *cloud.Metadata {
	if f = f.at("MetadataOptions"); f.node == nil {
		return nil
	}
	return &cloud.Metadata{
		Endpoint: f.text("HttpEndpoint"), Tokens: f.text("HttpTokens"),
		Tags: f.text("InstanceMetadataTags"), HopLimit: f.integer("HttpPutResponseHopLimit"),
	}
}
