package cloud

import (
	"cmp"
	"regexp"
	"strings"
	"time"
)

// A Profile is an IAM instance profile made through the API. Any role is taken to exist,
// and so is any other profile that a launch names.
type Profile struct {
	Name, Path string
	Role       string // empty until one is added
	Created    time.Time
	Tags       Tags
}

// ARN names the profile with its path.
func (p Profile) ARN() string {
	return "arn:aws:iam::" + Account + ":instance-profile" + p.Path + p.Name
}

const maxProfiles = 1000

var (
	iamNamePattern = regexp.MustCompile(`^[\w+=,.@-]{1,128}$`)
	iamPathPattern = regexp.MustCompile(`^/([!-~]{1,510}/)?$`)
)

// CreateInstanceProfile makes a profile with no role.
func (c *Cloud) CreateInstanceProfile(now time.Time, name, path string, tags []Tag) (Profile, error) {
	p := Profile{Name: name, Path: cmp.Or(path, "/"), Created: now}
	var err error
	switch p.Tags, err = p.Tags.with(tags); {
	case err != nil:
		return Profile{}, Errorf("InvalidInput", "%v", err)
	case !iamNamePattern.MatchString(name) || !iamPathPattern.MatchString(p.Path):
		return Profile{}, Errorf("ValidationError", "A name has 1 to 128 letters, digits and _+=,.@- and a path starts and ends with /.")
	case c.profiles[name] != nil:
		return Profile{}, Errorf("EntityAlreadyExists", "Instance profile %s already exists.", name)
	case len(c.profiles) >= maxProfiles:
		return Profile{}, Errorf("LimitExceeded", "The account already has %d instance profiles.", maxProfiles)
	}
	c.profiles[name] = &p
	return p, nil
}

// GetInstanceProfile knows only the profiles that were made through the API.
func (c *Cloud) GetInstanceProfile(name string) (Profile, error) {
	if p := c.profiles[name]; p != nil {
		return *p, nil
	}
	return Profile{}, Errorf("NoSuchEntity", "Instance profile %s cannot be found.", name)
}

// ListInstanceProfiles lists the profiles under a path.
func (c *Cloud) ListInstanceProfiles(pathPrefix string, q Query) (Page[Profile], error) {
	var all []Profile
	for _, p := range c.profiles {
		if strings.HasPrefix(p.Path, pathPrefix) {
			all = append(all, *p)
		}
	}
	return listing[Profile]{
		kind: "instance profile", minPage: 1, maxPage: 1000, defaultPage: 100, id: func(p Profile) string { return p.Name },
	}.page(all, q)
}

// AddRoleToInstanceProfile gives a profile its one role.
func (c *Cloud) AddRoleToInstanceProfile(name, role string) error {
	switch p, err := c.GetInstanceProfile(name); {
	case err != nil:
		return err
	case !iamNamePattern.MatchString(role) || len(role) > 64:
		return Errorf("ValidationError", "A role's name has 1 to 64 letters, digits and _+=,.@- but got '%s'.", role)
	case p.Role != "":
		return Errorf("LimitExceeded", "Instance profile %s already has a role.", name)
	}
	c.profiles[name].Role = role
	return nil
}

// RemoveRoleFromInstanceProfile leaves a profile with no role.
func (c *Cloud) RemoveRoleFromInstanceProfile(name, role string) error {
	if p := c.profiles[name]; p == nil || p.Role != role {
		return Errorf("NoSuchEntity", "No instance profile %s has the role %s.", name, role)
	}
	c.profiles[name].Role = ""
	return nil
}

// DeleteInstanceProfile removes a profile that has no role.
func (c *Cloud) DeleteInstanceProfile(name string) error {
	switch p, err := c.GetInstanceProfile(name); {
	case err != nil:
		return err
	case p.Role != "":
		return Errorf("DeleteConflict", "Instance profile %s still has a role.", name)
	}
	delete(c.profiles, name)
	return nil
}

// launchProfile resolves the name or ARN that a launch gives.
func (c *Cloud) launchProfile(nameOrARN string) Profile {
	name := nameOrARN[strings.LastIndex(nameOrARN, "/")+1:]
	if p := c.profiles[name]; p != nil {
		return *p
	}
	return Profile{Name: name, Path: "/", Role: name}
}
